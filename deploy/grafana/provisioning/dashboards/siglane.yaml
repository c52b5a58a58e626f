apiVersion: 1
providers:
  - name: Siglane
    type: file
    options:
      path: /etc/grafana/dashboards
