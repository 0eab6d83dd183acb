//! A legacy client and a modern server that returns `input_required`.

use serde_json::{Value, json};

use crate::support::*;

const KINDS: [Kind; 2] = [Kind::ModernStdio, Kind::ModernHttp];

#[tokio::test]
async fn each_round_is_a_new_request_with_the_servers_own_state() {
    each(KINDS, async |kind| {
        let (mock, gateway) = single(kind).await;
        let client = gateway.dial(Wire::LEGACY).answering().connect().await;
        client.data("a__ask", asking(roots())).await;
        let calls = mock.calls("ask");
        assert_ne!(calls[0]["id"], calls[1]["id"]);
        assert_eq!(calls[1]["params"]["requestState"], "mock:[]");
        assert_eq!(
            calls[1]["params"]["arguments"],
            calls[0]["params"]["arguments"]
        );
    })
    .await;
}

#[tokio::test]
async fn the_rounds_are_bounded() {
    let (mock, gateway) = single(Kind::ModernStdio).await;
    let client = gateway.dial(Wire::LEGACY).answering().connect().await;
    let endless = client
        .call("a__ask", json!({"questions": [roots()], "rounds": 10_000}))
        .await;
    assert_error(&endless, -32603, &["rounds"]);
    assert!((2..=200).contains(&mock.calls("ask").len()));
}

#[tokio::test]
async fn a_state_with_no_question_is_retried_unseen() {
    let (mock, gateway) = single(Kind::ModernStdio).await;
    let client = gateway.client(Wire::LEGACY).await;
    let result = json!({"resultType": "input_required", "requestState": "again"});
    client.begin_call("a__reply", json!({"result": result.to_string()}));
    assert_eq!(
        mock.sees(3, "tools/call").await["params"]["requestState"],
        "again"
    );
    assert_eq!(client.unread(), [Value::Null; 0]);
}

#[tokio::test]
async fn a_failed_answer_fails_the_call() {
    each(KINDS, async |kind| {
        let (mock, gateway) = single(kind).await;
        let client = gateway.dial(Wire::LEGACY).askable().connect().await;
        let sent = client.begin_call("a__ask", asking(sampling()));
        let asked = client.next("sampling/createMessage").await;
        client
            .answer(
                &asked,
                json!({"error": {"code": -1, "message": "User rejected"}}),
            )
            .await;
        let reply = client.outcome(&sent).await;
        assert!(
            reply["error"].to_string().contains("User rejected"),
            "{reply}"
        );
        assert_eq!(mock.calls("ask").len(), 1);
    })
    .await;
}

#[tokio::test]
async fn a_question_that_the_client_did_not_declare_fails_the_call() {
    let (_mock, gateway) = single(Kind::ModernHttp).await;
    let client = gateway.client(Wire::LEGACY).await;
    let reply = client.call("a__ask", asking(sampling())).await;
    assert!(reply["error"].to_string().contains("sampling"), "{reply}");
    assert_eq!(client.unread(), [Value::Null; 0]);
}

#[tokio::test]
async fn a_cancelled_call_is_not_retried() {
    let (mock, gateway) = single(Kind::ModernHttp).await;
    let client = gateway.dial(Wire::Sse).askable().connect().await;
    let sent = client.begin_call("a__ask", asking(form("Name?")));
    let asked = client.next("elicitation/create").await;
    client.cancel(&sent).await;
    assert_eq!(
        client.next("notifications/cancelled").await["params"]["requestId"],
        asked["id"]
    );
    client
        .answer(&asked, json!({"result": {"action": "cancel"}}))
        .await;
    assert_eq!(client.count().await, 1);
    assert_eq!(mock.calls("ask").len(), 1);
    assert_eq!(client.unread(), [Value::Null; 0]);
}

#[tokio::test]
async fn a_child_lost_between_rounds_has_run_the_call() {
    let (mock, gateway) = Setup::of(Kind::ModernStdio)
        .server(json!({"warm": 0}))
        .start()
        .await;
    let client = gateway.dial(Wire::LEGACY).askable().connect().await;
    let link = client.link().await;
    let sent = client.begin_call("a__ask", asking(form("Name?")));
    let asked = client.next("elicitation/create").await;
    let links = gateway.metric("trunkline_links").await as usize;
    mock.kill(&link);
    gateway.gauge_reaches("trunkline_links", links - 1).await;
    client
        .answer(&asked, json!({"result": {"action": "cancel"}}))
        .await;
    let reply = client.outcome(&sent).await;
    assert_error(&reply, -32603, &["state was reset", "may have run"]);
    assert_eq!(mock.calls("ask").len(), 1);
    assert_eq!(client.count().await, 1);
}
