use std::time::Duration;

use super::{series::MOST_TOOLS, *};

fn has(metrics: &Metrics, line: &str) -> bool {
    metrics.render().lines().any(|rendered| rendered == line)
}

#[test]
fn an_operation_has_series_only_for_what_happened() {
    let metrics = Metrics::new(Arc::default());
    let operation = metrics.operation("tools/call", Some("files"), Some("a\\\"b"));
    assert!(!metrics.render().contains("operation_duration"));

    operation.served(Duration::from_micros(200), None);
    operation.forwarded(Duration::from_secs(1), Some("timeout"));
    operation.forwarded(Duration::from_secs(2), Some("timeout"));
    let labels = r#"mcp_method_name="tools/call",server="files",gen_ai_tool_name="a\\\"b""#;
    for line in [
        format!(r#"{}_bucket{{{labels},le="0.0001"}} 0"#, series::SERVED),
        format!(r#"{}_bucket{{{labels},le="0.00025"}} 1"#, series::SERVED),
        format!(
            r#"{}_sum{{{labels},error_type="timeout"}} 3"#,
            series::FORWARDED
        ),
    ] {
        assert!(has(&metrics, &line), "{line}");
    }
}

#[test]
fn tools_beyond_the_bound_share_a_label() {
    let metrics = Metrics::new(Arc::default());
    for tool in (0..MOST_TOOLS + 5).chain([0]) {
        let operation = metrics.operation("tools/call", None, Some(&tool.to_string()));
        operation.served(Duration::ZERO, None);
    }
    let text = metrics.render();
    assert!(
        text.contains("_count{mcp_method_name=\"tools/call\",gen_ai_tool_name=\"_OTHER\"} 5\n")
    );
    assert!(text.contains("_count{mcp_method_name=\"tools/call\",gen_ai_tool_name=\"0\"} 2\n"));
}

#[test]
fn a_guard_counts_while_held_and_then_records_its_lifetime() {
    let metrics = Metrics::new(Arc::default());
    let session = metrics.session();
    assert!(has(&metrics, "trunkline_sessions 1"));
    drop(session);
    assert!(has(&metrics, "trunkline_sessions 0"));
    assert!(has(&metrics, "mcp_server_session_duration_seconds_count 1"));
}

#[test]
fn retiring_a_server_spares_its_successor() {
    let metrics = Metrics::new(Arc::default());
    let old = metrics.server("files");
    let new = metrics.server("files");
    new.set_up(true);
    old.retire();
    assert!(has(&metrics, r#"trunkline_server_up{server="files"} 1"#));
    new.retire();
    assert!(!metrics.render().contains("trunkline_server_up{"));
}
