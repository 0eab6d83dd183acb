//! A modern client and a legacy server that asks mid-call, and the sealing of `requestState`.

use serde_json::{Value, json};

use crate::support::*;

const PARKED: &str = "trunkline_parked_calls";

/// Makes a call that asks, and returns the parameters of its retry.
async fn park(client: &Client, tool: &str, arguments: Value) -> Value {
    let params = json!({"name": tool, "arguments": arguments, "_meta": {"progressToken": "first"}});
    let reply = client.request("tools/call", params.clone()).await;
    client.retry_of(&params, &reply)
}

#[tokio::test]
async fn a_bad_state_is_refused_and_does_not_disturb_the_call() {
    each(Kind::ERAS, async |kind| {
        let mock = Mock::start(kind).await;
        let auth =
            json!({"auth": {"apiKeys": {"one": "key-of-the-first", "two": "key-of-the-second"}}});
        let gateway = Gateway::start(merged(both(&mock, &mock), json!({"gateway": auth}))).await;
        let connect = |key| gateway.dial(Wire::Modern).bearer(key).askable().connect();
        let client = connect("key-of-the-first").await;
        let stranger = connect("key-of-the-second").await;
        let retry = park(&client, "a__ask", asking(form("Name?"))).await;
        let state = retry["requestState"].as_str().unwrap();
        assert!(!state.contains("mock:"), "the state is not sealed");
        let middle = state.len() / 2;
        let other = if &state[middle..=middle] == "A" {
            "B"
        } else {
            "A"
        };
        let altered = format!("{}{other}{}", &state[..middle], &state[middle + 1..]);
        for (caller, method, change) in [
            (&client, "tools/call", json!({"requestState": altered})),
            (
                &client,
                "tools/call",
                json!({"requestState": state[..middle]}),
            ),
            (&client, "tools/call", json!({"requestState": "mock:[]"})),
            (
                &client,
                "tools/call",
                json!({"arguments": asking(form("Other?"))}),
            ),
            (&client, "tools/call", json!({"name": "a__script"})),
            (&client, "tools/call", json!({"name": "b__ask"})),
            (&client, "prompts/get", json!({})),
            (&stranger, "tools/call", json!({})),
        ] {
            let reply = caller.request(method, merged(retry.clone(), change)).await;
            assert_error(&reply, -32602, &["requestState"]);
        }
        assert_eq!(mock.seen("tools/call").len(), 1);
        let reply = client.request("tools/call", retry).await;
        assert_eq!(data_of(&reply)[0]["content"]["name"], "tester");
    })
    .await;
}

#[tokio::test]
async fn a_retry_works_once() {
    let (mock, gateway) = single(Kind::Stdio).await;
    let client = gateway.dial(Wire::Modern).askable().connect().await;
    let first = park(
        &client,
        "a__ask",
        json!({"questions": [form("Name?")], "rounds": 2}),
    )
    .await;
    let racing = [(); 2].map(|()| client.begin("tools/call", first.clone()));
    let mut replies = [
        client.outcome(&racing[0]).await,
        client.outcome(&racing[1]).await,
    ];
    replies.sort_by_key(|reply| reply["error"].is_object());
    assert_error(&replies[1], -32602, &["requestState"]);

    let second = client.retry_of(&first, &replies[0]);
    assert_error(
        &client.request("tools/call", first).await,
        -32602,
        &["requestState"],
    );
    assert_eq!(
        data_of(&client.request("tools/call", second.clone()).await)[1]["action"],
        "accept"
    );
    assert_error(
        &client.request("tools/call", second).await,
        -32602,
        &["requestState"],
    );
    assert_eq!(mock.calls("ask").len(), 1);
    gateway.gauge_reaches(PARKED, 0).await;
}

#[tokio::test]
async fn a_retry_may_write_the_same_arguments_differently() {
    let (_mock, gateway) = single(Kind::Stdio).await;
    let client = gateway.dial(Wire::Modern).askable().connect().await;
    let mut retry = park(
        &client,
        "a__ask",
        json!({"questions": [roots()], "rounds": 1}),
    )
    .await;
    retry["arguments"] = json!({"rounds": 1, "questions": [roots()]});
    let message = client.message("tools/call", retry);
    let reply = client
        .outcome(&client.send_raw(&message, format!("{message:#}")))
        .await;
    assert!(data_of(&reply)[0]["roots"].is_array());
}

#[tokio::test]
async fn a_missing_answer_is_asked_for_again() {
    let (_mock, gateway) = single(Kind::Stdio).await;
    let client = gateway.dial(Wire::Modern).askable().connect().await;
    let retry = park(&client, "a__ask", asking(form("Name?"))).await;
    let empty = merged(
        retry,
        json!({"inputResponses": {"unheard of": {"action": "cancel"}}}),
    );
    let again = client.request("tools/call", empty.clone()).await;
    let reply = client
        .request("tools/call", client.retry_of(&empty, &again))
        .await;
    assert_eq!(data_of(&reply)[0]["action"], "accept");
}

#[tokio::test]
async fn progress_after_a_retry_has_the_retrys_token() {
    each([Kind::Stdio, Kind::Http], async |kind| {
        let (_mock, gateway) = single(kind).await;
        let client = gateway.dial(Wire::Modern).askable().connect().await;
        let steps = json!([["ask", asking(roots())], ["progress", {}]]);
        let mut retry = park(&client, "a__script", json!({"steps": steps})).await;
        retry["_meta"]["progressToken"] = json!("second");
        text_of(&client.request("tools/call", retry).await);
        assert_eq!(
            column(
                &client.unread_of("notifications/progress").into(),
                "progressToken"
            ),
            ["second"]
        );
    })
    .await;
}

#[tokio::test]
async fn what_arrives_while_parked_is_held_for_the_retry() {
    each([Kind::Stdio, Kind::Http], async |kind| {
        let (mock, gateway) = single(kind).await;
        let client = gateway.dial(Wire::Modern).askable().connect().await;
        let question = merged(form("Name?"), json!({"jsonrpc": "2.0", "id": "q"}));
        let steps = json!([["send", {"message": question}], ["wait", {"gate": "go"}], ["progress", {"steps": 3}], ["count"]]);
        let retry = park(&client, "a__script", json!({"steps": steps})).await;
        mock.open("go");
        pause().await;
        assert_eq!(data_of(&client.request("tools/call", retry).await)[3], 1);
        assert_eq!(mock.calls("script").len(), 1);
    })
    .await;
}

#[tokio::test]
async fn a_client_that_never_comes_back_is_given_up() {
    each([Kind::Stdio, Kind::Http], async |kind| {
        let setup = Setup::of(kind).gateway(json!({"sessions": {"parkTimeout": "500ms"}}));
        let (mock, gateway) = setup.start().await;
        let client = gateway.dial(Wire::Modern).askable().connect().await;
        let steps = json!([["ask", asking(form("Name?"))], ["stall"]]);
        let retry = park(&client, "a__script", json!({"steps": steps})).await;
        mock.sees(1, "cancel").await;
        gateway.gauge_reaches(PARKED, 0).await;
        assert_error(
            &client.request("tools/call", retry).await,
            -32602,
            &["requestState"],
        );
        assert_eq!(client.count().await, 1);
    })
    .await;
}

#[tokio::test]
async fn a_server_that_dies_while_parked_fails_the_retry() {
    let (mock, gateway) = single(Kind::Stdio).await;
    let client = gateway.dial(Wire::Modern).askable().connect().await;
    let link = client.link().await;
    let retry = park(&client, "a__ask", asking(form("Name?"))).await;
    mock.kill(&link);
    until("the child's end", || !is_running(&link)).await;
    assert_error(&client.request("tools/call", retry).await, -32603, &[]);
    assert_eq!(mock.calls("ask").len(), 1);
}

#[tokio::test]
async fn a_modern_servers_state_is_good_on_any_gateway_with_the_secret() {
    let mock = Mock::start(Kind::ModernHttp).await;
    let start = |secret: &str| {
        Gateway::start(
            json!({"mcpServers": {"a": mock.entry()}, "gateway": {"secret": secret.repeat(40)}}),
        )
    };
    let (first, same, other) = tokio::join!(start("x"), start("x"), start("y"));
    let connect = |gateway: &Gateway| gateway.dial(Wire::Modern).askable().connect();
    let retry = park(&connect(&first).await, "a__ask", asking(roots())).await;
    assert_error(
        &connect(&other)
            .await
            .request("tools/call", retry.clone())
            .await,
        -32602,
        &[],
    );
    assert!(
        data_of(&connect(&same).await.request("tools/call", retry).await)[0]["roots"].is_array()
    );
}
