//! Broken streams, on both sides.

use serde_json::{Value, json};

use crate::support::*;

/// Starts a call that reports once, waits for the gate `go` and then does `rest`. Returns its
/// stream and the id of the first report.
async fn interrupted(client: &Client, rest: Value) -> (Events, Option<String>) {
    let steps = json!([["progress", {"text": "before"}], ["wait", {"gate": "go"}], rest]);
    let params =
        json!({"name": "a__script", "arguments": {"steps": steps}, "_meta": {"progressToken": 1}});
    let mut events = Events::open(client.post(&client.message("tools/call", params))).await;
    let (_, id) = events.message().await;
    (events, id)
}

async fn resume(client: &Client, id: Option<String>) -> Events {
    Events::open(client.get().header("last-event-id", id.unwrap())).await
}

#[tokio::test]
async fn a_legacy_client_gets_what_it_missed_once_and_in_order() {
    each(
        pairs(
            &["2025-03-26", "2025-11-25"],
            &[Kind::Stdio, Kind::ModernHttp],
        ),
        async |(revision, kind)| {
            let (mock, gateway) = single(kind).await;
            let client = gateway.client(Wire::Http(revision)).await;
            let (events, mut last) =
                interrupted(&client, json!(["progress", {"steps": 4, "text": "after"}])).await;
            drop(events);
            pause().await;
            mock.open("go");
            // Each connection is lost again after one event, with more already written to it.
            for step in 1..=4 {
                let (report, id) = resume(&client, last).await.message().await;
                assert_eq!(
                    report["params"],
                    json!({"progressToken": 1, "progress": step, "message": "after"})
                );
                last = id;
            }
            let mut events = resume(&client, last).await;
            text_of(&events.message().await.0);
            assert!(mock.seen("cancel").is_empty());
            assert_eq!(mock.calls("script").len(), 1);
        },
    )
    .await;
}

#[tokio::test]
async fn a_question_survives_a_lost_stream() {
    let (mock, gateway) = single(Kind::Stdio).await;
    let client = gateway.dial(Wire::LEGACY).askable().connect().await;
    let (_, last) = interrupted(&client, json!(["ask", asking(form("Name?"))])).await;
    mock.open("go");
    let mut events = resume(&client, last).await;
    let (asked, _) = events.message().await;
    client
        .answer(&asked, json!({"result": {"action": "decline"}}))
        .await;
    assert_eq!(
        data_of(&events.message().await.0)[2][0]["action"],
        "decline"
    );
}

#[tokio::test]
async fn the_get_stream_resumes_too() {
    let (_mock, gateway) = single(Kind::Stdio).await;
    let client = gateway.client(Wire::LEGACY).await;
    let update = async |name: &str| {
        client
            .result(
                "resources/subscribe",
                json!({"uri": format!("a+file:///{name}")}),
            )
            .await;
        client
            .call("a__update", json!({"uri": format!("file:///{name}")}))
            .await;
    };
    let mut events = Events::open(client.get()).await;
    update("1").await;
    let (_, last) = events.message().await;
    drop(events);
    update("2").await;
    update("3").await;
    let mut events = resume(&client, last).await;
    for uri in ["a+file:///2", "a+file:///3"] {
        assert_eq!(events.message().await.0["params"]["uri"], uri);
    }
}

#[tokio::test]
async fn an_event_id_is_good_only_in_its_own_session() {
    let (mock, gateway) = single(Kind::Stdio).await;
    let client = gateway.client(Wire::LEGACY).await;
    let other = gateway.client(Wire::LEGACY).await;
    let (_, last) = interrupted(&client, json!(["echo", {"text": "private"}])).await;
    mock.open("go");
    for id in [&*last.unwrap(), "nonsense"] {
        let mut response = other
            .get()
            .header("last-event-id", id)
            .send()
            .await
            .unwrap();
        assert!(!response.status().is_server_error());
        let mut body = Vec::new();
        tokio::select! {
            () = async { while let Ok(Some(chunk)) = response.chunk().await { body.extend(chunk) } } => {}
            () = pause() => {}
        }
        assert!(!String::from_utf8_lossy(&body).contains("private"));
    }
}

#[tokio::test]
async fn a_modern_clients_disconnect_cancels_even_before_any_reply() {
    each(Kind::ERAS, async |kind| {
        let (mock, gateway) = single(kind).await;
        let client = gateway.client(Wire::Modern).await;
        let sent = client.begin_call("a__stall", json!({}));
        mock.sees(1, "tools/call").await;
        sent.connection.abort();
        mock.sees(1, "cancel").await;
    })
    .await;
}

#[tokio::test]
async fn a_servers_broken_stream_is_resumed_where_it_can_be() {
    each(pairs(&Wire::ERAS, &[true, false]), async |(wire, resumable)| {
        let setup = Setup::of(Kind::Http).switches(json!({"resumable": resumable}));
        let (mock, gateway) = setup.start().await;
        let client = gateway.client(wire).await;
        let steps = json!([["send"], ["progress", {"text": "1"}], ["send"], ["progress", {"text": "2"}]]);
        let reply = client.outcome(&client.begin_call("a__script", json!({"steps": steps}))).await;
        if resumable {
            text_of(&reply);
            assert_eq!(column(&client.unread_of("notifications/progress").into(), "message"), ["1", "2"]);
        } else {
            assert_error(&reply, -32603, &["may have run"]);
        }
        assert_eq!(mock.calls("script").len(), 1);
    })
    .await;
}

#[tokio::test]
async fn a_servers_change_stream_is_reopened() {
    let (_mock, gateway) = single(Kind::Http).await;
    let client = gateway.client(Wire::LEGACY).await;
    client.watch(&["a+file:///notes"]).await;
    let steps = json!([["send", {"outside": true}], ["update", {"uri": "file:///notes"}]]);
    client.data("a__script", json!({"steps": steps})).await;
    client.next("notifications/resources/updated").await;
}
