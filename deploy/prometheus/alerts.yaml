# What to do about each alert: docs/monitoring.md, "Alerts".
# The name of the job that scrapes the servers must contain "siglane".
groups:
  - name: siglane-service
    rules:
      - alert: SiglaneDown
        # The second half is for when discovery finds no server at all.
        expr: |
          max by (job) (up{job=~".*siglane.*"}) == 0
          or absent(up{job=~".*siglane.*"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No Siglane server answers.
      - alert: SiglaneReplicaDown
        expr: up{job=~".*siglane.*"} == 0 and on (job) up == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer, though others do."
      - alert: SiglaneRestarting
        expr: resets(siglane_uptime_seconds[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has restarted {{ $value }} times in 30 minutes."
      - alert: SiglaneCallsFailing
        # Leaves out the statuses that a caller brings on itself.
        expr: |
          sum by (job, instance, method) (
            rate(siglane_calls_total{result=~"unavailable|deadline_exceeded|internal|unknown"}[5m])
          ) / sum by (job, instance, method) (rate(siglane_calls_total[5m])) > 0.01
          unless on (method) siglane_calls_total{method=~"Watch.*"}
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} fails {{ $value | humanizePercentage }} of {{ $labels.method }} calls."
      - alert: SiglaneCallsDenied
        expr: rate(siglane_calls_total{result="permission_denied"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps denying {{ $labels.method }} calls."
      - alert: SiglaneSlowCalls
        expr: histogram_quantile(0.99, rate(siglane_call_duration_seconds_bucket[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One {{ $labels.method }} call in a hundred takes over a second on {{ $labels.instance }}."
      - alert: SiglaneWorkersSaturated
        expr: |
          sum without (worker) (rate(siglane_worker_busy_seconds_total[5m]))
          / siglane_workers > 0.85
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The workers of {{ $labels.instance }} are {{ $value | humanizePercentage }} busy."
      - alert: SiglaneConnectionsDropped
        expr: rate(siglane_connections_dropped_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps closing connections: {{ $labels.reason }}."
      - alert: SiglaneKeyCacheTooSmall
        expr: |
          rate(siglane_key_cache_misses_total[5m]) > rate(siglane_key_cache_hits_total[5m])
          and rate(siglane_key_cache_evictions_total[5m]) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} evicts tables, and verifies mostly without one."

  - name: siglane-secrets
    rules:
      - alert: SiglaneNonceFault
        expr: siglane_nonce_faults_total > 0
        labels: {severity: critical}
        annotations:
          summary: "A nonce failed its check on {{ $labels.instance }}; suspect the hardware."
      - alert: SiglaneProcessCopied
        expr: increase(siglane_nonce_guard_trips_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} was restored from a checkpoint or a snapshot, or cloned."
      - alert: SiglaneNoncePoolEmpty
        expr: |
          rate(siglane_nonce_pool_shortfall_total[5m])
          > rate(siglane_nonce_pool_taken_total[5m])
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} makes most of its nonces during calls."
      - alert: SiglaneAuditLogFailing
        expr: siglane_audit_writable == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write its audit log, so it refuses to use its keys."
      - alert: SiglaneSocketLost
        expr: siglane_sockets_lost > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be reached at one of its Unix sockets."
      - alert: SiglaneLogLinesLost
        expr: increase(siglane_log_lines_lost_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not write some lines of its log."
      - alert: SiglaneReloadFailed
        expr: siglane_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused a reload, and keeps its old keys and policy."
      - alert: SiglaneCertificateExpiring
        expr: siglane_tls_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The TLS certificate of {{ $labels.instance }} has less than a week left."
      - alert: SiglaneCertificateRefused
        expr: increase(siglane_tls_reload_failures_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused changed TLS files."

  - name: siglane-router-keys
    rules:
      - alert: SiglaneNoRouterKeys
        expr: siglane_router_keys_available == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has no router keys, and validates no path."
      - alert: SiglaneRouterKeysStale
        # RTR's usual intervals refresh after an hour and expire after two. A
        # SLURM file may rightly never change.
        expr: |
          siglane_router_keys_age_seconds{source="rtr"} > 75 * 60
          or siglane_router_keys_age_seconds{source="file"} > 86400
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.source }} router keys of {{ $labels.instance }} are {{ $value | humanizeDuration }} old."
      - alert: SiglaneRtrCacheDown
        expr: siglane_rtr_synchronised == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not synchronised with {{ $labels.cache }}."
      - alert: SiglaneRouterKeysRefused
        expr: increase(siglane_router_key_reload_failures_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused an update of its router keys: {{ $labels.source }}."
      - alert: SiglaneRouterKeysDiffer
        # The comparison drops the NaN of a replica without keys.
        expr: |
          count by (job) (count_values by (job) ("id", siglane_router_key_set_id >= 0)) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The replicas of {{ $labels.job }} hold {{ $value }} different sets of router keys."

  - name: siglane-gateway
    rules:
      - alert: SiglaneGatewaySessionDown
        expr: siglane_gateway_session_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The session of {{ $labels.instance }} with {{ $labels.peer }} is down."
      - alert: SiglaneGatewayWithoutService
        expr: siglane_gateway_service_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has no server to {{ $labels.use }} with."
      - alert: SiglaneGatewayManyNotValid
        expr: |
          siglane_gateway_received_routes{verdict="not_valid"} > 100
          and ignoring (verdict) siglane_gateway_received_routes{verdict="not_valid"} * 10
          > ignoring (verdict) siglane_gateway_received_routes{verdict="valid"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} routes from {{ $labels.peer }} are not valid at {{ $labels.instance }}."
      - alert: SiglaneGatewayNearRouteLimit
        expr: |
          sum without (verdict) (siglane_gateway_received_routes) > 0.9 * siglane_gateway_routes_limit
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.peer }} has sent {{ $labels.instance }} nearly as many routes as it may."
      - alert: SiglaneGatewayReloadFailed
        expr: siglane_gateway_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its last reload."
