# promtool test rules deploy/monitoring/alerts-test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: down only once the last replica has gone
    interval: 1m
    input_series:
      - {series: 'bootgate_build_info{instance="a"}', values: 1x2 stale}
      - {series: 'bootgate_build_info{instance="b"}', values: 1x10 stale}
    alert_rule_test:
      - {eval_time: 14m, alertname: BootgateDown}
      - eval_time: 17m
        alertname: BootgateDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No bootgate replica can be scraped. If none is running, no node can join."}

  - name: stale is critical only on every replica
    interval: 1m
    input_series:
      - {series: 'bootgate_cache_state{instance="a", cluster="east", state="stale"}', values: 1x20}
      - {series: 'bootgate_cache_state{instance="b", cluster="east", state="stale"}', values: 0x10 1x10}
    alert_rule_test:
      - {eval_time: 14m, alertname: BootgateCacheStale}
      - eval_time: 17m
        alertname: BootgateCacheStale
        exp_alerts:
          - exp_labels: {severity: critical, cluster: east}
            exp_annotations: {summary: "No node can join east, because its cache is stale on every replica."}

  - name: a lasting break warns through a change of state, and a short one does not
    interval: 1m
    input_series:
      - {series: 'bootgate_cache_state{instance="a", cluster="east", state="interrupted"}', values: 1x5 0x10}
      - {series: 'bootgate_cache_state{instance="a", cluster="east", state="stale"}', values: 0x5 1x10}
      - {series: 'bootgate_cache_state{instance="a", cluster="west", state="interrupted"}', values: 1x5 0x10}
    alert_rule_test:
      - eval_time: 11m
        alertname: BootgateCacheNotLive
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, cluster: east}
            exp_annotations: {summary: a has lost its watch of east.}

  - name: a new tenant has 30 minutes to sync
    interval: 1m
    input_series:
      - {series: 'bootgate_cache_state{instance="a", cluster="new", state="syncing"}', values: 1x50}
      - {series: 'bootgate_cluster_added_timestamp_seconds{instance="a", cluster="new"}', values: 600x50}
      - {series: 'bootgate_cache_state{instance="a", cluster="old", state="syncing"}', values: 0x50}
      - {series: 'bootgate_cluster_added_timestamp_seconds{instance="a", cluster="old"}', values: 0x50}
    alert_rule_test:
      - {eval_time: 39m, alertname: BootgateClusterNeverSynced}
      - eval_time: 41m
        alertname: BootgateClusterNeverSynced
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, cluster: new, state: syncing}
            exp_annotations: {summary: a has had no list from new in over 30 minutes.}

  - name: failures warn, but not skips or a new tenant's failures
    interval: 1m
    input_series:
      - {series: 'bootgate_reviews_total{instance="a", cluster="east", answer="failure", reason="internal"}', values: 0+5x20}
      - {series: 'bootgate_reviews_total{instance="a", cluster="east", answer="skip", reason="expired"}', values: 0+5x20}
      - {series: 'bootgate_reviews_total{instance="a", cluster="new", answer="failure", reason="cache-syncing"}', values: 0+5x20}
    alert_rule_test:
      - {eval_time: 5m, alertname: BootgateReviewsFailing}
      - eval_time: 15m
        alertname: BootgateReviewsFailing
        exp_alerts:
          - exp_labels: {severity: warning, cluster: east, reason: internal}
            exp_annotations: {summary: Reviews for east keep failing with internal.}

  - name: broken discovery
    interval: 1m
    input_series:
      - {series: 'bootgate_discovery_up{instance="a"}', values: 0x20}
      - {series: 'bootgate_discovery_up{instance="b"}', values: 0x5 1x15}
    alert_rule_test:
      - eval_time: 11m
        alertname: BootgateDiscoveryBroken
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a can't see clusters come and go."}

  - name: certificates warn 30 days ahead, once for all replicas
    interval: 1m
    input_series:
      # 29, 29, 31 and 1 days after the test's clock starts.
      - {series: 'bootgate_certificate_expiry_timestamp_seconds{instance="a", role="serving"}', values: 2505600x20}
      - {series: 'bootgate_certificate_expiry_timestamp_seconds{instance="b", role="serving"}', values: 2505600x20}
      - {series: 'bootgate_certificate_expiry_timestamp_seconds{instance="a", role="ca"}', values: 2678400x20}
      - {series: 'bootgate_certificate_expiry_timestamp_seconds{instance="a", role="caller", cluster="east"}', values: 86400x20}
    alert_rule_test:
      - eval_time: 16m
        alertname: BootgateCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: warning, role: serving}
            exp_annotations: {summary: The serving certificate expires within 30 days.}
          - exp_labels: {severity: warning, role: caller, cluster: east}
            exp_annotations: {summary: The caller certificate of east expires within 30 days.}

  - name: one failed reload or dropped line warns for a while
    interval: 1m
    input_series:
      - {series: 'bootgate_reload_failures_total{instance="a", kind="policy"}', values: 0x5 1x80}
      - {series: 'bootgate_reload_failures_total{instance="a", kind="tls"}', values: 0x85}
      - {series: 'bootgate_log_lines_dropped_total{instance="a", stream="stdout"}', values: 0x5 1x80}
    alert_rule_test:
      - eval_time: 10m
        alertname: BootgateReloadFailed
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, kind: policy}
            exp_annotations: {summary: a could not use a changed policy file.}
      - eval_time: 10m
        alertname: BootgateLogLinesDropped
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, stream: stdout}
            exp_annotations: {summary: "a is dropping lines, because nothing reads its stdout."}
      - {eval_time: 70m, alertname: BootgateReloadFailed}
      - {eval_time: 70m, alertname: BootgateLogLinesDropped}

  - name: a caller that keeps being refused
    interval: 1m
    input_series:
      - {series: 'bootgate_refused_requests_total{instance="a", code="401"}', values: 0+3x30}
      - {series: 'bootgate_refused_requests_total{instance="a", code="403"}', values: 0 1x30}
      - {series: 'bootgate_refused_requests_total{instance="a", code="404"}', values: 0+3x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: BootgateCallersRefused
        exp_alerts:
          - exp_labels: {severity: warning, code: "401"}
            exp_annotations: {summary: "A caller keeps getting 401. If it is an API server, its nodes can't join."}

  - name: one request for a taken name warns at once, and a dry run does not
    interval: 1m
    input_series:
      - series: 'bootgate_admissions_total{instance="a", cluster="east", reason="node-taken", dry_run="false"}'
        values: 0x5 1x30
      - series: 'bootgate_admissions_total{instance="a", cluster="west", reason="node-taken", dry_run="true"}'
        values: 0+1x35
      - series: 'bootgate_admissions_total{instance="a", cluster="west", reason="node-name", dry_run="false"}'
        values: 0+1x35
    alert_rule_test:
      - {eval_time: 5m, alertname: BootgateNodeNameTaken}
      - eval_time: 6m
        alertname: BootgateNodeNameTaken
        exp_alerts:
          - exp_labels: {severity: warning, cluster: east}
            exp_annotations: {summary: A token asked for the name of an existing node in east. It may have leaked.}
      - {eval_time: 25m, alertname: BootgateNodeNameTaken}

  - name: Nodes that stay unreadable warn, and one failed read does not
    interval: 1m
    input_series:
      - series: 'bootgate_admissions_total{instance="a", cluster="east", reason="node-unreadable", dry_run="false"}'
        values: 0+2x20
      - series: 'bootgate_admissions_total{instance="a", cluster="west", reason="node-unreadable", dry_run="false"}'
        values: 0 1x20
    alert_rule_test:
      - eval_time: 15m
        alertname: BootgateGateFailing
        exp_alerts:
          - exp_labels: {severity: warning, cluster: east, reason: node-unreadable}
            exp_annotations: {summary: The join gate of east keeps failing with node-unreadable.}
