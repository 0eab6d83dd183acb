//! List changes and resource updates.

use serde_json::{Value, json};

use crate::support::*;

const TOOLS_CHANGED: &str = "notifications/tools/list_changed";
const UPDATED: &str = "notifications/resources/updated";
const NOTES: &str = "a+file:///notes";

/// Waits until the server does, or does not, have a subscriber for the notes.
async fn subscription_is(client: &Client, wanted: bool) {
    eventually(&format!("the subscription to be {wanted}"), async || {
        let seen = client.inspect("a").await;
        let held = json!([seen["subscribed"], seen["listening"]]).to_string();
        (held.contains("file:///notes") == wanted).then_some(())
    })
    .await;
}

/// Waits until a modern server can announce changes on this client's link.
async fn listened_to(client: &Client) {
    eventually("a listen stream", async || {
        let seen = client.inspect("a").await;
        (seen["modern"] == false || seen["listening"] != json!([])).then_some(())
    })
    .await;
}

async fn update(client: &Client) {
    client
        .call("a__update", json!({"uri": "file:///notes"}))
        .await;
}

#[tokio::test]
async fn changes_and_updates_reach_every_client() {
    let wires = [
        Wire::LEGACY,
        Wire::Modern,
        Wire::Sse,
        Wire::Stdio,
        Wire::ModernStdio,
    ];
    each(pairs(&wires, &Kind::ERAS), async |(wire, kind)| {
        let (_mock, gateway) = Setup::of(kind)
            .switches(json!({"ttlMs": 600_000}))
            .start()
            .await;
        let client = gateway.client(wire).await;
        client.watch(&[NOTES]).await;
        subscription_is(&client, true).await;
        update(&client).await;
        let notice = client.next(UPDATED).await;
        assert_eq!(notice["params"]["uri"], NOTES);
        let listen_id = if wire.is_modern() {
            json!(2)
        } else {
            Value::Null
        };
        assert_eq!(notice["params"]["_meta"][SUBSCRIPTION_KEY], listen_id);

        for (list, key, added, listed) in [
            ("tools", "name", "new", "a__new"),
            ("prompts", "name", "new", "a__new"),
            ("resources", "uri", "file:///new", "a+file:///new"),
        ] {
            let method = format!("{list}/list");
            client.result(&method, json!({})).await;
            client
                .call("a__change", json!({"list": list, "add": added}))
                .await;
            let notice = client
                .next(&format!("notifications/{list}/list_changed"))
                .await;
            assert_eq!(notice["params"]["_meta"][SUBSCRIPTION_KEY], listen_id);
            let result = client.result(&method, json!({})).await;
            assert!(
                column(&result[list], key).contains(&listed.into()),
                "no {listed}"
            );
        }
    })
    .await;
}

#[tokio::test]
async fn a_client_that_only_lists_hears_of_changes() {
    each(pairs(&Wire::ERAS, &Kind::ERAS), async |(wire, kind)| {
        let (mock, gateway) = Setup::of(kind)
            .switches(json!({"ttlMs": 600_000}))
            .start()
            .await;
        let client = gateway.client(wire).await;
        client.watch(&[]).await;
        client.tool_names().await;
        if kind.is_modern() {
            mock.sees(1, "subscriptions/listen").await;
        }
        mock.set(json!({"tools": ["new"]}));
        mock.announce().await;
        client.next(TOOLS_CHANGED).await;
        assert!(client.tool_names().await.contains(&"a__new".into()));
    })
    .await;
}

#[tokio::test]
async fn a_burst_is_coalesced_and_stays_with_its_owner() {
    each(
        pairs(&Wire::ERAS, &[Kind::Stdio, Kind::ModernStdio]),
        async |(wire, kind)| {
            let (_mock, gateway) = single(kind).await;
            let client = gateway.client(wire).await;
            let other = gateway.dial(wire).name("other").connect().await;
            for watcher in [&client, &other] {
                watcher.watch(&[]).await;
                listened_to(watcher).await;
            }
            client
                .call(
                    "a__change",
                    json!({"list": "tools", "add": "new", "times": 200}),
                )
                .await;
            client.next(TOOLS_CHANGED).await;
            pause().await;
            assert!(client.unread_of(TOOLS_CHANGED).len() < 50);
            assert_eq!(other.unread(), [Value::Null; 0]);
        },
    )
    .await;
}

#[tokio::test]
async fn a_listen_stream_carries_only_what_it_asked_for() {
    each([Kind::Stdio, Kind::ModernStdio], async |kind| {
        let (_mock, gateway) = single(kind).await;
        let client = gateway.client(Wire::Modern).await;
        let filter = json!({"promptsListChanged": true});
        let listen = client.message("subscriptions/listen", json!({"notifications": filter}));
        let mut events = Events::open(client.post(&listen)).await;
        let (first, _) = events.message().await;
        assert_eq!(first["method"], "notifications/subscriptions/acknowledged");
        assert_eq!(first["params"]["notifications"], filter);
        assert_eq!(first["params"]["_meta"][SUBSCRIPTION_KEY], listen["id"]);
        listened_to(&client).await;
        for list in ["tools", "prompts"] {
            client.call("a__log", json!({})).await;
            client
                .call("a__change", json!({"list": list, "add": "new"}))
                .await;
        }
        assert_eq!(
            events.message().await.0["method"],
            "notifications/prompts/list_changed"
        );
    })
    .await;
}

#[tokio::test]
async fn subscriptions_are_counted_and_dropped_with_their_last_reader() {
    each(Kind::ERAS, async |kind| {
        let (_mock, gateway) = Setup::of(kind)
            .server(json!({"isolation": "shared"}))
            .start()
            .await;
        let leaving = gateway.client(Wire::LEGACY).await;
        let deleted = gateway.client(Wire::LEGACY).await;
        let staying = gateway.client(Wire::Modern).await;
        let bystander = gateway.client(Wire::LEGACY).await;
        leaving.watch(&[NOTES, NOTES]).await;
        deleted.watch(&[NOTES]).await;
        let stream = staying.watch(&[NOTES]).await.unwrap();
        bystander.watch(&[]).await;
        leaving
            .result("resources/unsubscribe", json!({"uri": NOTES}))
            .await;
        deleted.delete().await;
        pause().await;
        subscription_is(&bystander, true).await;
        update(&bystander).await;
        staying.next(UPDATED).await;
        stream.abort();
        subscription_is(&bystander, false).await;
        assert!(leaving.unread_of(UPDATED).is_empty() && bystander.unread_of(UPDATED).is_empty());
    })
    .await;
}

#[tokio::test]
async fn a_subscription_is_restored_when_its_link_reopens() {
    each(pairs(&Wire::ERAS, &Kind::ERAS), async |(wire, kind)| {
        let (_mock, gateway) = Setup::of(kind)
            .server(json!({"onReset": "continue"}))
            .start()
            .await;
        let client = gateway.client(wire).await;
        client.watch(&[NOTES]).await;
        subscription_is(&client, true).await;
        assert_error(&client.call("a__crash", json!({})).await, -32603, &[]);
        eventually("the server", async || {
            client
                .call("a__echo", json!({}))
                .await
                .get("result")
                .cloned()
        })
        .await;
        subscription_is(&client, true).await;
        update(&client).await;
        assert_eq!(client.next(UPDATED).await["params"]["uri"], NOTES);
    })
    .await;
}

#[tokio::test]
async fn a_stdio_client_ends_a_subscription_by_cancelling_it() {
    let (_mock, gateway) = single(Kind::Stdio).await;
    let client = gateway.client(Wire::ModernStdio).await;
    let sent = client.begin(
        "subscriptions/listen",
        json!({"notifications": {"resourceSubscriptions": [NOTES]}}),
    );
    subscription_is(&client, true).await;
    client.cancel(&sent).await;
    subscription_is(&client, false).await;
}
