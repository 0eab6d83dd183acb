# The alerts that a short load can't raise. Each rule gets a series that fires and one that must not.
rule_files: [../../../deploy/monitoring/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'trunkline_build_info{job="j", instance="a"}', values: 1x30}
      - {series: 'process_open_fds{job="j", instance="a"}', values: 900x30}
      - {series: 'process_max_fds{job="j", instance="a"}', values: 1000x30}
      - {series: 'process_open_fds{job="other", instance="b"}', values: 900x30}
      - {series: 'process_max_fds{job="other", instance="b"}', values: 1000x30}
      - {series: 'up{job="other", instance="b"}', values: 0x30}
      - {series: 'trunkline_audit_lines_lost_total{job="j", instance="a"}', values: 0x20 3x9}
      - {series: 'trunkline_audit_lines_lost_total{job="j", instance="c"}', values: 3x30}
      - {series: 'trunkline_withheld_tools{job="j", server="changed"}', values: 2x30}
      - {series: 'trunkline_withheld_tools{job="j", server="locked"}', values: 0x30}
      - {series: 'trunkline_refusals_total{job="j", reason="often"}', values: 0+120x30}
      - {series: 'trunkline_refusals_total{job="j", reason="seldom"}', values: 0+6x30}
      - {series: 'mcp_client_operation_duration_seconds_bucket{job="j", server="slow", le="30"}', values: 0+5x30}
      - {series: 'mcp_client_operation_duration_seconds_bucket{job="j", server="slow", le="60"}', values: 0+10x30}
      - {series: 'mcp_client_operation_duration_seconds_bucket{job="j", server="slow", le="+Inf"}', values: 0+10x30}
      - {series: 'mcp_client_operation_duration_seconds_bucket{job="j", server="quick", le="30"}', values: 0+10x30}
      - {series: 'mcp_client_operation_duration_seconds_bucket{job="j", server="quick", le="+Inf"}', values: 0+10x30}
      - {series: 'mcp_server_operation_duration_seconds_count{job="j", server="quick", error_type="tool_error"}', values: 0+10x30}
    promql_expr_test:
      - expr: count by (alertname, instance, server, reason) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="TrunklineFileDescriptorsLow", instance="a"}', value: 1}
          - {labels: '{alertname="TrunklineAuditLinesLost", instance="a"}', value: 1}
          - {labels: '{alertname="TrunklineToolsWithheld", server="changed"}', value: 1}
          - {labels: '{alertname="TrunklineRefusingRequests", reason="often"}', value: 1}
          - {labels: '{alertname="TrunklineCallsSlow", server="slow"}', value: 1}
