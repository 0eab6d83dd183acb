//! What is written down about a call, and what never is.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{
    ANN, BOB, WIRES, handshake,
    issuer::{Issuer, from_now},
    keys, present,
    provider::Provider,
    run, signed_in,
};
use crate::support::*;

async fn audit_lines(gateway: &mut Gateway) -> Vec<Value> {
    gateway.signal(Signal::TERM);
    gateway.exit().await;
    let text = fs::read_to_string(gateway.directory().join("audit.jsonl")).unwrap();
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[tokio::test]
async fn a_planted_secret_appears_nowhere() {
    let issuer = Issuer::start().await;
    let provider = Provider::start().await;
    let web = Mock::start(Kind::DualHttp).await;
    let child = Mock::start(Kind::Stdio).await;
    let refusing = Mock::with(Kind::Http, json!({"status": 401})).await;
    let failing = Mock::with(Kind::Stdio, json!({"failStart": true})).await;
    let headers = json!({"Authorization": "Bearer planted-in-header"});
    let servers = json!({
        "web": web.entry_with(json!({"headers": headers, "forward": {"headers": {"X-Token": {"header": "X-Mine"}}}})),
        "child": child.entry_with(json!({"env": {"TOKEN": "planted-in-env"}})),
        "refusing": {"url": format!("{}?key=planted-in-query", refusing.url), "headers": headers},
        "userinfo": {"url": refusing.url.replace("://", "://user:planted-in-url@")},
        "failing": failing.entry_with(json!({"env": {"TOKEN": "${FROM_ENV}"}})),
        "oauth": {"url": provider.url, "oauth": {"grant": "clientCredentials", "clientId": "client", "clientSecret": "planted-in-oauth"}},
    });
    let auth = json!({"apiKeys": {"ci": "planted-as-key"}, "jwt": issuer.settings(json!({}))});
    let settings = json!({"auth": auth, "secret": "planted-as-seal-0123456789-0123456789", "audit": {"file": "audit.jsonl"}});
    let launch = Launch::json(json!({"mcpServers": servers, "gateway": settings}));
    let launch = launch
        .file(".env", "FROM_ENV=planted-in-variable")
        .env("FROM_ENV", "planted-in-variable");
    let mut gateway = launch.env("TRUNKLINE_LOG_LEVEL", "trace").start().await;

    let token = issuer.token(json!({"email": "planted-in-claim"}));
    let expired = issuer.token(json!({"exp": from_now(-5)}));
    let mut shown = Vec::new();
    for (wire, credential) in pairs(&WIRES, &["planted-as-key", &token]) {
        let client = gateway
            .dial(wire)
            .bearer(credential)
            .header("x-mine", "planted-by-caller")
            .connect()
            .await;
        shown.push(client.hello.to_string());
        shown.push(client.request("tools/list", json!({})).await.to_string());
        for server in servers.as_object().unwrap().keys() {
            let reply = client
                .call(
                    &format!("{server}__count"),
                    json!({"password": "planted-in-argument"}),
                )
                .await;
            assert_eq!(
                reply["result"].is_object(),
                server == "web" || server == "child",
                "{reply}"
            );
            shown.push(reply.to_string());
        }
    }
    for refused in ["planted-as-wrong-key", &expired] {
        shown.push(format!("{:?}", present(&gateway, refused).await));
    }
    Reply::to(handshake(
        &gateway,
        "/mcp?access_token=planted-in-request-query",
    ))
    .await;
    for page in ["/", "/status", "/metrics", "/readyz", "/healthz"] {
        shown.push(gateway.admin(page).await.body);
    }
    for command in ["check", "tools"] {
        shown.push(run(&gateway.config, &[command]).await.1);
    }
    shown.push(Value::from(audit_lines(&mut gateway).await).to_string());
    shown.push(gateway.log());

    let signatures = [&token, &expired].map(|token| token.rsplit('.').next().unwrap());
    for line in shown.iter().flat_map(|text| text.lines()) {
        for secret in ["planted"].iter().chain(&signatures) {
            assert!(!line.contains(secret), "{line}");
        }
    }
}

#[tokio::test]
async fn the_audit_log_has_a_line_for_each_call_and_arguments_only_if_asked() {
    each(pairs(&WIRES, &[false, true]), async |(wire, arguments)| {
        let mock = Mock::start(Kind::Http).await;
        let server = mock.entry_with(json!({"tools": {"deny": ["count"]}}));
        let settings =
            json!({"auth": keys(), "audit": {"file": "audit.jsonl", "arguments": arguments}});
        let mut gateway =
            Gateway::start(json!({"mcpServers": {"a": server}, "gateway": settings})).await;
        let ann = signed_in(&gateway, wire, ANN).await;
        let bob = signed_in(&gateway, wire, BOB).await;
        ann.call("a__echo", json!({"text": "two\nlines"})).await;
        bob.call("a__count", json!({})).await;

        let mut lines = audit_lines(&mut gateway).await;
        lines.retain(|line| line["method"] == "tools/call");
        lines.sort_by_key(|line| line["principal"].to_string());
        let [served, refused] = &lines[..] else {
            panic!("expected two lines: {lines:?}");
        };
        let fields = ["principal", "server", "name", "outcome"].map(|field| &served[field]);
        assert_eq!(fields, ["key:ann", "a", "echo", "ok"]);
        assert!(
            served["time"].is_string() && served["durationMs"].is_number(),
            "{served}"
        );
        assert_eq!(
            served.get("arguments").cloned(),
            arguments.then(|| json!({"text": "two\nlines"}))
        );
        assert_eq!(refused["principal"], "key:bob");
        assert!(
            refused["name"].to_string().contains("count") && refused["outcome"] != "ok",
            "{refused}"
        );
    })
    .await;
}

#[tokio::test]
async fn the_audit_log_names_the_tool_that_ran() {
    let mock = Mock::start(Kind::Http).await;
    let settings = json!({"audit": {"file": "audit.jsonl"}, "profiles": {"p": {"search": true}}});
    let mut gateway =
        Gateway::start(json!({"mcpServers": {"a": mock.entry()}, "gateway": settings})).await;
    let client = gateway
        .dial(Wire::Modern)
        .under("/profiles/p")
        .connect()
        .await;
    assert_eq!(
        client.text("call_tool", json!({"name": "a__count"})).await,
        "1"
    );
    assert_eq!(
        column(&audit_lines(&mut gateway).await.into(), "name"),
        ["count"]
    );
}
