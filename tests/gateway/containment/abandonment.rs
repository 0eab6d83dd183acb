//! What one caller leaves behind reaches no other, and holds nothing open.

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_pooled_server_never_runs_a_call_with_the_last_holders_roots() {
    let (_mock, gateway) = Setup::of(Kind::Stdio)
        .switches(json!({"eager": true}))
        .server(json!({"isolation": "pooled", "poolSize": 1}))
        .start()
        .await;
    let first = gateway
        .dial(Wire::LEGACY)
        .name("first")
        .answering()
        .connect()
        .await;
    eventually("the first holder's roots", async || {
        Some(()).zip(first.inspect("a").await["roots"].as_array().cloned())
    })
    .await;
    first.call("a__ask", asking(roots())).await;

    let second = gateway
        .dial(Wire::LEGACY)
        .name("second")
        .askable()
        .connect()
        .await;
    let sent = second.begin_call("a__inspect", json!({}));
    let asked = second.next("roots/list").await;
    second
        .answer(
            &asked,
            json!({"error": {"code": -32603, "message": "no roots today"}}),
        )
        .await;
    let asked_anew = second.next("roots/list").await;
    second
        .answer(
            &asked_anew,
            json!({"result": answer_as("second", &asked_anew)}),
        )
        .await;
    assert_ne!(
        data_of(&second.outcome(&sent).await)["roots"],
        json!([{"uri": "file:///first"}])
    );
}

#[tokio::test]
async fn a_session_that_ends_before_giving_its_roots_leaves_no_link() {
    let (mock, gateway) = Setup::of(Kind::Http)
        .switches(json!({"eager": true}))
        .start()
        .await;
    let client = gateway.dial(Wire::LEGACY).askable().connect().await;
    client.tool_names().await;
    let baseline = mock.links().len();
    client.begin_call("a__count", json!({}));
    client.next("roots/list").await;
    client.delete().await;
    until("the link's end", || mock.links().len() <= baseline).await;
}

#[tokio::test]
async fn a_stalled_list_does_not_keep_the_link_of_a_deleted_session() {
    let (mock, gateway) = single(Kind::Http).await;
    let client = gateway.client(Wire::LEGACY).await;
    let link = client.link().await;
    let lists = mock.seen("tools/list").len();
    mock.set(json!({"hold": ["tools/list"]}));
    client.begin("tools/list", json!({}));
    mock.sees(lists + 1, "tools/list").await;
    client.delete().await;
    until("the link's end", || !mock.links().contains(&link)).await;
}

#[tokio::test]
async fn a_cancelled_calls_question_is_refused_to_its_server() {
    let (mock, gateway) = Setup::of(Kind::Http)
        .server(json!({"isolation": "shared"}))
        .start()
        .await;
    let client = gateway.dial(Wire::LEGACY).askable().connect().await;
    let sent = client.begin_call("a__ask", asking(form("Sure?")));
    client.next("elicitation/create").await;
    client.cancel(&sent).await;
    until("the refusal", || {
        mock.journal()
            .iter()
            .any(|entry| entry["error"]["code"] == -32603)
    })
    .await;
}

#[tokio::test]
async fn state_lost_under_an_abandoned_parked_call_is_still_reported() {
    let (mock, gateway) = single(Kind::Stdio).await;
    let client = gateway.dial(Wire::Modern).askable().connect().await;
    let link = client.link().await;
    let parked = client.begin_call("a__ask", asking(form("Sure?")));
    assert_eq!(
        client.outcome(&parked).await["result"]["resultType"],
        "input_required"
    );
    mock.kill(&link);
    gateway.gauge_reaches("trunkline_restarts_total", 1).await;
    assert_error(
        &client.call("a__count", json!({})).await,
        -32603,
        &["state was reset; not run"],
    );
}
