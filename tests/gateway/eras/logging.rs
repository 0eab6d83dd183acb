//! The session's level and the request's level, each honoured by servers of the other era.

use serde_json::{Value, json};

use crate::support::*;

const MESSAGE: &str = "notifications/message";

/// The levels of the messages that a call of the `log` tool brings, asked for in this era's way.
async fn levels(client: &Client, level: Option<&str>) -> Vec<String> {
    let mut params = json!({"name": "a__log"});
    match level {
        Some(level) if client.wire().is_modern() => params["_meta"][LEVEL_KEY] = json!(level),
        Some(level) => drop(
            client
                .result("logging/setLevel", json!({"level": level}))
                .await,
        ),
        None => {}
    }
    let before = client.unread_of(MESSAGE).len();
    client.result("tools/call", params).await;
    column(&client.unread_of(MESSAGE)[before..].into(), "level")
}

#[tokio::test]
async fn the_level_is_honoured_across_eras() {
    let wires = [Wire::LEGACY, Wire::Modern, Wire::Sse, Wire::ModernStdio];
    each(pairs(&wires, &Kind::ERAS), async |(wire, kind)| {
        let (_mock, gateway) = single(kind).await;
        let client = gateway.client(wire).await;
        assert_eq!(levels(&client, Some("warning")).await, ["warning", "error"]);
        assert_eq!(
            levels(&client, Some("debug")).await,
            ["debug", "info", "warning", "error"]
        );
        assert_eq!(levels(&client, Some("error")).await, ["error"]);
        let lasting = if wire.is_modern() {
            vec![]
        } else {
            vec!["error"]
        };
        assert_eq!(levels(&client, None).await, lasting);
    })
    .await;
}

#[tokio::test]
async fn owners_of_a_shared_link_each_have_their_own_level() {
    each([Kind::Http, Kind::ModernHttp], async |kind| {
        let (_mock, gateway) = Setup::of(kind)
            .server(json!({"isolation": "shared"}))
            .start()
            .await;
        let loud = gateway.client(Wire::LEGACY).await;
        let quiet = gateway.client(Wire::LEGACY).await;
        assert_eq!(levels(&loud, Some("info")).await.len(), 3);
        assert_eq!(levels(&quiet, Some("error")).await.len(), 1);
        assert_eq!(levels(&loud, None).await.len(), 3);
    })
    .await;
}

#[tokio::test]
async fn a_message_with_no_owner_reaches_no_client() {
    let setup = Setup::of(Kind::Stdio).server(json!({"isolation": "shared"}));
    let (mock, gateway) = setup.start().await;
    let busy = gateway.client(Wire::Sse).await;
    let logging = gateway.client(Wire::Sse).await;
    busy.result("logging/setLevel", json!({"level": "debug"}))
        .await;
    busy.begin_call("a__stall", json!({}));
    mock.sees(1, "tools/call").await;
    assert!(levels(&logging, Some("debug")).await.is_empty());
    pause().await;
    assert_eq!(busy.unread(), [Value::Null; 0]);
}

#[tokio::test]
async fn a_message_outside_any_call_reaches_the_links_owner() {
    each([Kind::Stdio, Kind::Http], async |kind| {
        let (mock, gateway) = single(kind).await;
        let client = gateway.client(Wire::LEGACY).await;
        client.watch(&[]).await;
        let message =
            json!({"jsonrpc": "2.0", "method": MESSAGE, "params": {"level": "error", "data": 1}});
        client
            .call("a__send", json!({"message": message, "after": "go"}))
            .await;
        mock.open("go");
        assert_eq!(client.next(MESSAGE).await, message);
    })
    .await;
}

#[tokio::test]
async fn the_level_is_restored_when_a_link_reopens() {
    let (_mock, gateway) = single(Kind::Stdio).await;
    let client = gateway.client(Wire::LEGACY).await;
    assert_error(
        &client
            .request("logging/setLevel", json!({"level": "loud"}))
            .await,
        -32602,
        &["level"],
    );
    client
        .result("logging/setLevel", json!({"level": "warning"}))
        .await;
    client.call("a__crash", json!({})).await;
    assert_eq!(client.inspect("a").await["level"], "warning");
}

#[tokio::test]
async fn one_clients_level_silences_no_other() {
    each(["shared", "pooled"], async |isolation| {
        let server = json!({"isolation": isolation, "poolSize": 1});
        let (_mock, gateway) = Setup::of(Kind::Http).server(server).start().await;
        let content = gateway.client(Wire::LEGACY).await;
        let before = levels(&content, None).await;
        let quiet = gateway.client(Wire::LEGACY).await;
        quiet
            .result("logging/setLevel", json!({"level": "error"}))
            .await;
        assert!(levels(&quiet, None).await.len() < before.len());
        assert_eq!(levels(&content, None).await, before);
    })
    .await;
}
