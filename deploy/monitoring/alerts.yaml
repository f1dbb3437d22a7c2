# Prometheus alert rules for bootgate. docs/monitoring.md says what to do about each.
groups:
  - name: bootgate
    rules:
      - alert: BootgateDown
        expr: absent(bootgate_build_info)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No bootgate replica can be scraped. If none is running, no node can join.

      - alert: BootgateCacheStale
        expr: min without (instance, pod, state) (bootgate_cache_state{state="stale"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No node can join {{ $labels.cluster }}, because its cache is stale on every replica.

      # Summed, so that moving between the two states does not restart the wait.
      - alert: BootgateCacheNotLive
        expr: sum without (state) (bootgate_cache_state{state=~"interrupted|stale"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has lost its watch of {{ $labels.cluster }}."

      # A new tenant's kubeconfig exists well before its API server does.
      - alert: BootgateClusterNeverSynced
        expr: |
          bootgate_cache_state{state="syncing"} == 1
            and ignoring (state) time() - bootgate_cluster_added_timestamp_seconds > 30 * 60
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has had no list from {{ $labels.cluster }} in over 30 minutes."

      # cache-syncing is left to the rule above, which has the grace period.
      - alert: BootgateReviewsFailing
        expr: |
          sum without (instance, pod, answer) (
            rate(bootgate_reviews_total{answer="failure", reason!="cache-syncing"}[5m])
          ) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Reviews for {{ $labels.cluster }} keep failing with {{ $labels.reason }}.

      - alert: BootgateNodeNameTaken
        expr: |
          sum without (instance, pod, answer, reason, dry_run) (
            increase(bootgate_admissions_total{reason="node-taken", dry_run="false"}[15m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: A token asked for the name of an existing node in {{ $labels.cluster }}. It may have leaked.

      - alert: BootgateGateFailing
        expr: |
          sum without (instance, pod, answer, dry_run) (
            rate(bootgate_admissions_total{reason=~"node-unreadable|internal", dry_run="false"}[5m])
          ) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The join gate of {{ $labels.cluster }} keeps failing with {{ $labels.reason }}.

      - alert: BootgateDiscoveryBroken
        expr: bootgate_discovery_up == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} can't see clusters come and go."

      - alert: BootgateCertificateExpiring
        expr: min without (instance, pod) (bootgate_certificate_expiry_timestamp_seconds) - time() < 30 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            The {{ $labels.role }} certificate{{ with $labels.cluster }} of {{ . }}{{ end }} expires within 30 days.

      - alert: BootgateReloadFailed
        expr: increase(bootgate_reload_failures_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not use a changed {{ $labels.kind }} file."

      - alert: BootgateLogLinesDropped
        expr: increase(bootgate_log_lines_dropped_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is dropping lines, because nothing reads its {{ $labels.stream }}."

      - alert: BootgateCallersRefused
        expr: sum without (instance, pod) (rate(bootgate_refused_requests_total{code=~"401|403"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A caller keeps getting {{ $labels.code }}. If it is an API server, its nodes can't join.
