//! Questions reach the client whose call they belong to, whatever each side speaks.

use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn every_client_answers_every_server() {
    let wires = [
        Wire::LEGACY,
        Wire::Modern,
        Wire::Sse,
        Wire::Stdio,
        Wire::ModernStdio,
    ];
    let kinds = [
        Kind::Stdio,
        Kind::Http,
        Kind::JsonHttp,
        Kind::Sse,
        Kind::ModernStdio,
        Kind::ModernHttp,
    ];
    each(kinds, async |kind| {
        let (mock, gateway) = single(kind).await;
        let questions = [form("Name?"), sampling(), roots()];
        let round = questions
            .each_ref()
            .map(|question| answer_as("tester", question));
        each(wires, async |wire| {
            let client = gateway.dial(wire).answering().connect().await;
            let answers = client
                .data("a__ask", json!({"questions": questions, "rounds": 2}))
                .await;
            assert_eq!(answers, json!([round.clone(), round.clone()].concat()));

            let prompt = client
                .result("prompts/get", json!({"name": "a__ask"}))
                .await;
            let read = client
                .result("resources/read", json!({"uri": "a+file:///ask"}))
                .await;
            for text in [
                &prompt["messages"][0]["content"]["text"],
                &read["contents"][0]["text"],
            ] {
                assert_eq!(*text, json!([round[0]]).to_string());
            }
        })
        .await;
        let requests_each = if kind.is_modern() { 3 } else { 1 };
        assert_eq!(mock.calls("ask").len(), wires.len() * requests_each);
    })
    .await;
}

/// Calls `a__ask` with one question. Returns the question as it arrived, and the call's outcome.
async fn answer_one(client: &Client, question: &Value, answer: &Value) -> (Value, Value) {
    let mut params = json!({"name": "a__ask", "arguments": asking(question.clone())});
    let sent = client.begin("tools/call", params.clone());
    if !client.wire().is_modern() {
        let asked = client.next(question["method"].as_str().unwrap()).await;
        client.answer(&asked, json!({"result": answer})).await;
        return (asked, client.outcome(&sent).await);
    }
    let result = &client.outcome(&sent).await["result"];
    let (key, asked) = result["inputRequests"]
        .as_object()
        .unwrap()
        .iter()
        .next()
        .unwrap();
    params["inputResponses"] = json!({key: answer});
    params["requestState"] = result["requestState"].clone();
    (asked.clone(), client.request("tools/call", params).await)
}

#[tokio::test]
async fn a_declined_question_and_unknown_fields_pass_through() {
    each(pairs(&Wire::ERAS, &Kind::ERAS), async |(wire, kind)| {
        let (_mock, gateway) = single(kind).await;
        let client = gateway.dial(wire).askable().connect().await;
        let mut question = form("Name?");
        question["params"]["future"] = json!([1]);
        let answer = json!({"action": "decline", "future": [2]});
        let (asked, reply) = answer_one(&client, &question, &answer).await;
        assert_eq!(asked["params"], question["params"]);
        assert_eq!(data_of(&reply), json!([answer]));
    })
    .await;
}

#[tokio::test]
async fn a_url_question_has_an_id_for_legacy_clients() {
    each(pairs(&Wire::ERAS, &Kind::ERAS), async |(wire, kind)| {
        let (_mock, gateway) = single(kind).await;
        let client = gateway.dial(wire).askable().connect().await;
        let mut params =
            json!({"mode": "url", "message": "Sign in", "url": "https://example.com/in"});
        if !kind.is_modern() {
            params["elicitationId"] = json!("e1");
        }
        let question = json!({"method": "elicitation/create", "params": params});
        let (asked, reply) = answer_one(&client, &question, &json!({"action": "accept"})).await;
        assert_eq!(asked["params"]["url"], "https://example.com/in");
        assert!(
            wire.is_modern() || asked["params"]["elicitationId"].is_string(),
            "{asked}"
        );
        assert_eq!(data_of(&reply)[0]["action"], "accept");
    })
    .await;
}

#[tokio::test]
async fn two_servers_may_ask_under_one_id() {
    each([Kind::Stdio, Kind::Http, Kind::ModernHttp], async |kind| {
        let (_a, _b, gateway) = twins(kind, json!({})).await;
        let client = gateway.dial(Wire::LEGACY).askable().connect().await;
        let calls = ["a", "b"].map(|name| {
            (
                name,
                client.begin_call(&format!("{name}__ask"), asking(form(name))),
            )
        });
        let asked = [
            client.next("elicitation/create").await,
            client.next("elicitation/create").await,
        ];
        assert_ne!(asked[0]["id"], asked[1]["id"]);
        for question in asked.iter().rev() {
            let result =
                json!({"action": "accept", "content": {"name": question["params"]["message"]}});
            client.answer(question, json!({"result": result})).await;
        }
        for (name, sent) in calls {
            assert_eq!(
                data_of(&client.outcome(&sent).await)[0]["content"]["name"],
                name
            );
        }
    })
    .await;
}

#[tokio::test]
async fn only_the_client_that_was_asked_can_answer_even_with_an_error() {
    let (_mock, gateway) = single(Kind::Stdio).await;
    let client = gateway.dial(Wire::LEGACY).askable().connect().await;
    let other = gateway.dial(Wire::LEGACY).askable().connect().await;
    let sent = client.begin_call("a__ask", asking(sampling()));
    let asked = client.next("sampling/createMessage").await;
    other
        .answer(&asked, json!({"result": answer_as("other", &asked)}))
        .await;
    let failure = json!({"error": {"code": -1, "message": "User rejected"}});
    client.answer(&asked, failure.clone()).await;
    assert_eq!(data_of(&client.outcome(&sent).await), json!([failure]));
}

#[tokio::test]
async fn a_cancelled_question_is_cancelled_under_the_clients_id() {
    each([Kind::Stdio, Kind::Http], async |kind| {
        let (mock, gateway) = single(kind).await;
        let client = gateway.dial(Wire::LEGACY).askable().connect().await;
        let question = merged(form("Name?"), json!({"jsonrpc": "2.0", "id": "q"}));
        let cancel = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "q"}});
        let steps = json!([["send", {"message": question}], ["wait", {"gate": "go"}], ["send", {"message": cancel}], ["stall"]]);
        client.begin_call("a__script", json!({"steps": steps}));
        let asked = client.next("elicitation/create").await;
        mock.open("go");
        assert_eq!(client.next("notifications/cancelled").await["params"]["requestId"], asked["id"]);
    })
    .await;
}

#[tokio::test]
async fn a_question_that_the_client_did_not_declare_is_refused() {
    each(
        pairs(&Wire::ERAS, &[Kind::Stdio, Kind::Http]),
        async |(wire, kind)| {
            let (_mock, gateway) = single(kind).await;
            let client = gateway.client(wire).await;
            let answers = client.data("a__ask", asking(sampling())).await;
            assert!(answers[0]["error"].is_object(), "{answers}");
            assert_eq!(client.unread(), [Value::Null; 0]);
        },
    )
    .await;
}

#[tokio::test]
async fn pings_are_answered_on_both_sides() {
    let wires = [Wire::LEGACY, Wire::Modern, Wire::Sse];
    each(
        pairs(&wires, &[Kind::Stdio, Kind::Http, Kind::Sse]),
        async |(wire, kind)| {
            let (_mock, gateway) = single(kind).await;
            let client = gateway.client(wire).await;
            for outside in [false, true] {
                let arguments = json!({"questions": [{"method": "ping"}], "outside": outside});
                assert_eq!(client.data("a__ask", arguments).await, json!([{}]));
            }
            if !wire.is_modern() {
                assert_eq!(client.result("ping", json!({})).await, json!({}));
            }
        },
    )
    .await;
}

#[tokio::test]
async fn roots_asked_for_on_starting_are_settled_before_the_first_call() {
    let wires = [Wire::LEGACY, Wire::Modern, Wire::Sse];
    each(
        pairs(&wires, &[Kind::Stdio, Kind::Http]),
        async |(wire, kind)| {
            let (mock, gateway) = Setup::of(kind)
                .switches(json!({"eager": true}))
                .start()
                .await;
            let client = gateway.dial(wire).answering().connect().await;
            client.tool_names().await;
            // The wait is brief, so on a loaded machine the roots may come with a later call.
            let seen = eventually("the roots", async || {
                Some(client.inspect("a").await).filter(|seen| !seen["roots"].is_null())
            })
            .await;
            assert_eq!(seen["roots"], json!([{"uri": "file:///tester"}]));
            until("the catalog link's answer", || {
                mock.journal()
                    .iter()
                    .any(|entry| entry["result"]["roots"] == json!([]))
            })
            .await;
        },
    )
    .await;
}

#[tokio::test]
async fn changed_roots_reach_the_servers() {
    each([Kind::Stdio, Kind::Http, Kind::Sse], async |kind| {
        let (mock, gateway) = single(kind).await;
        let client = gateway.dial(Wire::LEGACY).askable().connect().await;
        client.count().await;
        client.watch(&[]).await;
        client
            .notify("notifications/roots/list_changed", json!({}))
            .await;
        let asked = client.next("roots/list").await;
        let result = answer_as("moved", &asked);
        client.answer(&asked, json!({"result": result})).await;
        until("the new roots", || {
            mock.journal().iter().any(|entry| entry["result"] == result)
        })
        .await;
    })
    .await;
}

#[tokio::test]
async fn a_question_outside_any_call_waits_for_one_that_can_carry_it() {
    each(Wire::ERAS, async |wire| {
        let (mock, gateway) = single(Kind::Stdio).await;
        let client = gateway.dial(wire).answering().connect().await;
        let question = merged(roots(), json!({"jsonrpc": "2.0", "id": "late"}));
        client
            .call("a__send", json!({"message": question, "after": "go"}))
            .await;
        mock.open("go");
        mock.sees(1, "sent").await;
        eventually("the answer", async || {
            client.count().await;
            let answer = mock
                .journal()
                .into_iter()
                .find(|entry| entry["id"] == "late")?;
            assert_eq!(answer["result"], answer_as("tester", &question));
            Some(())
        })
        .await;
    })
    .await;
}
