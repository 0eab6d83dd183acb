//! Lists come from the catalog, and one server's trouble is its own.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn pages_become_one_list() {
    let cases = [
        (json!({"filler": 3000}), 3000),
        (json!({"filler": 30, "pageSize": 10}), 30),
        (
            json!({"filler": 30, "pageSize": 10, "repeatCursor": true}),
            30,
        ),
    ];
    each(
        pairs(&[Kind::Stdio, Kind::ModernHttp], &cases),
        async |(kind, (switches, count))| {
            let switches = merged(switches, json!({"unlisted": true, "ttlMs": 60_000}));
            let (_mock, gateway) = Setup::of(kind).switches(switches).start().await;
            let listed = gateway
                .client(Wire::LEGACY)
                .await
                .result("tools/list", json!({}))
                .await;
            let names = column(&listed["tools"], "name");
            assert_eq!(
                (names.len(), BTreeSet::from_iter(&names).len()),
                (count, count)
            );
            assert!(listed.get("nextCursor").is_none());
        },
    )
    .await;
}

#[tokio::test]
async fn lists_are_shared_and_open_no_link_for_their_caller() {
    each([Kind::Stdio, Kind::ModernHttp], async |kind| {
        let (mock, gateway) = Setup::of(kind)
            .switches(json!({"ttlMs": 600_000}))
            .start()
            .await;
        let list = async |wire| gateway.client(wire).await.tool_names().await;
        join_all(Wire::ERAS.map(list)).await;
        let before = (mock.seen("open").len(), mock.seen("tools/list").len());
        join_all(Wire::ERAS.repeat(5).into_iter().map(list)).await;
        assert_eq!(
            (mock.seen("open").len(), mock.seen("tools/list").len()),
            before
        );

        gateway.client(Wire::LEGACY).await.count().await;
        if kind.is_stdio() {
            assert_ne!(
                mock.calls("count")[0]["link"],
                mock.seen("tools/list")[0]["link"]
            );
        }
    })
    .await;
}

#[tokio::test]
async fn refreshes_share_one_request_and_a_known_call_does_not_wait() {
    let (mock, gateway) = single(Kind::ModernHttp).await;
    let client = gateway.client(Wire::Modern).await;
    client.tool_names().await;
    mock.set(json!({"hold": ["tools/list"], "tools": ["new"]}));
    let before = mock.seen("tools/list").len();
    let lists: Vec<_> = (0..10)
        .map(|_| client.begin("tools/list", json!({})))
        .collect();
    mock.sees(before + 1, "tools/list").await;
    assert_eq!(client.count().await, 1);
    pause().await;
    assert_eq!(mock.seen("tools/list").len(), before + 1);
    mock.open("held");
    for list in lists {
        let names = column(&client.outcome(&list).await["result"]["tools"], "name");
        assert!(names.contains(&"a__new".into()));
    }
}

#[tokio::test]
async fn a_list_that_no_stream_watches_expires() {
    let cases = [
        (
            Kind::ModernHttp,
            json!({"ttlMs": 300, "unknown": ["subscriptions/listen"]}),
        ),
        (Kind::Sessionless, json!({})),
    ];
    each(cases, async |(kind, switches)| {
        let (mock, gateway) = Setup::of(kind).switches(switches).start().await;
        let client = gateway.client(Wire::LEGACY).await;
        client.tool_names().await;
        mock.set(json!({"tools": ["new"]}));
        eventually("the new tool", async || {
            client
                .tool_names()
                .await
                .contains(&"a__new".into())
                .then_some(())
        })
        .await;
    })
    .await;
}

#[tokio::test]
async fn a_merged_list_has_the_least_lifetime_and_the_narrowest_scope() {
    let cases = [
        (json!({}), json!({}), "public"),
        (json!({"private": true}), json!({}), "private"),
        (json!({}), json!({"tools": {"deny": ["crash"]}}), "private"),
    ];
    each(cases, async |(switches, settings, scope)| {
        let a = Mock::with(Kind::ModernHttp, json!({"ttlMs": 9_000_000})).await;
        let b = Mock::with(
            Kind::ModernHttp,
            merged(switches, json!({"ttlMs": 600_000})),
        )
        .await;
        let servers = json!({"a": a.entry(), "b": b.entry_with(settings)});
        let gateway = Gateway::start(json!({"mcpServers": servers})).await;
        let client = gateway.client(Wire::Modern).await;
        client.tool_names().await;
        pause().await;
        let listed = client.result("tools/list", json!({})).await;
        assert_eq!(listed["cacheScope"], scope);
        assert!(
            (1..=599_800).contains(&listed["ttlMs"].as_u64().unwrap()),
            "{}",
            listed["ttlMs"]
        );
    })
    .await;
}

#[tokio::test]
async fn an_owner_with_a_link_sees_that_links_lists() {
    each(
        pairs(&Wire::ERAS, &[Kind::Stdio, Kind::Http, Kind::ModernStdio]),
        async |(wire, kind)| {
            let (_mock, gateway) = single(kind).await;
            let owner = gateway.client(wire).await;
            let other = gateway.dial(wire).name("other").connect().await;
            owner.watch(&[]).await;
            owner
                .call("a__change", json!({"list": "tools", "add": "mine"}))
                .await;
            eventually("the owner's tool", async || {
                owner
                    .tool_names()
                    .await
                    .contains(&"a__mine".into())
                    .then_some(())
            })
            .await;
            assert_eq!(owner.data("a__mine", json!({})).await["name"], "mine");
            assert!(!other.tool_names().await.contains(&"a__mine".into()));
        },
    )
    .await;
}

#[tokio::test]
async fn a_slow_server_joins_when_it_arrives() {
    let slow = Mock::with(Kind::Stdio, json!({"hold": ["initialize"]})).await;
    let quick = Mock::with(Kind::ModernHttp, json!({"ttlMs": 600_000})).await;
    let gateway = Launch::json(both(&slow, &quick)).listening().await;
    let clients = join_all(Wire::ERAS.map(|wire| gateway.client(wire))).await;
    for client in &clients {
        client.watch(&[]).await;
        let listed = client.result("tools/list", json!({})).await;
        assert!(
            column(&listed["tools"], "name")
                .iter()
                .all(|name| name.starts_with("b__"))
        );
        assert!(
            !client.wire().is_modern() || listed["ttlMs"] == 0,
            "{}",
            listed["ttlMs"]
        );
    }
    let waiting = clients[0].begin_call("a__echo", json!({"text": "at last"}));
    pause().await;
    slow.open("held");
    assert_eq!(text_of(&clients[0].outcome(&waiting).await), "at last");
    for client in &clients {
        client.next("notifications/tools/list_changed").await;
        assert!(client.tool_names().await.contains(&"a__echo".into()));
    }
}

#[tokio::test]
async fn a_server_that_went_down_keeps_its_last_list() {
    let (a, _b, gateway) = twins(Kind::ModernHttp, json!({})).await;
    let client = gateway.client(Wire::Modern).await;
    let before = client.tool_names().await;
    a.set(json!({"status": 503}));
    assert_error(&client.call("a__echo", json!({})).await, -32603, &["503"]);
    assert_eq!(client.tool_names().await, before);
    assert_eq!(client.data("b__count", json!({})).await, 1);
}

#[tokio::test]
async fn a_list_that_a_server_does_not_know_is_empty() {
    each(Kind::ERAS, async |kind| {
        let setup = Setup::of(kind).switches(json!({"unknown": ["prompts/list"]}));
        let (_mock, gateway) = setup.start().await;
        let client = gateway.client(Wire::LEGACY).await;
        assert_eq!(
            client.result("prompts/list", json!({})).await["prompts"],
            json!([])
        );
        assert_eq!(client.count().await, 1);
    })
    .await;
}

#[tokio::test]
async fn a_server_that_cannot_start_fails_alone() {
    let good = Mock::start(Kind::Stdio).await;
    let servers = json!({"a": good.entry(), "ghost": {"command": "no-such-program"}});
    let gateway = Gateway::start(json!({"mcpServers": servers})).await;
    each(Wire::ERAS, async |wire| {
        let client = gateway.client(wire).await;
        assert!(client.tool_names().await.contains(&"a__echo".into()));
        let reply = client.call("ghost__echo", json!({})).await;
        assert_error(&reply, -32603, &["ghost", "no-such-program"]);
    })
    .await;
}
