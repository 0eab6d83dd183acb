use std::{fs, os::unix::fs::PermissionsExt};

use futures_util::future::join_all;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{config, json_lines, tool_error};
use crate::support::*;

const KEY: &str = "the-key-of-ci";

async fn audited(mock: &Mock, audit: Value) -> (Gateway, Client) {
    let gateway = Gateway::start(config(
        mock,
        json!({"audit": audit, "auth": {"apiKeys": {"ci": KEY}}}),
    ))
    .await;
    let client = gateway.dial(Wire::Modern).bearer(KEY).connect().await;
    (gateway, client)
}

fn written(gateway: &Gateway) -> String {
    fs::read_to_string(gateway.directory().join("audit.log")).unwrap_or_default()
}

async fn lines(gateway: &Gateway, count: usize) -> Vec<Value> {
    until("the audit lines", || {
        json_lines(&written(gateway)).len() == count
    })
    .await;
    json_lines(&written(gateway))
}

#[tokio::test]
async fn each_call_has_a_line_without_its_arguments() {
    let mock = Mock::start(Kind::Stdio).await;
    let (gateway, client) = audited(&mock, json!({"file": "audit.log"})).await;
    client.tool_names().await;
    client.text("a__echo", json!({"text": "private"})).await;
    client.call("a__reply", tool_error()).await;
    client.call("missing", json!({})).await;

    let lines = lines(&gateway, 3).await;
    let facts = lines.iter().map(|line| {
        json!([
            line["method"],
            line["server"],
            line["name"],
            line["outcome"]
        ])
    });
    let expected = json!([
        ["tools/call", "a", "echo", "ok"],
        ["tools/call", "a", "reply", "tool_error"],
        ["tools/call", null, "missing", "-32602"],
    ]);
    assert_eq!(facts.collect::<Value>(), expected);
    assert_eq!(
        (&lines[0]["version"], &lines[0]["principal"]),
        (&json!(1), &json!("key:ci"))
    );
    assert!(!written(&gateway).contains("private"));
    let file = fs::metadata(gateway.directory().join("audit.log")).unwrap();
    assert_eq!(file.permissions().mode() & 0o777, 0o600);
}

#[tokio::test]
async fn arguments_keep_their_digits_and_lose_their_secrets() {
    let mock = Mock::start(Kind::Stdio).await;
    let (gateway, client) = audited(&mock, json!({"file": "audit.log", "arguments": true})).await;
    let message = client.message(
        "tools/call",
        json!({"name": "a__echo", "arguments": "HERE"}),
    );
    let arguments =
        "{\n \"n\": 123456789012345678901234567890,\r\n \"text\": \"a\\nb \\u0074he-key-of-ci\"}";
    client
        .outcome(&client.send_raw(&message, message.to_string().replace("\"HERE\"", arguments)))
        .await;

    lines(&gateway, 1).await;
    let line = written(&gateway);
    assert!(
        line.contains(r#""arguments":{"n":123456789012345678901234567890,"text":"a\nb ***"}"#),
        "{line}"
    );
}

#[tokio::test]
async fn a_rotated_file_is_replaced_and_no_line_is_lost_at_exit() {
    let mock = Mock::start(Kind::Stdio).await;
    let (mut gateway, client) = audited(&mock, json!({"file": "audit.log"})).await;
    client.text("a__echo", json!({})).await;
    lines(&gateway, 1).await;
    fs::rename(
        gateway.directory().join("audit.log"),
        gateway.directory().join("audit.1"),
    )
    .unwrap();

    join_all((0..100).map(|_| client.text("a__echo", json!({})))).await;
    gateway.signal(Signal::TERM);
    assert!(gateway.exit().await.success());
    assert_eq!(json_lines(&written(&gateway)).len(), 100);
}

#[tokio::test]
async fn a_file_that_cannot_be_opened_stops_the_start() {
    let mock = Mock::start(Kind::Stdio).await;
    let mut gateway = Launch::json(config(
        &mock,
        json!({"audit": {"file": "missing/audit.log"}}),
    ))
    .spawn();
    assert!(!gateway.exit().await.success());
    gateway.logged("gateway.audit.file").await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn lines_lost_to_a_full_disk_are_reported() {
    let mock = Mock::start(Kind::Stdio).await;
    let (gateway, client) = audited(&mock, json!({"file": "/dev/full"})).await;
    client.text("a__echo", json!({})).await;
    gateway.logged("audit lines were lost").await;
    assert!(
        gateway
            .admin("/metrics")
            .await
            .body
            .contains("trunkline_audit_lines_lost_total 1\n")
    );
}
