# A whole configuration, or the two parts to add to yours. The rules expect the job's name.
rule_files:
  - alerts.yaml
scrape_configs:
  - job_name: saltern
    scrape_interval: 15s
    static_configs:
      - targets: ["127.0.0.1:8086"]
    # Once the daemon has users: saltern user add prometheus --read '*'
    # authorization:
    #   credentials_file: /etc/prometheus/saltern.token
