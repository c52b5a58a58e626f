# For `promtool test rules`. In each test the replica "a" is in trouble and "b"
# comes close. Samples are a minute apart.
rule_files:
  - ../../deploy/prometheus/alerts.yaml

tests:
  - name: SiglaneDown
    interval: 1m
    input_series:
      - series: 'up{job="siglane", instance="a"}'
        values: 0x20
      - series: 'up{job="siglane", instance="b"}'
        values: 1x9 0x10
      - series: 'up{instance="c", job="other"}'
        values: 0x20
    alert_rule_test:
      - {alertname: SiglaneDown, eval_time: 9m}
      - alertname: SiglaneDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: siglane, severity: critical}
            exp_annotations:
              summary: 'No Siglane server answers.'

  - name: SiglaneDown without targets
    interval: 1m
    input_series:
      - series: 'up{job="siglane", instance="a"}'
        values: 1x9 stale
    alert_rule_test:
      - {alertname: SiglaneDown, eval_time: 9m}
      - alertname: SiglaneDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: 'No Siglane server answers.'

  - name: SiglaneReplicaDown
    interval: 1m
    input_series:
      - series: 'up{job="siglane", instance="a"}'
        values: 0x10
      - series: 'up{job="siglane", instance="b"}'
        values: 1 0 0 1x7
      - series: 'up{job="siglane", instance="c"}'
        values: 1x10
    alert_rule_test:
      - {alertname: SiglaneReplicaDown, eval_time: 4m}
      - alertname: SiglaneReplicaDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: siglane, instance: a, severity: warning}
            exp_annotations:
              summary: 'a does not answer, though others do.'

  - name: SiglaneRestarting
    interval: 1m
    input_series:
      - series: 'siglane_uptime_seconds{job="siglane", instance="a"}'
        values: 50 5 65 5 65 5 65
      - series: 'siglane_uptime_seconds{job="siglane", instance="b"}'
        values: 50 5 65 5 65 125 185
    alert_rule_test:
      - {alertname: SiglaneRestarting, eval_time: 4m}
      - alertname: SiglaneRestarting
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: siglane, instance: a, severity: warning}
            exp_annotations:
              summary: 'a has restarted 3 times in 30 minutes.'

  - name: SiglaneCallsFailing
    interval: 1m
    input_series:
      - series: 'siglane_calls_total{job="siglane", instance="a", method="VerifyBatch", result="ok"}'
        values: 0+900x20
      - series: 'siglane_calls_total{job="siglane", instance="a", method="VerifyBatch", result="unavailable"}'
        values: 0+100x20
      - series: 'siglane_calls_total{job="siglane", instance="b", method="VerifyBatch", result="ok"}'
        values: 0+900x20
      - series: 'siglane_calls_total{job="siglane", instance="b", method="VerifyBatch", result="unavailable"}'
        values: 0+5x20
      - series: 'siglane_calls_total{job="siglane", instance="b", method="VerifyBatch", result="invalid_argument"}'
        values: 0+500x20
      - series: 'siglane_calls_total{job="siglane", instance="b", method="WatchRouterKeys", result="deadline_exceeded"}'
        values: 0+1x20
    alert_rule_test:
      - {alertname: SiglaneCallsFailing, eval_time: 9m}
      - alertname: SiglaneCallsFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: siglane, instance: a, method: VerifyBatch, severity: critical}
            exp_annotations:
              summary: 'a fails 10% of VerifyBatch calls.'

  - name: SiglaneCallsDenied
    interval: 1m
    input_series:
      - series: 'siglane_calls_total{job="siglane", instance="a", method="SignBatch", result="permission_denied"}'
        values: 0+1x20
      - series: 'siglane_calls_total{job="siglane", instance="b", method="SignBatch", result="permission_denied"}'
        values: 0 1x19
    alert_rule_test:
      - {alertname: SiglaneCallsDenied, eval_time: 9m}
      - alertname: SiglaneCallsDenied
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: siglane, instance: a, method: SignBatch, result: permission_denied, severity: warning}
            exp_annotations:
              summary: 'a keeps denying SignBatch calls.'

  - name: SiglaneSlowCalls
    interval: 1m
    input_series:
      - series: 'siglane_call_duration_seconds_bucket{job="siglane", instance="a", method="SignBatch", le="1"}'
        values: 0+980x20
      - series: 'siglane_call_duration_seconds_bucket{job="siglane", instance="b", method="SignBatch", le="1"}'
        values: 0+995x20
      - series: 'siglane_call_duration_seconds_bucket{job="siglane", instance="a", method="SignBatch", le="2.5"}'
        values: 0+1000x20
      - series: 'siglane_call_duration_seconds_bucket{job="siglane", instance="b", method="SignBatch", le="2.5"}'
        values: 0+1000x20
      - series: 'siglane_call_duration_seconds_bucket{job="siglane", instance="a", method="SignBatch", le="+Inf"}'
        values: 0+1000x20
      - series: 'siglane_call_duration_seconds_bucket{job="siglane", instance="b", method="SignBatch", le="+Inf"}'
        values: 0+1000x20
    alert_rule_test:
      - {alertname: SiglaneSlowCalls, eval_time: 9m}
      - alertname: SiglaneSlowCalls
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: siglane, instance: a, method: SignBatch, severity: warning}
            exp_annotations:
              summary: 'One SignBatch call in a hundred takes over a second on a.'

  - name: SiglaneWorkersSaturated
    interval: 1m
    input_series:
      - series: 'siglane_worker_busy_seconds_total{job="siglane", instance="a", worker="0"}'
        values: 0+60x20
      - series: 'siglane_worker_busy_seconds_total{job="siglane", instance="b", worker="0"}'
        values: 0+60x20
      - series: 'siglane_worker_busy_seconds_total{job="siglane", instance="a", worker="1"}'
        values: 0+48x20
      - series: 'siglane_worker_busy_seconds_total{job="siglane", instance="b", worker="1"}'
        values: 0+36x20
      - series: 'siglane_workers{job="siglane", instance="a"}'
        values: 2x20
      - series: 'siglane_workers{job="siglane", instance="b"}'
        values: 2x20
    alert_rule_test:
      - {alertname: SiglaneWorkersSaturated, eval_time: 14m}
      - alertname: SiglaneWorkersSaturated
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: siglane, instance: a, severity: warning}
            exp_annotations:
              summary: 'The workers of a are 90% busy.'

  - name: SiglaneConnectionsDropped
    interval: 1m
    input_series:
      - series: 'siglane_connections_dropped_total{job="siglane", instance="a", reason="limit"}'
        values: 0+1x20
      - series: 'siglane_connections_dropped_total{job="siglane", instance="b", reason="limit"}'
        values: 0 9x19
    alert_rule_test:
      - {alertname: SiglaneConnectionsDropped, eval_time: 9m}
      - alertname: SiglaneConnectionsDropped
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: siglane, instance: a, reason: limit, severity: warning}
            exp_annotations:
              summary: 'a keeps closing connections: limit.'

  - name: SiglaneKeyCacheTooSmall
    interval: 1m
    input_series:
      - series: 'siglane_key_cache_misses_total{job="siglane", instance="a"}'
        values: 0+9x40
      - series: 'siglane_key_cache_misses_total{job="siglane", instance="b"}'
        values: 0+9x40
      - series: 'siglane_key_cache_hits_total{job="siglane", instance="a"}'
        values: 0+1x40
      - series: 'siglane_key_cache_hits_total{job="siglane", instance="b"}'
        values: 0+1x40
      - series: 'siglane_key_cache_evictions_total{job="siglane", instance="a"}'
        values: 0+1x40
      - series: 'siglane_key_cache_evictions_total{job="siglane", instance="b"}'
        values: 7x40
    alert_rule_test:
      - {alertname: SiglaneKeyCacheTooSmall, eval_time: 29m}
      - alertname: SiglaneKeyCacheTooSmall
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: siglane, instance: a, severity: info}
            exp_annotations:
              summary: 'a evicts tables, and verifies mostly without one.'

  - name: SiglaneNonceFault
    interval: 1m
    input_series:
      - series: 'siglane_nonce_faults_total{job="siglane", instance="a"}'
        values: 0 0 1
      - series: 'siglane_nonce_faults_total{job="siglane", instance="b"}'
        values: 0 0 0
    alert_rule_test:
      - {alertname: SiglaneNonceFault, eval_time: 1m}
      - alertname: SiglaneNonceFault
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: siglane, instance: a, severity: critical}
            exp_annotations:
              summary: 'A nonce failed its check on a; suspect the hardware.'

  - name: SiglaneProcessCopied
    interval: 1m
    input_series:
      - series: 'siglane_nonce_guard_trips_total{job="siglane", instance="a", guard="vm"}'
        values: 0 0 1x70
      - series: 'siglane_nonce_guard_trips_total{job="siglane", instance="b", guard="checkpoint"}'
        values: 0 0 1x70
    alert_rule_test:
      - {alertname: SiglaneProcessCopied, eval_time: 70m}
      - alertname: SiglaneProcessCopied
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: siglane, instance: a, guard: vm, severity: warning}
            exp_annotations:
              summary: 'a was restored from a checkpoint or a snapshot, or cloned.'
          - exp_labels: {job: siglane, instance: b, guard: checkpoint, severity: warning}
            exp_annotations:
              summary: 'b was restored from a checkpoint or a snapshot, or cloned.'

  - name: SiglaneNoncePoolEmpty
    interval: 1m
    input_series:
      - series: 'siglane_nonce_pool_shortfall_total{job="siglane", instance="a"}'
        values: 0+60x40
      - series: 'siglane_nonce_pool_shortfall_total{job="siglane", instance="b"}'
        values: 0+40x40
      - series: 'siglane_nonce_pool_taken_total{job="siglane", instance="a"}'
        values: 0+40x40
      - series: 'siglane_nonce_pool_taken_total{job="siglane", instance="b"}'
        values: 0+60x40
    alert_rule_test:
      - {alertname: SiglaneNoncePoolEmpty, eval_time: 29m}
      - alertname: SiglaneNoncePoolEmpty
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: siglane, instance: a, severity: info}
            exp_annotations:
              summary: 'a makes most of its nonces during calls.'

  - name: SiglaneAuditLogFailing
    interval: 1m
    input_series:
      - series: 'siglane_audit_writable{job="siglane", instance="a"}'
        values: 1 0 0 0
      - series: 'siglane_audit_writable{job="siglane", instance="b"}'
        values: 1 1 1 0
    alert_rule_test:
      - {alertname: SiglaneAuditLogFailing, eval_time: 1m}
      - alertname: SiglaneAuditLogFailing
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: siglane, instance: a, severity: critical}
            exp_annotations:
              summary: 'a cannot write its audit log, so it refuses to use its keys.'

  - name: SiglaneSocketLost
    interval: 1m
    input_series:
      - series: 'siglane_sockets_lost{job="siglane", instance="a"}'
        values: 0 1 1 1
      - series: 'siglane_sockets_lost{job="siglane", instance="b"}'
        values: 0 1 0 0
    alert_rule_test:
      - {alertname: SiglaneSocketLost, eval_time: 1m}
      - alertname: SiglaneSocketLost
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: siglane, instance: a, severity: critical}
            exp_annotations:
              summary: 'a cannot be reached at one of its Unix sockets.'

  - name: SiglaneLogLinesLost
    interval: 1m
    input_series:
      - series: 'siglane_log_lines_lost_total{job="siglane", instance="a"}'
        values: 0 0 7x15
    alert_rule_test:
      - {alertname: SiglaneLogLinesLost, eval_time: 1m}
      - alertname: SiglaneLogLinesLost
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: siglane, instance: a, severity: warning}
            exp_annotations:
              summary: 'a could not write some lines of its log.'
      - {alertname: SiglaneLogLinesLost, eval_time: 15m}

  - name: SiglaneReloadFailed
    interval: 1m
    input_series:
      - series: 'siglane_last_reload_successful{job="siglane", instance="a"}'
        values: 0x6
      - series: 'siglane_last_reload_successful{job="siglane", instance="b"}'
        values: 0x3 1x2
    alert_rule_test:
      - {alertname: SiglaneReloadFailed, eval_time: 4m}
      - alertname: SiglaneReloadFailed
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: siglane, instance: a, severity: warning}
            exp_annotations:
              summary: 'a refused a reload, and keeps its old keys and policy.'

  - name: SiglaneCertificateExpiring
    interval: 1m
    input_series:
      - series: 'siglane_tls_certificate_expiry_timestamp_seconds{job="siglane", instance="a"}'
        values: 605400x20
      - series: 'siglane_tls_certificate_expiry_timestamp_seconds{job="siglane", instance="b"}'
        values: 691200x20
    alert_rule_test:
      - {alertname: SiglaneCertificateExpiring, eval_time: 14m}
      - alertname: SiglaneCertificateExpiring
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: siglane, instance: a, severity: warning}
            exp_annotations:
              summary: 'The TLS certificate of a has less than a week left.'

  - name: SiglaneCertificateRefused
    interval: 1m
    input_series:
      - series: 'siglane_tls_reload_failures_total{job="siglane", instance="a"}'
        values: 0 0 1x70
      - series: 'siglane_tls_reload_failures_total{job="siglane", instance="b"}'
        values: 4x72
    alert_rule_test:
      - {alertname: SiglaneCertificateRefused, eval_time: 70m}
      - alertname: SiglaneCertificateRefused
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: siglane, instance: a, severity: warning}
            exp_annotations:
              summary: 'a refused changed TLS files.'

  - name: SiglaneNoRouterKeys
    interval: 1m
    input_series:
      - series: 'siglane_router_keys_available{job="siglane", instance="a"}'
        values: 0x6
      - series: 'siglane_router_keys_available{job="siglane", instance="b"}'
        values: 0x3 1x2
    alert_rule_test:
      - {alertname: SiglaneNoRouterKeys, eval_time: 4m}
      - alertname: SiglaneNoRouterKeys
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: siglane, instance: a, severity: critical}
            exp_annotations:
              summary: 'a has no router keys, and validates no path.'

  - name: SiglaneRouterKeysStale
    interval: 1m
    input_series:
      - series: 'siglane_router_keys_age_seconds{job="siglane", instance="a", source="rtr"}'
        values: 4800+60x10
      - series: 'siglane_router_keys_age_seconds{job="siglane", instance="b", source="rtr"}'
        values: 3000+60x10
      - series: 'siglane_router_keys_age_seconds{job="siglane", instance="a", source="file"}'
        values: 89400+60x10
      - series: 'siglane_router_keys_age_seconds{job="siglane", instance="b", source="file"}'
        values: 80000+60x10
      - series: 'siglane_router_keys_age_seconds{job="siglane", instance="b", source="slurm"}'
        values: 900000+60x10
    alert_rule_test:
      - {alertname: SiglaneRouterKeysStale, eval_time: 4m}
      - alertname: SiglaneRouterKeysStale
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: siglane, instance: a, source: rtr, severity: warning}
            exp_annotations:
              summary: 'The rtr router keys of a are 1h 30m 0s old.'
          - exp_labels: {job: siglane, instance: a, source: file, severity: warning}
            exp_annotations:
              summary: 'The file router keys of a are 1d 1h 0m 0s old.'

  - name: SiglaneRtrCacheDown
    interval: 1m
    input_series:
      - series: 'siglane_rtr_synchronised{job="siglane", instance="a", cache="rpki:323"}'
        values: 0x11
      - series: 'siglane_rtr_synchronised{job="siglane", instance="b", cache="rpki:323"}'
        values: 0x8 1x2
    alert_rule_test:
      - {alertname: SiglaneRtrCacheDown, eval_time: 9m}
      - alertname: SiglaneRtrCacheDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: siglane, instance: a, cache: "rpki:323", severity: warning}
            exp_annotations:
              summary: 'a is not synchronised with rpki:323.'

  - name: SiglaneRouterKeysRefused
    interval: 1m
    input_series:
      - series: 'siglane_router_key_reload_failures_total{job="siglane", instance="a", source="slurm"}'
        values: 0 0 1x70
      - series: 'siglane_router_key_reload_failures_total{job="siglane", instance="b", source="slurm"}'
        values: 4x72
    alert_rule_test:
      - {alertname: SiglaneRouterKeysRefused, eval_time: 70m}
      - alertname: SiglaneRouterKeysRefused
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: siglane, instance: a, source: slurm, severity: warning}
            exp_annotations:
              summary: 'a refused an update of its router keys: slurm.'

  - name: SiglaneRouterKeysDiffer
    interval: 1m
    input_series:
      - series: 'siglane_router_key_set_id{job="siglane", instance="a"}'
        values: 281474976710654x40
      - series: 'siglane_router_key_set_id{job="siglane", instance="b"}'
        values: 281474976710654x19 281474976710655x20
      - series: 'siglane_router_key_set_id{job="siglane", instance="c"}'
        values: NaN+0x40
    alert_rule_test:
      - {alertname: SiglaneRouterKeysDiffer, eval_time: 34m}
      - alertname: SiglaneRouterKeysDiffer
        eval_time: 36m
        exp_alerts:
          - exp_labels: {job: siglane, severity: warning}
            exp_annotations:
              summary: 'The replicas of siglane hold 2 different sets of router keys.'

  - name: SiglaneGatewaySessionDown
    interval: 1m
    input_series:
      - series: 'siglane_gateway_session_up{instance="a", peer="p"}'
        values: 1x9 0x20
    alert_rule_test:
      - {alertname: SiglaneGatewaySessionDown, eval_time: 14m}
      - alertname: SiglaneGatewaySessionDown
        eval_time: 16m
        exp_alerts:
          - exp_labels: {instance: a, peer: p, severity: warning}
            exp_annotations:
              summary: 'The session of a with p is down.'

  - name: SiglaneGatewayWithoutService
    interval: 1m
    input_series:
      - series: 'siglane_gateway_service_up{instance="a", use="sign"}'
        values: 1x9 0x20
    alert_rule_test:
      - {alertname: SiglaneGatewayWithoutService, eval_time: 10m}
      - alertname: SiglaneGatewayWithoutService
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: a, use: sign, severity: critical}
            exp_annotations:
              summary: 'a has no server to sign with.'

  - name: SiglaneGatewayManyNotValid
    interval: 1m
    input_series:
      - series: 'siglane_gateway_received_routes{instance="a", peer="p", verdict="not_valid"}'
        values: 200x40
      - series: 'siglane_gateway_received_routes{instance="a", peer="p", verdict="valid"}'
        values: 5000x14 1000x25
    alert_rule_test:
      - {alertname: SiglaneGatewayManyNotValid, eval_time: 24m}
      - alertname: SiglaneGatewayManyNotValid
        eval_time: 26m
        exp_alerts:
          - exp_labels: {instance: a, peer: p, verdict: not_valid, severity: warning}
            exp_annotations:
              summary: '200 routes from p are not valid at a.'

  - name: SiglaneGatewayNearRouteLimit
    interval: 1m
    input_series:
      - series: 'siglane_gateway_received_routes{instance="a", peer="p", verdict="valid"}'
        values: 80x9 95x20
      - series: 'siglane_gateway_routes_limit{instance="a", peer="p"}'
        values: 100x30
    alert_rule_test:
      - {alertname: SiglaneGatewayNearRouteLimit, eval_time: 14m}
      - alertname: SiglaneGatewayNearRouteLimit
        eval_time: 16m
        exp_alerts:
          - exp_labels: {instance: a, peer: p, severity: warning}
            exp_annotations:
              summary: 'p has sent a nearly as many routes as it may.'

  - name: SiglaneGatewayReloadFailed
    interval: 1m
    input_series:
      - series: 'siglane_gateway_last_reload_successful{instance="a"}'
        values: 1x9 0x20
    alert_rule_test:
      - {alertname: SiglaneGatewayReloadFailed, eval_time: 14m}
      - alertname: SiglaneGatewayReloadFailed
        eval_time: 16m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: 'a refused its last reload.'
