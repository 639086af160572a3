# Grafana's data sources. Once the daemon has users, set SALTERN_TOKEN in Grafana's environment.
apiVersion: 1
datasources:
  - name: Saltern
    uid: saltern
    type: influxdb
    access: proxy
    url: http://127.0.0.1:8086
    jsonData:
      dbName: readings
      httpMode: POST
      httpHeaderName1: Authorization
    secureJsonData:
      httpHeaderValue1: Token $SALTERN_TOKEN
  - name: Prometheus for Saltern
    uid: saltern-prometheus
    type: prometheus
    access: proxy
    url: http://127.0.0.1:9090
