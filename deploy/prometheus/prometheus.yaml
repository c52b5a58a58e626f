# For deploy/compose.yaml, where "siglane" is the server's host name.
global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - alerts.yaml

scrape_configs:
  - job_name: siglane
    static_configs:
      - targets: ["siglane:7444"]
