groups:
  - name: saltern
    rules:
      - alert: SalternDown
        expr: up{job="saltern"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer, or refuses Prometheus's token."
      - alert: SalternNotReady
        expr: saltern_problems > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} refuses writes or has lost a broker. Its /ready says which."
      - alert: SalternDamage
        expr: saltern_damaged_files > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has damaged files. `saltern status` says what is affected."
      - alert: SalternDiskFilling
        expr: predict_linear(saltern_disk_free_bytes[6h], 86400) < saltern_disk_reserve_bytes
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "At this rate, {{ $labels.instance }} will refuse writes within a day."
      - alert: SalternRejecting
        expr: increase(saltern_rejected_total[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has rejected input from {{ $labels.source }}. `saltern rejects` says why."
      - alert: SalternSourceSilent
        expr: increase(saltern_received_total[30m]) == 0 and increase(saltern_received_total[2h] offset 30m) > 100
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.source }} was busy, and has sent {{ $labels.instance }} nothing for half an hour."
      - alert: SalternSchemaError
        expr: saltern_schema_error > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The schema files of {{ $labels.instance }} have a mistake, so the old ones stay in force."
      - alert: SalternSlowWrites
        expr: histogram_quantile(0.99, rate(saltern_write_seconds_bucket[5m])) > 2
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Writes to {{ $labels.instance }} wait for seconds. Its disk is slow, or it is overloaded."
