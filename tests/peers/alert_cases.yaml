# For `promtool test rules`. One daemon is well, and all that can go wrong has on the other.
rule_files:
  - ../../dashboards/prometheus/alerts.yaml
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="saltern",instance="well"}', values: 1x120 }
      - { series: 'up{job="saltern",instance="ill"}', values: 0x120 }
      - { series: 'saltern_problems{instance="well"}', values: 0x120 }
      - { series: 'saltern_problems{instance="ill"}', values: 1x120 }
      - { series: 'saltern_damaged_files{instance="well"}', values: 0x120 }
      - { series: 'saltern_damaged_files{instance="ill"}', values: 1x120 }
      - { series: 'saltern_schema_error{instance="well"}', values: 0x120 }
      - { series: 'saltern_schema_error{instance="ill"}', values: 1x120 }
      - { series: 'saltern_disk_reserve_bytes{instance="well"}', values: 1000x120 }
      - { series: 'saltern_disk_reserve_bytes{instance="ill"}', values: 1000x120 }
      - { series: 'saltern_disk_free_bytes{instance="well"}', values: 9000-1x120 }
      - { series: 'saltern_disk_free_bytes{instance="ill"}', values: 9000-10x120 }
      - { series: 'saltern_rejected_total{instance="well"}', values: 7x120 }
      - { series: 'saltern_rejected_total{instance="ill"}', values: 0+1x120 }
      - { series: 'saltern_received_total{instance="well",source="mqtt"}', values: 0+60x120 }
      - { series: 'saltern_received_total{instance="well",source="tcp"}', values: 0x120 }
      - { series: 'saltern_received_total{instance="ill",source="mqtt"}', values: 0+60x60 3600x59 }
      - { series: 'saltern_write_seconds_bucket{instance="well",le="1"}', values: 0+10x120 }
      - { series: 'saltern_write_seconds_bucket{instance="well",le="+Inf"}', values: 0+10x120 }
      - { series: 'saltern_write_seconds_bucket{instance="ill",le="4"}', values: 0+1x120 }
      - { series: 'saltern_write_seconds_bucket{instance="ill",le="+Inf"}', values: 0+10x120 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples:
          - { labels: '{instance="ill"}', value: 8 }
