# Siglane, Prometheus and Grafana on one machine; see docs/monitoring.md.
#
#   docker compose -f deploy/compose.yaml up --build
#
# Nothing here asks who is calling. So every port is published on loopback only,
# and the server holds no key: it verifies.
name: siglane

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  siglane:
    <<: *confined
    build: ..
    command:
      - serve
      - --listen=unix:/run/siglane/siglane.sock
      # Beyond loopback inside the container, which needs TLS or --insecure.
      - --listen=0.0.0.0:7443
      - --insecure
      - --metrics-listen=0.0.0.0:7444
      - --nonces=auto
    read_only: true
    volumes:
      - socket:/run/siglane
    ulimits:
      memlock: 16777216
    # Longer than the server waits for its calls in flight.
    stop_grace_period: 30s
    ports:
      - 127.0.0.1:7443:7443
      - 127.0.0.1:7444:7444

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/siglane/prometheus.yaml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.size=1GB
    volumes:
      - ./prometheus:/etc/prometheus/siglane:ro
      - prometheus:/prometheus
    ports:
      - 127.0.0.1:9090:9090

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    environment:
      # Anyone may look. There is no account, and so no default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/siglane.json
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
    ports:
      - 127.0.0.1:3000:3000

volumes:
  socket:
  prometheus:
