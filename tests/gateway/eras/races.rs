//! Messages that overtake one another, and refusals that pass.

use serde_json::json;

use crate::support::*;

const TOOLS_CHANGED: &str = "notifications/tools/list_changed";
const NOTES: &str = "a+file:///notes";

#[tokio::test]
async fn an_unsubscribe_that_overtakes_its_subscribe_holds() {
    let switches = json!({"hold": ["resources/subscribe"]});
    let (mock, gateway) = Setup::of(Kind::Stdio).switches(switches).start().await;
    let client = gateway.client(Wire::LEGACY).await;
    let subscribing = client.begin("resources/subscribe", json!({"uri": NOTES}));
    mock.sees(1, "resources/subscribe").await;
    client
        .result("resources/unsubscribe", json!({"uri": NOTES}))
        .await;
    mock.open("held");
    assert_eq!(client.outcome(&subscribing).await["result"], json!({}));
    mock.sees(1, "resources/unsubscribe").await;
}

#[tokio::test]
async fn a_cancellation_reaches_the_server_before_its_question_fails() {
    each([Kind::Http, Kind::Stdio], async |kind| {
        let (mock, gateway) = single(kind).await;
        for round in 1..=5 {
            let client = gateway.dial(Wire::LEGACY).askable().connect().await;
            let link = client.link().await;
            let sent = client.begin_call("a__ask", asking(form("Sure?")));
            client.next("elicitation/create").await;
            client.cancel(&sent).await;
            mock.sees(round, "notifications/cancelled").await;
            let own = mock
                .journal()
                .into_iter()
                .filter(|entry| entry["link"] == link);
            let mut earlier = own.take_while(|entry| entry["method"] != "notifications/cancelled");
            assert_eq!(earlier.find(|entry| entry.get("error").is_some()), None);
        }
    })
    .await;
}

#[tokio::test]
async fn roots_are_settled_on_a_link_that_a_subscription_opened() {
    let switches = json!({"eager": true});
    let (_mock, gateway) = Setup::of(Kind::Stdio).switches(switches).start().await;
    let client = gateway.dial(Wire::Modern).answering().connect().await;
    client.watch(&[NOTES]).await;
    assert_eq!(
        client.inspect("a").await["roots"],
        answer_as("tester", &roots())["roots"]
    );
}

#[tokio::test]
async fn a_stream_of_changes_is_asked_for_again_after_a_passing_refusal() {
    let cases = [
        (Kind::Http, json!({"getStatus": 429}), "GET"),
        (
            Kind::ModernHttp,
            json!({"failing": ["subscriptions/listen"]}),
            "subscriptions/listen",
        ),
    ];
    each(cases, async |(kind, switches, attempt)| {
        let (mock, gateway) = Setup::of(kind).switches(switches).start().await;
        let client = gateway.client(Wire::LEGACY).await;
        client.watch(&[]).await;
        mock.sees(1, attempt).await;
        mock.set(json!({"getStatus": null, "failing": []}));
        eventually("a change to be heard", async || {
            mock.announce().await;
            client.unread_of(TOOLS_CHANGED).pop()
        })
        .await;
    })
    .await;
}

#[tokio::test]
async fn tools_that_could_not_be_listed_are_announced_once_they_can() {
    each(Wire::ERAS, async |wire| {
        let switches = json!({"failing": ["tools/list"]});
        let (mock, gateway) = Setup::of(Kind::Stdio).switches(switches).start().await;
        let client = gateway.client(wire).await;
        client.watch(&[]).await;
        assert_eq!(client.tool_names().await, [""; 0]);
        mock.set(json!({"failing": []}));
        client.next(TOOLS_CHANGED).await;
        assert!(client.tool_names().await.contains(&"a__echo".into()));
    })
    .await;
}

#[tokio::test]
async fn a_stalled_list_on_an_owners_link_is_waited_for_once() {
    let (mock, gateway) = single(Kind::Http).await;
    let client = gateway.client(Wire::LEGACY).await;
    client.count().await;
    mock.set(json!({"hold": ["tools/list"]}));
    mock.announce().await;
    let before = mock.seen("tools/list").len();
    assert!(client.tool_names().await.contains(&"a__echo".into()));
    assert_eq!(mock.seen("tools/list").len(), before + 1);
}

#[tokio::test]
async fn a_list_from_an_owners_legacy_link_is_private() {
    let (_mock, gateway) = single(Kind::Stdio).await;
    let client = gateway.client(Wire::Modern).await;
    let scope = async || client.result("tools/list", json!({})).await["cacheScope"].clone();
    assert_eq!(scope().await, "public");
    client.count().await;
    assert_eq!(scope().await, "private");
}
