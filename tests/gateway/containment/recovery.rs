//! No call runs twice or on lost state, and a failed server comes back by itself.

use serde_json::json;

use crate::support::*;

const RESET: &str = "state was reset; not run";

#[tokio::test]
async fn a_crash_mid_call_fails_that_call_and_no_other() {
    let kinds = [Kind::Stdio, Kind::ModernStdio, Kind::Http, Kind::Sse];
    each(pairs(&Wire::ERAS, &kinds), async |(wire, kind)| {
        let (mock, gateway) = single(kind).await;
        let client = gateway.client(wire).await;
        let other = gateway.dial(wire).name("other").connect().await;
        assert_eq!(
            (client.count().await, other.count().await),
            (json!(1), json!(1))
        );
        let reply = client.call("a__crash", json!({})).await;
        assert_error(&reply, -32603, &["may have run"]);
        if kind.is_stdio() {
            assert_error(&reply, -32603, &["7"]);
            gateway.logged("crashing as asked").await;
        }
        if kind == Kind::Http {
            // A broken stream doesn't show that the session is gone. The next call finds that out.
            assert_error(&client.call("a__count", json!({})).await, -32603, &[RESET]);
        }
        assert_eq!(
            (client.count().await, other.count().await),
            (json!(1), json!(2))
        );
        assert_eq!(mock.calls("crash").len(), 1);
    })
    .await;
}

#[tokio::test]
async fn state_lost_between_calls_is_reported_once() {
    let error = json!({"jsonrpc": "2.0", "error": {"code": -32000, "message": "Bad Request: No valid session ID provided"}});
    let echoing = merged(error.clone(), json!({"id": "ID"}));
    let servers = [
        (
            Kind::Http,
            json!({"noStream": true, "unknownSession": [400, echoing.to_string()]}),
        ),
        (Kind::Stdio, json!({})),
        (Kind::ModernStdio, json!({})),
        (Kind::Sse, json!({})),
        (Kind::Http, json!({})),
        (Kind::Http, json!({"noStream": true})),
        (
            Kind::Http,
            json!({"noStream": true, "unknownSession": [400, error.to_string()]}),
        ),
        (
            Kind::Http,
            json!({"noStream": true, "unknownSession": [400, "Bad Request: No valid session ID provided"]}),
        ),
    ];
    each(
        pairs(&["fail", "continue"], &servers),
        async |(on_reset, (kind, switches))| {
            let setup = Setup::of(kind)
                .switches(switches)
                .server(json!({"onReset": on_reset, "warm": 0}));
            let (mock, gateway) = setup.start().await;
            let client = gateway.client(Wire::LEGACY).await;
            client.count().await;
            let link = client.link().await;
            let links = gateway.metric("trunkline_links").await as usize;
            mock.kill(&link);
            if kind != Kind::Http {
                gateway.gauge_reaches("trunkline_links", links - 1).await;
            }
            assert!(client.tool_names().await.contains(&"a__count".into()));
            if on_reset == "fail" {
                assert_error(&client.call("a__count", json!({})).await, -32603, &[RESET]);
            }
            assert_eq!(
                (client.count().await, client.count().await),
                (json!(1), json!(2))
            );
        },
    )
    .await;
}

#[tokio::test]
async fn a_tools_error_is_never_taken_for_a_forgotten_session() {
    let cases = [
        (404, -32001, "Session not found"),
        (400, -32000, "The checkout session has expired"),
        (404, -32602, "No such order"),
    ];
    each(cases, async |(status, code, message)| {
        let switches = json!({"errorStatus": status});
        let (mock, gateway) = Setup::of(Kind::JsonHttp).switches(switches).start().await;
        let client = gateway.client(Wire::LEGACY).await;
        let error = json!({"code": code, "message": message});
        assert_eq!(
            client.call("a__reply", json!({"error": error})).await["error"],
            error
        );
        assert_eq!(mock.calls("reply").len(), 1);
        assert_eq!(client.count().await, 1);
    })
    .await;
}

#[tokio::test]
async fn a_loss_that_fell_on_a_dropped_call_is_told_by_the_next() {
    each([false, true], async |is_streamed| {
        let (mock, gateway) = Setup::of(Kind::Stdio)
            .server(json!({"warm": 0}))
            .start()
            .await;
        let client = gateway.client(Wire::LEGACY).await;
        let link = client.link().await;
        let post = client.post(&client.message("tools/call", json!({"name": "a__stall"})));
        if is_streamed {
            let response = post.send().await.unwrap();
            gateway.gauge_reaches("trunkline_streams", 1).await;
            drop(response);
            gateway.gauge_reaches("trunkline_streams", 0).await;
        } else {
            tokio::select! {
                _ = post.send() => {}
                _ = mock.sees(2, "tools/call") => {}
            }
            pause().await;
        }
        mock.kill(&link);
        gateway.gauge_reaches("trunkline_calls_in_flight", 0).await;
        assert_error(&client.call("a__count", json!({})).await, -32603, &[RESET]);
        assert_eq!(client.count().await, 1);
    })
    .await;
}

#[tokio::test]
async fn a_link_that_ran_no_tool_reopens_unnoticed() {
    let (mock, gateway) = single(Kind::Http).await;
    let client = gateway.client(Wire::LEGACY).await;
    client
        .result("resources/read", json!({"uri": "a+file:///notes"}))
        .await;
    for link in mock.links() {
        mock.kill(&link);
    }
    assert_eq!(client.count().await, 1);
}

#[tokio::test]
async fn an_http_failure_is_named_and_not_retried() {
    each(
        pairs(&[Kind::Http, Kind::ModernHttp], &[403, 429, 500, 502]),
        async |(kind, status)| {
            let (mock, gateway) = Setup::of(kind)
                .switches(json!({"ttlMs": 600_000}))
                .start()
                .await;
            let client = gateway.client(Wire::LEGACY).await;
            client.count().await;
            mock.set(json!({"status": status}));
            let before = mock.seen("POST").len();
            assert_error(
                &client.call("a__count", json!({})).await,
                -32603,
                &[&status.to_string()],
            );
            let posts = mock.seen("POST").split_off(before);
            assert_eq!(
                posts
                    .iter()
                    .filter(|post| post["headers"]["mcp-method"] != "subscriptions/listen")
                    .count(),
                1
            );
            mock.set(json!({"status": null}));
            let reply = eventually("the server", async || {
                Some(client.call("a__count", json!({})).await)
                    .filter(|reply| reply["error"].is_null())
            })
            .await;
            assert_eq!(data_of(&reply), 2);
        },
    )
    .await;
}

#[tokio::test]
async fn a_failing_server_is_backed_off_and_rejoins_by_itself() {
    let cases = [
        (Kind::Stdio, json!({"failStart": true}), "3", "open"),
        (Kind::Http, json!({"status": 503}), "503", "POST"),
    ];
    each(
        pairs(&Wire::ERAS, &cases),
        async |(wire, (kind, switches, cause, attempt))| {
            let flaky = Mock::with(kind, switches).await;
            let good = Mock::start(Kind::Http).await;
            let gateway =
                Gateway::start(json!({"mcpServers": {"flaky": flaky.entry(), "b": good.entry()}}))
                    .await;
            let client = gateway.client(wire).await;
            client.watch(&[]).await;
            client.tool_names().await;
            let before = flaky.seen(attempt).len();
            for _ in 0..100 {
                assert_error(
                    &client.call("flaky__echo", json!({})).await,
                    -32603,
                    &["flaky", cause],
                );
            }
            // Without a back-off there would be at least one for each call.
            let attempts = flaky.seen(attempt).len() - before;
            assert!(attempts < 50, "{attempts} attempts");
            if kind.is_stdio() {
                gateway.logged("the database is missing").await;
            }
            flaky.set(json!({"failStart": false, "status": null}));
            client.next("notifications/tools/list_changed").await;
            assert!(client.tool_names().await.contains(&"flaky__echo".into()));
            assert_eq!(client.data("flaky__count", json!({})).await, 1);
        },
    )
    .await;
}

#[tokio::test]
async fn a_shared_or_pooled_link_reopens_for_everyone() {
    each(
        pairs(&["shared", "pooled"], &[Kind::Stdio, Kind::Sse]),
        async |(isolation, kind)| {
            let setup = Setup::of(kind).server(json!({"isolation": isolation, "poolSize": 1}));
            let (_mock, gateway) = setup.start().await;
            let client = gateway.client(Wire::LEGACY).await;
            assert_error(
                &client.call("a__crash", json!({})).await,
                -32603,
                &["may have run"],
            );
            assert_eq!(gateway.client(Wire::Modern).await.count().await, 1);
            assert_eq!(client.count().await, 2);
        },
    )
    .await;
}
