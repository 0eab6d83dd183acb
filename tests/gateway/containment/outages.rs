//! Trouble on a server's side is told as it is, and changes nothing else.

use futures_util::future::join_all;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_passing_503_moves_no_owner_off_its_session() {
    let (mock, gateway) = single(Kind::DualHttp).await;
    let client = gateway.client(Wire::LEGACY).await;
    assert_eq!(client.count().await, json!(1));
    let link = client.link().await;
    mock.set(json!({"status": 503}));
    for name in ["second", "third"] {
        let other = gateway
            .dial(Wire::LEGACY)
            .name(name)
            .askable()
            .connect()
            .await;
        assert_error(&other.call("a__count", json!({})).await, -32603, &["503"]);
    }
    mock.set(json!({"status": null}));
    assert_eq!(
        (client.count().await, client.link().await),
        (json!(2), link)
    );
}

#[tokio::test]
async fn a_task_that_is_lost_may_have_run() {
    let (mock, gateway) = single(Kind::ModernStdio).await;
    let client = gateway.client(Wire::LEGACY).await;
    let link = client.link().await;
    let sent = client.begin_call("a__task", json!({"gate": "never"}));
    mock.sees(2, "tasks/get").await;
    mock.kill(&link);
    let reply = client.outcome(&sent).await;
    assert_eq!(reply["error"]["data"]["mayHaveRun"], true, "{reply}");
    assert!(!reply.to_string().contains("not run"), "{reply}");
}

#[tokio::test]
async fn calls_that_wait_behind_a_hung_start_share_its_failure() {
    let (mock, gateway) = Setup::of(Kind::Http)
        .server(json!({"startupTimeout": "3s"}))
        .start()
        .await;
    let client = gateway.client(Wire::LEGACY).await;
    let handshakes = mock.seen("initialize").len();
    mock.set(json!({"hold": ["initialize"]}));
    for reply in join_all((0..8).map(|_| client.call("a__count", json!({})))).await {
        assert_error(&reply, -32603, &["startupTimeout"]);
    }
    assert!(mock.seen("initialize").len() - handshakes < 4);
}

#[tokio::test]
async fn a_second_change_is_announced_though_other_notices_wait_unread() {
    let (_mock, gateway) = single(Kind::Stdio).await;
    let client = gateway.client(Wire::LEGACY).await;
    let change = async |name: &str| {
        client
            .call("a__change", json!({"list": "tools", "add": name}))
            .await
    };
    let stream = client.watch(&[]).await.unwrap();
    change("one").await;
    client.next("notifications/tools/list_changed").await;
    stream.abort();
    gateway.gauge_reaches("trunkline_streams", 0).await;
    client
        .call("a__change", json!({"list": "prompts", "add": "other"}))
        .await;
    change("two").await;
    client.watch(&[]).await;
    client.next("notifications/tools/list_changed").await;
}
