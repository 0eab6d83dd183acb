//! Processes and upstream sessions are bounded, and end with their owners.

use std::path::Path;

use serde_json::json;

use crate::support::*;

async fn reaped(pid: &str) {
    until("the child to be reaped", || {
        !Path::new("/proc").join(pid).exists()
    })
    .await;
}

#[tokio::test]
async fn a_spare_is_started_once_a_server_is_used_and_serves_one_owner() {
    each([Kind::Stdio, Kind::ModernStdio], async |kind| {
        let (mock, gateway) = single(kind).await;
        let first = gateway.client(Wire::LEGACY).await;
        let started = mock.seen("open").len();
        let used = first.link().await;
        mock.sees(started + 2, "open").await;
        first.delete().await;
        let waiting = mock.links();
        let second = gateway.client(Wire::LEGACY).await.link().await;
        assert!(waiting.contains(&second) && second != used);
    })
    .await;
}

#[tokio::test]
async fn no_spare_is_started_when_none_is_wanted() {
    let (mock, gateway) = Setup::of(Kind::Stdio)
        .server(json!({"warm": 0}))
        .start()
        .await;
    let client = gateway.client(Wire::LEGACY).await;
    client.tool_names().await;
    let started = mock.seen("open").len();
    client.count().await;
    pause().await;
    assert_eq!(mock.seen("open").len(), started + 1);
}

#[tokio::test]
async fn a_link_ends_with_its_owner() {
    let endings = ["delete", "idle", "sessionless idle", "disconnect"];
    each(
        pairs(&[Kind::Stdio, Kind::Http, Kind::Sse], &endings),
        async |(kind, ending)| {
            let (wire, sessions) = match ending {
                "delete" => (Wire::LEGACY, json!({})),
                "idle" => (Wire::LEGACY, json!({"idleTimeout": "2s"})),
                "sessionless idle" => (Wire::Modern, json!({"sessionlessIdleTimeout": "1s"})),
                _ => (Wire::Sse, json!({})),
            };
            let (mock, gateway) = Setup::of(kind)
                .gateway(json!({"sessions": sessions}))
                .start()
                .await;
            let client = gateway.client(wire).await;
            let link = client.link().await;
            let ping = client.post(&client.message("ping", json!({})));
            if ending == "delete" {
                client.delete().await;
            }
            drop(client);
            until("the link to close", || {
                mock.seen("close").iter().any(|close| close["link"] == link)
            })
            .await;
            reaped(&link).await;
            gateway.gauge_reaches("trunkline_sessions", 0).await;
            assert_eq!(Reply::to(ping).await.status, 404);
        },
    )
    .await;
}

#[tokio::test]
async fn a_stream_or_a_call_keeps_a_session_alive() {
    let setup = Setup::of(Kind::Stdio).gateway(json!({"sessions": {"idleTimeout": "2s"}}));
    let (mock, gateway) = setup.start().await;
    let streaming = gateway.client(Wire::LEGACY).await;
    streaming.watch(&[]).await;
    let calling = gateway.client(Wire::LEGACY).await;
    let sent = calling.begin_call("a__wait", json!({"gate": "go"}));
    mock.sees(1, "tools/call").await;
    gateway.client(Wire::LEGACY).await;
    gateway.gauge_reaches("trunkline_sessions", 2).await;
    mock.open("go");
    text_of(&calling.outcome(&sent).await);
    assert_eq!(
        (calling.count().await, streaming.count().await),
        (json!(1), json!(1))
    );
}

#[tokio::test]
async fn deleting_a_session_cancels_its_calls() {
    let (mock, gateway) = Setup::of(Kind::Stdio)
        .server(json!({"isolation": "shared"}))
        .start()
        .await;
    let client = gateway.client(Wire::LEGACY).await;
    let mut stream = Events::open(client.get()).await;
    client.begin_call("a__stall", json!({}));
    mock.sees(1, "tools/call").await;
    client.delete().await;
    mock.sees(1, "cancel").await;
    while stream.next().await.is_some() {}
}

#[tokio::test]
async fn a_stubborn_process_tree_is_ended() {
    each([false, true], async |wrapped| {
        let mock = Mock::with(Kind::Stdio, json!({"linger": true})).await;
        let entry = if wrapped {
            mock.wrapped_entry()
        } else {
            mock.entry()
        };
        let gateway = Gateway::start(json!({"mcpServers": {"a": entry}})).await;
        let client = gateway.client(Wire::LEGACY).await;
        let link = client.link().await;
        client.delete().await;
        until("the child's end", || !is_running(&link)).await;
        if !wrapped {
            reaped(&link).await;
        }
    })
    .await;
}

#[tokio::test]
async fn at_the_limit_the_longest_idle_link_closes_and_its_owner_is_told() {
    let (mock, gateway) = Setup::of(Kind::Stdio)
        .server(json!({"maxProcesses": 4}))
        .start()
        .await;
    let mut clients = Vec::new();
    for _ in 0..8 {
        let client = gateway.client(Wire::LEGACY).await;
        client.watch(&[]).await;
        assert_eq!(client.count().await, 1);
        assert!(mock.links().len() <= 4, "{:?}", mock.links());
        clients.push(client);
    }
    assert_eq!(clients[6].count().await, 2);
    let reply = clients[0].call("a__count", json!({})).await;
    assert_error(&reply, -32603, &["state was reset; not run"]);
    assert_eq!(clients[0].count().await, 1);
}

#[tokio::test]
async fn a_pinned_link_is_never_closed_for_room() {
    each(["call", "parked call", "subscription"], async |pin| {
        let settings = json!({"maxProcesses": 1, "queueTimeout": "3s"});
        let (mock, gateway) = Setup::of(Kind::Stdio).server(settings).start().await;
        let holder = gateway.dial(Wire::Modern).askable().connect().await;
        let waiter = gateway.client(Wire::LEGACY).await;
        let link = holder.link().await;
        match pin {
            "call" => {
                holder.begin_call("a__stall", json!({}));
                mock.sees(2, "tools/call").await;
            }
            "parked call" => drop(holder.call("a__ask", asking(roots())).await),
            _ => drop(holder.watch(&["a+file:///notes"]).await),
        }
        assert_error(
            &waiter.call("a__count", json!({})).await,
            -32603,
            &["maxProcesses"],
        );
        assert_eq!(holder.link().await, link);
    })
    .await;
}

#[tokio::test]
async fn a_call_waits_for_a_pinned_link_to_come_free() {
    let (mock, gateway) = Setup::of(Kind::Stdio)
        .server(json!({"maxProcesses": 1}))
        .start()
        .await;
    let holder = gateway.client(Wire::LEGACY).await;
    let waiter = gateway.client(Wire::LEGACY).await;
    let holding = holder.begin_call("a__wait", json!({"gate": "go"}));
    mock.sees(1, "tools/call").await;
    let waiting = waiter.begin_call("a__count", json!({}));
    pause().await;
    mock.open("go");
    text_of(&holder.outcome(&holding).await);
    assert_eq!(data_of(&waiter.outcome(&waiting).await), 1);
}

#[tokio::test]
async fn a_crowd_takes_turns_at_too_few_processes() {
    let (_mock, gateway) = Setup::of(Kind::Stdio)
        .server(json!({"maxProcesses": 2}))
        .start()
        .await;
    each(0..20, async |_| {
        let client = gateway.client(Wire::LEGACY).await;
        assert_eq!(client.count().await, 1);
    })
    .await;
}

#[tokio::test]
async fn a_call_cancelled_during_the_handshake_leaves_no_link_behind() {
    each(
        [Kind::Stdio, Kind::Http, Kind::JsonHttp, Kind::Sse],
        async |kind| {
            let (mock, gateway) = single(kind).await;
            let client = gateway.client(Wire::LEGACY).await;
            let greeted = mock.seen("initialize").len();
            mock.set(json!({"hold": ["initialize"]}));
            let sent = client.begin_call("a__count", json!({}));
            let link = mock.sees(greeted + 1, "initialize").await["link"].take();
            client.cancel(&sent).await;
            gateway.gauge_reaches("trunkline_calls_in_flight", 0).await;
            mock.open("held");
            client.delete().await;
            until("the link's end", || {
                mock.links().iter().all(|open| link != *open)
            })
            .await;
        },
    )
    .await;
}
