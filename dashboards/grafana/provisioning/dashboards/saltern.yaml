# Has Grafana load the dashboards from where the Debian package puts them.
apiVersion: 1
providers:
  - name: Saltern
    folder: Saltern
    type: file
    options:
      path: /usr/share/saltern/grafana
