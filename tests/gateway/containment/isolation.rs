//! Who shares a link.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::*;

async fn named(gateway: &Gateway, wire: Wire, count: usize) -> Vec<Client> {
    join_all((0..count).map(|n| {
        gateway
            .dial(wire)
            .name(&format!("c{n}"))
            .answering()
            .connect()
    }))
    .await
}

#[tokio::test]
async fn each_owner_has_one_link_even_when_its_first_calls_race() {
    let kinds = [Kind::Stdio, Kind::ModernStdio, Kind::Http, Kind::Sse];
    each(pairs(&Wire::ERAS, &kinds), async |(wire, kind)| {
        let (_mock, gateway) = single(kind).await;
        for client in named(&gateway, wire, 2).await {
            let mut counts = join_all((0..8).map(|_| client.count())).await;
            counts.sort_by_key(Value::as_u64);
            assert_eq!(counts, [1, 2, 3, 4, 5, 6, 7, 8]);
        }
    })
    .await;
}

#[tokio::test]
async fn a_sessionless_owner_is_its_principal_and_its_scope_or_name() {
    let first = "key-of-the-first";
    let second = "key-of-the-second";
    let setup =
        Setup::of(Kind::Stdio).gateway(json!({"auth": {"apiKeys": {"one": first, "two": second}}}));
    let (_mock, gateway) = setup.start().await;
    let dial = |key, name| gateway.dial(Wire::Modern).bearer(key).name(name);
    for (step, (dial, count)) in [
        (dial(first, "x"), 1),
        (dial(first, "x"), 2),
        (dial(first, "y"), 1),
        (dial(second, "x"), 1),
        (dial(first, "x").header("trunkline-scope", "s 1"), 1),
        (dial(first, "y").path("/mcp?scope=s%201"), 2),
        (dial(second, "x").header("trunkline-scope", "s 1"), 1),
        (dial(first, "x").answering(), 1),
        (dial(first, "x"), 3),
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(dial.connect().await.count().await, count, "step {step}");
    }
}

#[tokio::test]
async fn a_shared_link_multiplexes_everyone() {
    each(
        [Kind::Stdio, Kind::ModernStdio, Kind::Http, Kind::Sse],
        async |kind| {
            let (mock, gateway) = Setup::of(kind)
                .server(json!({"isolation": "shared"}))
                .start()
                .await;
            let mut clients = named(&gateway, Wire::LEGACY, 2).await;
            clients.extend(named(&gateway, Wire::Modern, 2).await);
            clients[0].begin_call("a__stall", json!({}));
            mock.sees(1, "tools/call").await;
            for (index, client) in clients.iter().enumerate() {
                assert_eq!(client.count().await, index + 1);
            }
        },
    )
    .await;
}

#[tokio::test]
async fn a_pool_leases_each_link_for_one_call() {
    each(
        pairs(&Wire::ERAS, &[Kind::Stdio, Kind::ModernStdio, Kind::Http]),
        async |(wire, kind)| {
            let setup = Setup::of(kind).server(json!({"isolation": "pooled", "poolSize": 2}));
            let (mock, gateway) = setup.start().await;
            let clients = named(&gateway, wire, 5).await;
            let steps =
                json!({"steps": [["wait", {"gate": "go"}], ["ask", asking(form("Name?"))]]});
            let calls = join_all(
                clients
                    .iter()
                    .map(|client| client.data("a__script", steps.clone())),
            );
            let release = async {
                mock.sees(2, "tools/call").await;
                pause().await;
                assert_eq!(mock.seen("tools/call").len(), 2);
                mock.open("go");
            };
            for (index, results) in tokio::join!(calls, release).0.iter().enumerate() {
                assert_eq!(results[1][0]["content"]["name"], format!("c{index}"));
            }
            let links = BTreeSet::from_iter(column(&mock.calls("script").into(), "link"));
            assert_eq!(links.len(), 2);
        },
    )
    .await;
}

#[tokio::test]
async fn a_question_on_a_shared_link_goes_to_its_call_or_to_nobody() {
    each(
        pairs(&Wire::ERAS, &[Kind::Stdio, Kind::Http, Kind::ModernStdio]),
        async |(wire, kind)| {
            let (mock, gateway) = Setup::of(kind)
                .server(json!({"isolation": "shared"}))
                .start()
                .await;
            let clients = named(&gateway, wire, 2).await;
            clients[0].begin_call("a__stall", json!({}));
            mock.sees(1, "tools/call").await;
            let answers = clients[1].data("a__ask", asking(form("Name?"))).await;
            match kind {
                Kind::Stdio => assert!(answers[0]["error"].is_object(), "{answers}"),
                _ => assert_eq!(answers[0]["content"]["name"], "c1"),
            }
            assert_eq!(clients[0].unread(), [Value::Null; 0]);
        },
    )
    .await;
}

#[tokio::test]
async fn max_concurrency_serves_a_server_that_loses_overlapping_calls() {
    each(["session", "shared"], async |isolation| {
        let setup = Setup::of(Kind::Stdio).switches(json!({"serial": true}));
        let (_mock, gateway) = setup
            .server(json!({"maxConcurrency": 1, "isolation": isolation}))
            .start()
            .await;
        let client = gateway.client(Wire::LEGACY).await;
        let texts = join_all((0..10).map(|_| client.text("a__sleep", json!({"ms": 10})))).await;
        assert_eq!(texts, ["done"; 10]);
    })
    .await;
}

#[tokio::test]
async fn the_queue_is_bounded_and_a_cancelled_call_leaves_it() {
    let setup = Setup::of(Kind::Stdio).server(json!({"maxConcurrency": 1, "maxQueue": 2}));
    let (mock, gateway) = setup.start().await;
    let client = gateway.client(Wire::LEGACY).await;
    client.begin_call("a__wait", json!({"gate": "go"}));
    mock.sees(1, "tools/call").await;
    let mut queued = Vec::from([(); 3].map(|()| client.begin_call("a__count", json!({}))));
    let refused = client
        .take("a refusal", |message| message["error"].is_object())
        .await
        .value;
    assert_error(&refused, -32603, &["maxQueue"]);
    queued.retain(|sent| sent.id != refused["id"]);
    client.cancel(&queued[0]).await;
    gateway.gauge_reaches("trunkline_calls_in_flight", 2).await;
    mock.open("go");
    assert_eq!(data_of(&client.outcome(&queued[1]).await), 1);
    assert_eq!(client.count().await, 2);
}
