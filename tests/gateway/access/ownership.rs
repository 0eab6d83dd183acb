//! Sessions, state, parked calls and tasks belong to their principal.

use reqwest::Method;
use serde_json::json;

use super::{ANN, BOB, issuer::Issuer, keys, signed_in};
use crate::support::*;

async fn shared_by_two(kind: Kind) -> (Gateway, Mock) {
    let mock = Mock::start(kind).await;
    let settings = json!({"auth": keys(), "profiles": {"p": {}}});
    (
        Gateway::start(json!({"mcpServers": {"a": mock.entry()}, "gateway": settings})).await,
        mock,
    )
}

#[tokio::test]
async fn anothers_session_is_not_found() {
    let (gateway, mock) = shared_by_two(Kind::Http).await;
    let cases = pairs(
        &["", "/servers/a", "/profiles/p"],
        &[Wire::LEGACY, Wire::Sse],
    );
    each(cases, async |(prefix, wire)| {
        let ann = gateway.dial(wire).under(prefix).bearer(ANN).connect().await;
        let tool = if prefix == "/servers/a" { "count" } else { "a__count" };
        let call = ann.message("tools/call", json!({"name": tool}));
        let cancel = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}});
        let answer = json!({"jsonrpc": "2.0", "id": 0, "result": {}});
        let mut requests = Vec::from([call, cancel, answer].map(|message| ann.bare(Method::POST).json(&message)));
        if wire != Wire::Sse {
            requests.extend([ann.bare(Method::GET), ann.bare(Method::DELETE)]);
        }
        let mut headers = ann.headers(&json!({}));
        headers.insert("authorization", format!("Bearer {BOB}").parse().unwrap());
        for request in requests {
            let label = format!("{request:?}");
            assert_eq!(Reply::to(request.headers(headers.clone())).await.status, 404, "{label}");
        }
        assert_eq!(ann.text(tool, json!({})).await, "1");
    })
    .await;
    assert_eq!(mock.calls("count").len(), 6);
}

#[tokio::test]
async fn a_session_passes_to_a_new_token_of_its_subject_only() {
    let issuer = Issuer::start().await;
    let auth = merged(keys(), json!({"jwt": issuer.settings(json!({}))}));
    let gateway = Gateway::start(json!({"gateway": {"auth": auth}})).await;
    let client = signed_in(&gateway, Wire::LEGACY, &issuer.token(json!({"sub": "ann"}))).await;
    let renewed = issuer.token(json!({"sub": "ann", "jti": "second"}));
    // The key's name is also `ann`.
    for (token, status) in [
        (renewed, 200),
        (issuer.token(json!({})), 404),
        (ANN.into(), 404),
    ] {
        let ping = client.message("ping", json!({}));
        let mut headers = client.headers(&ping);
        headers.insert("authorization", format!("Bearer {token}").parse().unwrap());
        let request = client.bare(Method::POST).headers(headers).json(&ping);
        assert_eq!(Reply::to(request).await.status, status);
    }
}

#[tokio::test]
async fn a_scope_does_not_reach_anothers_state() {
    let (gateway, _mock) = shared_by_two(Kind::Stdio).await;
    let scoped = |key| {
        gateway
            .dial(Wire::Modern)
            .bearer(key)
            .header("trunkline-scope", "same")
            .connect()
    };
    let ann = scoped(ANN).await;
    let bob = scoped(BOB).await;
    for (client, count) in [(&ann, "1"), (&ann, "2"), (&bob, "1"), (&ann, "3")] {
        assert_eq!(client.text("a__count", json!({})).await, count);
    }
}

#[tokio::test]
async fn another_cannot_answer_a_question() {
    each([Kind::Http, Kind::ModernHttp], async |kind| {
        let (gateway, _mock) = shared_by_two(kind).await;
        let askable = |key| gateway.dial(Wire::Modern).bearer(key).askable().connect();
        let ann = askable(ANN).await;
        let bob = askable(BOB).await;
        let params = json!({"name": "a__ask"});
        let retry = ann.retry_of(&params, &ann.request("prompts/get", params.clone()).await);
        assert_error(
            &bob.request("prompts/get", retry.clone()).await,
            -32602,
            &[],
        );
        assert!(ann.result("prompts/get", retry).await["messages"].is_array());
    })
    .await;
}

#[tokio::test]
async fn another_cannot_see_or_cancel_a_task() {
    each(
        [(Kind::Http, Wire::LEGACY), (Kind::ModernHttp, Wire::Modern)],
        async |(kind, wire)| {
            let mock = Mock::start(kind).await;
            let server = mock.entry_with(json!({"isolation": "shared"}));
            let gateway =
                Gateway::start(json!({"mcpServers": {"a": server}, "gateway": {"auth": keys()}}))
                    .await;
            for (prefix, tool) in [("", "a__task"), ("/servers/a", "task")] {
                let capabilities = json!({"extensions": {TASKS: {}}});
                let dial = |key| {
                    gateway
                        .dial(wire)
                        .under(prefix)
                        .bearer(key)
                        .capabilities(capabilities.clone())
                };
                let ann = dial(ANN).connect().await;
                let bob = dial(BOB).connect().await;
                let call = json!({"name": tool, "arguments": {"gate": "closed"}, "task": {}});
                let started = ann.result("tools/call", call).await;
                let id = &started.get("task").unwrap_or(&started)["taskId"];
                // The second is the id that the server itself gave.
                for (method, id) in pairs(&["tasks/get", "tasks/cancel"], &[id, &json!("task-0")]) {
                    assert_error(
                        &bob.request(method, json!({"taskId": id})).await,
                        -32602,
                        &[],
                    );
                }
                let listed = bob.request("tasks/list", json!({})).await;
                assert_eq!(listed["result"]["tasks"].get(0), None, "{listed}");
                assert_eq!(
                    ann.result("tasks/get", json!({"taskId": id})).await["status"],
                    "working"
                );
            }
        },
    )
    .await;
}
