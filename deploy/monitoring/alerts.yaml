groups:
  - name: trunkline
    rules:
      - alert: TrunklineDown
        # Any target that was a gateway within the hour, whatever its job is called.
        expr: up == 0 and on (job, instance) last_over_time(trunkline_build_info[1h])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The gateway at {{ $labels.instance }} can't be scraped."

      - alert: TrunklineServerDown
        expr: min by (job, server) (trunkline_server_up) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The server {{ $labels.server }} is down. The status page has its last error."

      - alert: TrunklineServerRestarting
        expr: max by (job, server) (increase(trunkline_restarts_total[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: "The server {{ $labels.server }} keeps failing and being started again."

      - alert: TrunklineCallsFailing
        # A tool that reports an error, or a caller that gives up, is not a fault.
        expr: |
          sum by (job, server) (rate(mcp_server_operation_duration_seconds_count{server!="", error_type!~"|tool_error|cancelled"}[5m]))
            / sum by (job, server) (rate(mcp_server_operation_duration_seconds_count{server!=""}[5m]))
            > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests for {{ $labels.server }} fail."

      - alert: TrunklineCallsSlow
        expr: |
          histogram_quantile(0.95, sum by (job, server, le) (rate(mcp_client_operation_duration_seconds_bucket[5m]))) > 30
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "One request in twenty to {{ $labels.server }} takes over {{ $value | humanizeDuration }}."

      - alert: TrunklineRefusingRequests
        expr: sum by (job, reason) (rate(trunkline_refusals_total[5m])) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Requests are being refused: {{ $labels.reason }}."

      - alert: TrunklineReloadFailed
        expr: trunkline_last_reload_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its new configuration, and would not start with it."

      - alert: TrunklineToolsWithheld
        expr: max by (job, server) (trunkline_withheld_tools) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Tools of {{ $labels.server }} differ from the lock file or share a name, and are not offered."

      - alert: TrunklineAuditLinesLost
        expr: increase(trunkline_audit_lines_lost_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} can't write its audit log."

      - alert: TrunklineFileDescriptorsLow
        expr: process_open_fds / process_max_fds > 0.8 and on (job, instance) trunkline_build_info
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its file descriptors."
