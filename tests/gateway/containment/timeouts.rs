//! Nothing waits for ever.

use std::time::Duration;

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn silence_times_out_and_cancels_upstream() {
    let kinds = [
        Kind::Stdio,
        Kind::Http,
        Kind::JsonHttp,
        Kind::Sse,
        Kind::ModernStdio,
        Kind::ModernHttp,
    ];
    each(pairs(&Wire::ERAS, &kinds), async |(wire, kind)| {
        let (mock, gateway) = Setup::of(kind)
            .server(json!({"requestTimeout": "2s"}))
            .start()
            .await;
        let client = gateway.client(wire).await;
        assert_error(
            &client.call("a__stall", json!({})).await,
            -32603,
            &["requestTimeout", "may have run"],
        );
        mock.sees(1, "cancel").await;
        assert_eq!(client.count().await, 1);
    })
    .await;
}

#[tokio::test]
async fn the_clock_runs_through_stalled_bodies_and_stops_for_progress_and_questions() {
    let cases = ["stalled body", "progress", "endless progress", "question"];
    each(pairs(&Wire::ERAS, &cases), async |(wire, case)| {
        let ceiling = if case == "endless progress" {
            "3s"
        } else {
            "1h"
        };
        let setup = Setup::of(Kind::Http).switches(json!({"stallBody": case == "stalled body"}));
        let settings = json!({"requestTimeout": "2s", "maxRequestTime": ceiling});
        let (mock, gateway) = setup.server(settings).start().await;
        let client = gateway.dial(wire).askable().connect().await;
        let progress = async |steps: u32| {
            client
                .outcome(&client.begin_call("a__progress", json!({"steps": steps, "ms": 100})))
                .await
        };
        match case {
            "stalled body" => assert_error(&progress(1).await, -32603, &["requestTimeout"]),
            "progress" => assert_eq!(text_of(&progress(30).await), "done"),
            "endless progress" => {
                assert_error(&progress(10_000).await, -32603, &["maxRequestTime"]);
                mock.sees(1, "cancel").await;
            }
            _ => {
                let params = json!({"name": "a__ask", "arguments": asking(roots())});
                let mut sent = client.begin("tools/call", params.clone());
                let asked = client.take("the question", |_| true).await.value;
                tokio::time::sleep(Duration::from_secs(3)).await;
                match wire.is_modern() {
                    true => sent = client.begin("tools/call", client.retry_of(&params, &asked)),
                    false => {
                        client
                            .answer(&asked, json!({"result": {"roots": []}}))
                            .await
                    }
                }
                assert!(data_of(&client.outcome(&sent).await)[0]["roots"].is_array());
            }
        }
    })
    .await;
}

#[tokio::test]
async fn a_server_that_never_finishes_starting_is_ended() {
    each([Kind::Stdio, Kind::Http], async |kind| {
        let setup = Setup::of(kind).switches(json!({"hold": ["initialize"]}));
        let (mock, gateway) = setup
            .server(json!({"startupTimeout": "1s", "protocol": "legacy"}))
            .start()
            .await;
        let reply = gateway
            .client(Wire::LEGACY)
            .await
            .call("a__echo", json!({}))
            .await;
        assert_error(&reply, -32603, &["startupTimeout"]);
        let first = mock.sees(1, "open").await;
        until("the child's end", || {
            !is_running(first["link"].as_str().unwrap())
        })
        .await;
    })
    .await;
}

#[tokio::test]
async fn slow_clients_are_cut_off() {
    let limits = json!({"limits": {"headerTimeout": "1s", "bodyTimeout": "1s"}});
    let (_mock, gateway) = Setup::of(Kind::Stdio).gateway(limits).start().await;
    let head = "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n";
    let mut stream = Socket::send(&gateway, "GET /sse HTTP/1.1\r\nHost: localhost\r\n\r\n").await;
    stream.read_until("endpoint").await;
    each(
        [
            String::new(),
            head.into(),
            format!("{head}Content-Length: 100\r\n\r\n{{"),
        ],
        async |sent| {
            let response = Socket::send(&gateway, &sent).await.read_to_end().await;
            assert!(
                response.is_empty() || response.starts_with("HTTP/1.1 408"),
                "{response}"
            );
        },
    )
    .await;
    // A quiet stream is not a slow client.
    assert_eq!(gateway.metric("trunkline_sessions").await, 1.0);
}
