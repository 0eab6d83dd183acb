//! Each limit refuses quickly and by name, and one owner's excess costs no other.

use rustix::process::{Resource, Rlimit, prlimit};
use serde_json::json;

use crate::support::*;

async fn limited(kind: Kind, limits: serde_json::Value) -> (Mock, Gateway) {
    Setup::of(kind)
        .gateway(json!({"limits": limits}))
        .start()
        .await
}

#[tokio::test]
async fn a_request_that_is_too_large_or_too_deep_is_refused() {
    let (_mock, gateway) =
        limited(Kind::Stdio, json!({"messageBytes": "64KiB", "nesting": 50})).await;
    let deep = |levels| "[".repeat(levels) + &"]".repeat(levels);
    each(
        [Wire::LEGACY, Wire::Modern, Wire::Sse, Wire::Stdio],
        async |wire| {
            // A refusal that leaves a body unread ends its connection, so none is reused.
            let client = gateway
                .dial(wire)
                .header("connection", "close")
                .connect()
                .await;
            let message = client.message(
                "tools/call",
                json!({"name": "a__count", "arguments": {"x": "@"}}),
            );
            let send = async |value: &str| {
                client.send_raw(&message, message.to_string().replace(r#""@""#, value));
                client.take("a reply", |_| true).await
            };
            for (value, limit) in [
                (format!("{:?}", "x".repeat(70_000)), "messageBytes"),
                (deep(60), "nesting"),
                (deep(30_000), "nesting"),
            ] {
                let refusal = send(&value).await.raw;
                assert!(refusal.contains(limit), "{refusal}");
            }
            assert_eq!(data_of(&send(&deep(40)).await.value), 1);
        },
    )
    .await;

    let head = "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 999999999999\r\n\r\n";
    let response = Socket::send(&gateway, head).await.read_until("\r\n").await;
    assert!(response.starts_with("HTTP/1.1 413"), "{response}");
}

#[tokio::test]
async fn a_reply_that_is_too_large_fails_its_call() {
    each(
        [Kind::Stdio, Kind::Http, Kind::JsonHttp, Kind::Sse],
        async |kind| {
            let (_mock, gateway) = limited(kind, json!({"messageBytes": "64KiB"})).await;
            let client = gateway.client(Wire::LEGACY).await;
            let reply = client
                .call("a__echo", json!({"text": "x", "times": 200_000}))
                .await;
            assert_error(&reply, -32603, &["messageBytes"]);
            assert_eq!(client.count().await, 1);
        },
    )
    .await;
}

#[tokio::test]
async fn sessions_are_limited() {
    let (_mock, gateway) = limited(Kind::Stdio, json!({"sessions": 2})).await;
    let first = gateway.client(Wire::LEGACY).await;
    let second = gateway.client(Wire::Sse).await;
    let third = gateway.dial(Wire::LEGACY).open().await;
    let hello = third.post(&third.message("initialize", third.greeting()));
    for request in [hello, http().get(format!("{}/sse", gateway.url))] {
        let reply = Reply::to(request).await;
        assert!(
            matches!(reply.status, 429 | 503) && reply.body.contains("limits.sessions"),
            "{reply:?}"
        );
    }
    assert_eq!(second.count().await, 1);
    first.delete().await;
    assert_eq!(gateway.client(Wire::LEGACY).await.count().await, 1);
}

#[tokio::test]
async fn calls_in_flight_are_limited_for_each_owner_and_in_all() {
    each(Wire::ERAS, async |wire| {
        let (mock, gateway) =
            limited(Kind::Stdio, json!({"callsInFlight": 3, "callsPerOwner": 2})).await;
        let first = gateway.client(wire).await;
        let second = gateway.dial(wire).name("other").connect().await;
        let held = [(); 2].map(|()| first.begin_call("a__stall", json!({})));
        mock.sees(2, "tools/call").await;
        assert_error(
            &first.call("a__count", json!({})).await,
            -32603,
            &["callsPerOwner"],
        );
        second.begin_call("a__stall", json!({}));
        mock.sees(3, "tools/call").await;
        assert_error(
            &second.call("a__count", json!({})).await,
            -32603,
            &["callsInFlight"],
        );
        first.cancel(&held[0]).await;
        mock.sees(1, "cancel").await;
        assert_eq!(second.count().await, 1);
    })
    .await;
}

#[tokio::test]
async fn subscriptions_are_limited() {
    let (_mock, gateway) = limited(Kind::Stdio, json!({"subscriptions": 2})).await;
    let uris = ["a+file:///1", "a+file:///2", "a+file:///3"];
    let legacy = gateway.client(Wire::LEGACY).await;
    legacy.watch(&uris[..2]).await;
    let modern = gateway.client(Wire::Modern).await;
    for reply in [
        legacy
            .request("resources/subscribe", json!({"uri": uris[2]}))
            .await,
        modern
            .request(
                "subscriptions/listen",
                json!({"notifications": {"resourceSubscriptions": uris}}),
            )
            .await,
    ] {
        assert!(
            reply["error"].to_string().contains("limits.subscriptions"),
            "{reply}"
        );
    }
}

#[tokio::test]
async fn a_client_that_stops_reading_costs_bounded_memory_and_delays_nobody() {
    for (wire, kind) in [(Wire::LEGACY, Kind::Stdio), (Wire::Modern, Kind::Http)] {
        let setup = Setup::of(kind).server(json!({"isolation": "shared"}));
        let limits = json!({"limits": {"bufferedBytes": "256KiB", "bodyTimeout": "5m"}});
        let (mock, gateway) = setup.gateway(limits).start().await;
        let slow = gateway.client(wire).await;
        let other = gateway.dial(wire).name("other").connect().await;
        other.count().await;
        let before = gateway.resident_kib();
        let steps = json!([["flood", {"times": 1000, "bytes": 60_000}], ["send", {"message": {"jsonrpc": "2.0", "method": "notifications/done"}, "after": "go"}]]);
        mock.open("go");
        let params = json!({"name": "a__script", "arguments": {"steps": steps}, "_meta": {"progressToken": 1}});
        let mut events = Events::open(slow.post(&slow.message("tools/call", params))).await;
        assert_eq!(other.count().await, 2);
        mock.sees(1, "sent").await;
        assert_eq!(other.count().await, 3);
        let grown = gateway.resident_kib().saturating_sub(before);
        assert!(grown < 30 << 10, "60 MB of notices took {grown} KiB");
        while events.message().await.0["result"].is_null() {}
    }
}

#[tokio::test]
async fn running_out_of_descriptors_is_survived() {
    let (_mock, gateway) = Setup::of(Kind::Stdio)
        .server(json!({"warm": 0}))
        .start()
        .await;
    let settled = gateway.client(Wire::LEGACY).await;
    let late = gateway.client(Wire::LEGACY).await;
    settled.count().await;
    let most = gateway.descriptors() + 10;
    let limit = Rlimit {
        current: Some(most as u64),
        maximum: Some(most as u64),
    };
    prlimit(Some(gateway.pid()), Resource::Nofile, limit).unwrap();
    let mut crowd = Vec::new();
    for _ in 0..40 {
        crowd.push(Socket::send(&gateway, "").await);
    }
    until("the limit", || gateway.descriptors() >= most).await;
    assert_eq!(settled.count().await, 2);
    assert_error(
        &late.call("a__count", json!({})).await,
        -32603,
        &["open files"],
    );
    drop(crowd);
    let newcomer = gateway.client(Wire::LEGACY).await;
    eventually("a new link", async || {
        newcomer
            .call("a__count", json!({}))
            .await
            .get("result")
            .cloned()
    })
    .await;
    assert_eq!(settled.count().await, 3);
}
