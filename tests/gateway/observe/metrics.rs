use std::fs;

use serde_json::json;

use super::{config, tool_error};
use crate::support::*;

const SERVED: &str = "mcp_server_operation_duration_seconds_count";
const FORWARDED: &str = "mcp_client_operation_duration_seconds_count";

async fn reports(gateway: &Gateway, line: &str) {
    eventually(line, async || {
        let metrics = gateway.admin("/metrics").await.body;
        metrics
            .lines()
            .any(|reported| reported == line)
            .then_some(())
    })
    .await;
}

#[tokio::test]
async fn calls_are_counted_by_tool_and_outcome() {
    each(pairs(&Wire::ERAS, &Kind::ERAS), async |(wire, kind)| {
        let mock = Mock::start(kind).await;
        let gateway = Gateway::start(config(&mock, json!({}))).await;
        let client = gateway.client(wire).await;
        client.text("a__echo", json!({})).await;
        client.text("a__echo", json!({})).await;
        client.call("a__reply", tool_error()).await;
        client
            .call(
                "a__reply",
                json!({"error": {"code": -32602, "message": "no"}}),
            )
            .await;

        for (metric, tool, error, count) in [
            (SERVED, "echo", "", 2),
            (FORWARDED, "echo", "", 2),
            (SERVED, "reply", r#",error_type="tool_error""#, 1),
            (SERVED, "reply", r#",error_type="-32602""#, 1),
            (FORWARDED, "reply", r#",error_type="-32602""#, 1),
        ] {
            let labels =
                format!(r#"mcp_method_name="tools/call",server="a",gen_ai_tool_name="{tool}""#);
            reports(&gateway, &format!("{metric}{{{labels}{error}}} {count}")).await;
        }
    })
    .await;
}

#[tokio::test]
async fn no_label_is_made_up_by_a_caller() {
    let mock = Mock::with(Kind::Stdio, json!({"unlisted": true})).await;
    let gateway = Gateway::start(config(&mock, json!({}))).await;
    for (wire, prefix) in pairs(&Wire::ERAS, &["", "/servers/a"]) {
        let client = gateway
            .dial(wire)
            .under(prefix)
            .name("invented")
            .connect()
            .await;
        for name in ["invented", "a__invented", "echo"] {
            client.call(name, json!({})).await;
            client.request("prompts/get", json!({"name": name})).await;
        }
        client
            .call(
                "reply",
                json!({"error": {"code": -987_654_321, "message": "invented"}}),
            )
            .await;
        client
            .request("resources/read", json!({"uri": "a+file:///invented"}))
            .await;
        client.request("invented/method", json!({})).await;
        client.notify("notifications/invented", json!({})).await;
    }
    Reply::to(http().post(format!("{}/servers/invented/mcp", gateway.url))).await;

    let metrics = gateway.admin("/metrics").await.body;
    assert!(
        metrics.contains(r#"{mcp_method_name="tools/call",server="a"}"#),
        "{metrics}"
    );
    for word in ["invented", "echo", "-987654321"] {
        assert!(!metrics.contains(word), "{word} in {metrics}");
    }
}

#[tokio::test]
async fn gauges_rise_with_a_session_and_fall_with_it() {
    let mock = Mock::start(Kind::Http).await;
    let gateway = Gateway::start(config(&mock, json!({}))).await;
    let client = gateway.client(Wire::LEGACY).await;
    client.begin_call("a__stall", json!({}));
    for line in ["trunkline_sessions 1", "trunkline_calls_in_flight 1"] {
        reports(&gateway, line).await;
    }

    client.delete().await;
    let cancelled = r#"{mcp_method_name="tools/call",server="a",gen_ai_tool_name="stall",error_type="cancelled"}"#;
    for line in [
        "trunkline_sessions 0",
        "trunkline_streams 0",
        "trunkline_calls_in_flight 0",
        "mcp_server_session_duration_seconds_count 1",
        &format!("{SERVED}{cancelled} 1"),
    ] {
        reports(&gateway, line).await;
    }
}

#[tokio::test]
async fn a_parked_call_counts_until_its_retry() {
    let mock = Mock::start(Kind::Stdio).await;
    let gateway = Gateway::start(config(&mock, json!({}))).await;
    let client = gateway.dial(Wire::Modern).askable().connect().await;
    let question =
        json!({"method": "sampling/createMessage", "params": {"messages": [], "maxTokens": 1}});
    let params = json!({"name": "a__ask", "arguments": {"questions": [question]}});
    let asked = client
        .outcome(&client.begin("tools/call", params.clone()))
        .await;
    reports(&gateway, "trunkline_parked_calls 1").await;
    client
        .result("tools/call", client.retry_of(&params, &asked))
        .await;
    reports(&gateway, "trunkline_parked_calls 0").await;
}

#[tokio::test]
async fn a_removed_server_is_no_longer_reported_as_down() {
    let mock = Mock::with(Kind::Stdio, json!({"failStart": true})).await;
    let gateway = Gateway::start(config(&mock, json!({}))).await;
    reports(&gateway, r#"trunkline_server_up{server="a"} 0"#).await;

    fs::write(&gateway.config, "{broken").unwrap();
    reports(&gateway, "trunkline_last_reload_failed 1").await;
    fs::write(&gateway.config, r#"{"mcpServers": {}}"#).unwrap();
    reports(&gateway, "trunkline_last_reload_failed 0").await;
    eventually("the gauge's end", async || {
        let metrics = gateway.admin("/metrics").await.body;
        (!metrics.contains("trunkline_server_up{")).then_some(())
    })
    .await;
}
