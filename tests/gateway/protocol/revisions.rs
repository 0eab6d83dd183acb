//! Results are valid for the revision that the client negotiated.

use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn the_handshake_agrees_on_the_revision_asked_for_or_the_latest() {
    let (_mock, gateway) = single(Kind::Sse).await;
    let cases = [
        ("2024-11-05", "2024-11-05"),
        ("2025-03-26", "2025-03-26"),
        ("2025-06-18", "2025-06-18"),
        ("2025-11-25", "2025-11-25"),
        ("2026-07-28", "2025-11-25"),
        ("1.0", "2025-11-25"),
    ];
    each(cases, async |(asked, agreed)| {
        let client = gateway.dial(Wire::LEGACY).open().await;
        let greeting = merged(client.greeting(), json!({"protocolVersion": asked}));
        assert_eq!(
            client.result("initialize", greeting).await["protocolVersion"],
            agreed
        );
    })
    .await;
}

#[tokio::test]
async fn content_that_a_revision_lacks_becomes_what_it_has() {
    let (_mock, gateway) = single(Kind::ModernStdio).await;
    let content = json!([
        {"type": "audio", "data": "AAAA", "mimeType": "audio/wav"},
        {"type": "resource_link", "uri": "file:///notes", "name": "notes"},
        {"type": "image", "data": "AAAA", "mimeType": "image/png"},
    ]);
    each(Wire::ALL, async |wire| {
        let client = gateway.client(wire).await;
        let reply = client.reflect(true, json!({"content": content})).await;
        let blocks = &reply["result"]["content"];
        let kinds = column(blocks, "type");
        assert_eq!(
            kinds[0] == "audio",
            wire.revision() >= "2025-03-26",
            "{reply}"
        );
        assert_eq!(
            kinds[1] == "resource_link",
            wire.revision() >= "2025-06-18",
            "{reply}"
        );
        assert!(blocks[1].to_string().contains("a+file:///notes"), "{reply}");
        assert_eq!(blocks[2], content[2]);
    })
    .await;
}

#[tokio::test]
async fn structured_content_is_an_object_for_legacy_clients() {
    let tool = json!({"name": "numbers", "outputSchema": {"type": "array"}});
    let setup = Setup::of(Kind::ModernStdio).switches(json!({"tools": [tool]}));
    let (_mock, gateway) = setup.start().await;
    let result = json!({"content": [{"type": "text", "text": "[1]"}], "structuredContent": [1]});
    each(Wire::ERAS, async |wire| {
        let client = gateway.client(wire).await;
        let reply = client.reflect(true, result.clone()).await;
        assert_eq!(
            reply["result"]["structuredContent"].is_array(),
            wire.is_modern(),
            "{reply}"
        );
        assert_eq!(text_of(&reply), "[1]");
        let listed = client.result("tools/list", json!({})).await;
        let schema = &listed["tools"].as_array().unwrap().last().unwrap()["outputSchema"];
        assert_eq!(schema["type"] == "array", wire.is_modern(), "{schema}");
    })
    .await;
}

#[tokio::test]
async fn a_missing_resource_has_the_code_of_the_clients_era() {
    each(pairs(&Wire::ERAS, &Kind::ERAS), async |(wire, kind)| {
        let (_mock, gateway) = single(kind).await;
        let client = gateway.client(wire).await;
        let reply = client
            .request("resources/read", json!({"uri": "a+file:///missing"}))
            .await;
        let code = if wire.is_modern() { -32602 } else { -32002 };
        assert_error(&reply, code, &["missing"]);
    })
    .await;
}

#[tokio::test]
async fn batches_are_served_only_at_the_revision_that_has_them() {
    let (_mock, gateway) = single(Kind::Stdio).await;
    each(
        ["2025-03-26", "2025-06-18", "2025-11-25"],
        async |revision| {
            let client = gateway.client(Wire::Http(revision)).await;
            let notice = json!({"jsonrpc": "2.0", "method": "notifications/roots/list_changed"});
            let batch = json!([
                client.message(
                    "tools/call",
                    json!({"name": "a__echo", "arguments": {"text": "hi"}})
                ),
                notice,
                client.message("ping", json!({})),
                client.message("no/such", json!({})),
            ]);
            let reply = Reply::to(client.post(&batch)).await;
            if revision != "2025-03-26" {
                assert_eq!(reply.status, 400);
                return assert_error(&reply.json(), -32600, &["batch"]);
            }
            let messages = reply
                .messages()
                .into_iter()
                .map(|text| serde_json::from_str(&text).unwrap());
            let mut replies: Vec<Value> = messages
                .flat_map(|message| match message {
                    Value::Array(replies) => replies,
                    single => vec![single],
                })
                .collect();
            replies.sort_by_key(|reply| reply["id"].as_u64());
            assert_eq!(replies.len(), 3);
            assert_eq!(text_of(&replies[0]), "hi");
            assert_eq!(replies[1]["result"], json!({}));
            assert_error(&replies[2], -32601, &[]);
            assert_eq!(Reply::to(client.post(&json!([notice]))).await.status, 202);
        },
    )
    .await;
}

#[tokio::test]
async fn a_server_is_addressed_at_the_revision_that_it_chose() {
    let setup = Setup::of(Kind::Http).switches(json!({"revision": "2025-06-18"}));
    let (_mock, gateway) = setup.start().await;
    each(Wire::ERAS, async |wire| {
        let seen = gateway.client(wire).await.inspect("a").await;
        assert_eq!(seen["headers"]["mcp-protocol-version"], "2025-06-18");
    })
    .await;
}
