//! `gateway.stateless`: legacy clients with no session id.

use serde_json::{Value, json};

use crate::support::*;

async fn stateless(kind: Kind) -> (Mock, Gateway) {
    Setup::of(kind)
        .gateway(json!({"stateless": true}))
        .start()
        .await
}

#[tokio::test]
async fn a_legacy_client_needs_no_session_and_no_handshake() {
    each(
        pairs(&["2025-03-26", "2025-11-25"], &Kind::ERAS),
        async |(revision, kind)| {
            let (_mock, gateway) = stateless(kind).await;
            let client = gateway.client(Wire::Http(revision)).await;
            assert_eq!(client.session(), None);
            assert_eq!(Reply::to(client.get()).await.status, 405);
            assert_eq!(gateway.metric("trunkline_sessions").await, 0.0);

            let abrupt = gateway.dial(Wire::Http(revision)).open().await;
            assert!(abrupt.tool_names().await.contains(&"a__echo".into()));
            text_of(
                &abrupt
                    .outcome(&abrupt.begin_call("a__progress", json!({})))
                    .await,
            );
            assert_eq!(abrupt.unread_of("notifications/progress").len(), 1);
        },
    )
    .await;
}

#[tokio::test]
async fn asks_are_not_offered_and_fail_at_once() {
    each(Kind::ERAS, async |kind| {
        let (_mock, gateway) = stateless(kind).await;
        let client = gateway.dial(Wire::LEGACY).askable().connect().await;
        assert_eq!(
            client.inspect("a").await["capabilities"]["elicitation"],
            Value::Null
        );
        let reply = client.call("a__ask", asking(form("Name?"))).await;
        let refusal = if kind.is_modern() {
            reply
        } else {
            data_of(&reply)[0].take()
        };
        assert!(refusal["error"].is_object(), "{refusal}");
        until("a warning", || {
            gateway
                .log()
                .lines()
                .any(|line| line.contains("WARN") && line.contains("elicitation"))
        })
        .await;

        let modern = gateway.dial(Wire::Modern).answering().connect().await;
        assert_eq!(
            modern.data("a__ask", asking(form("Name?"))).await[0]["action"],
            "accept"
        );
    })
    .await;
}

#[tokio::test]
async fn scopes_keep_stateless_callers_apart() {
    let (_mock, gateway) = stateless(Kind::Stdio).await;
    for (scope, count) in [("one", 1), ("two", 1), ("one", 2)] {
        let client = gateway
            .dial(Wire::LEGACY)
            .header("trunkline-scope", scope)
            .connect()
            .await;
        assert_eq!(client.count().await, count);
    }
}
