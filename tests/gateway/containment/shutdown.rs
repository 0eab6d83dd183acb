//! However the gateway ends, no child is left.

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_signal_drains_calls_closes_streams_and_ends_links() {
    each([Signal::TERM, Signal::INT], async |signal| {
        let child = Mock::start(Kind::Stdio).await;
        let remote = Mock::start(Kind::Http).await;
        let mut gateway = Gateway::start(both(&child, &remote)).await;
        let legacy = gateway.client(Wire::LEGACY).await;
        let modern = gateway.client(Wire::Modern).await;
        let sse = gateway.client(Wire::Sse).await;
        legacy.inspect("b").await;
        let mut stream = Events::open(legacy.get()).await;
        let listen = modern.begin(
            "subscriptions/listen",
            json!({"notifications": {"toolsListChanged": true}}),
        );
        modern
            .next("notifications/subscriptions/acknowledged")
            .await;
        let calls = [&legacy, &modern, &sse]
            .map(|client| (client, client.begin_call("a__wait", json!({"gate": "go"}))));
        child.sees(3, "tools/call").await;

        gateway.signal(signal);
        eventually("readiness to fail", async || {
            (gateway.admin("/readyz").await.status == 503).then_some(())
        })
        .await;
        child.open("go");
        for (client, sent) in calls {
            assert_eq!(text_of(&client.outcome(&sent).await), "done");
        }
        let closing = &modern.outcome(&listen).await["result"];
        assert_eq!(closing["resultType"], "complete");
        assert_eq!(closing["_meta"][SUBSCRIPTION_KEY], listen.id);
        while stream.next().await.is_some() {}
        assert!(gateway.exit().await.success());
        assert_eq!((child.links(), remote.links()), (vec![], vec![]));
    })
    .await;
}

#[tokio::test]
async fn the_drain_has_a_deadline() {
    let setup = Setup::of(Kind::Stdio).switches(json!({"linger": true}));
    let (mock, mut gateway) = setup
        .gateway(json!({"drainTimeout": "500ms"}))
        .start()
        .await;
    let client = gateway.client(Wire::LEGACY).await;
    let sent = client.begin_call("a__stall", json!({}));
    mock.sees(1, "tools/call").await;
    gateway.signal(Signal::TERM);
    assert_error(&client.outcome(&sent).await, -32603, &[]);
    assert!(gateway.exit().await.success());
    assert_eq!(mock.links(), [""; 0]);
}

#[tokio::test]
async fn no_child_outlives_a_gateway_that_is_killed() {
    each([false, true], async |wrapped| {
        let mock = Mock::with(Kind::Stdio, json!({"linger": true})).await;
        let entry = if wrapped {
            mock.wrapped_entry()
        } else {
            mock.entry()
        };
        let gateway = Gateway::start(json!({"mcpServers": {"a": entry}})).await;
        let link = gateway.client(Wire::LEGACY).await.link().await;
        assert!(mock.links().contains(&link));
        gateway.signal(Signal::KILL);
        until("every child's end", || mock.links().is_empty()).await;
    })
    .await;
}

#[tokio::test]
async fn a_stdio_gateway_answers_what_it_was_sent_and_ends_with_its_input() {
    let (_mock, gateway) = single(Kind::Stdio).await;
    each([Wire::Stdio, Wire::ModernStdio], async |wire| {
        let mut client = gateway.client(wire).await;
        let link = client.link().await;
        let sent = client.begin_call("a__progress", json!({"steps": 3, "ms": 100}));
        client.next("notifications/progress").await;
        client.close_input().await;
        assert_eq!(text_of(&client.outcome(&sent).await), "done");
        let status = within("the exit", client.process.as_mut().unwrap().wait()).await;
        assert!(status.unwrap().success());
        assert!(!is_running(&link));
        assert!(client.unread().iter().all(|line| line["jsonrpc"] == "2.0"));
    })
    .await;
}
