use std::sync::Arc;

use axum::{Json, Router, routing::post};
use parking_lot::Mutex;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::config;
use crate::support::*;

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const CALLER: &str = "00f067aa0ba902b7";

/// An OTLP receiver of JSON: its address, and the spans that it has had.
async fn receiver() -> (String, Arc<Mutex<Vec<Value>>>) {
    let spans = Arc::<Mutex<Vec<Value>>>::default();
    let kept = spans.clone();
    let receive = async move |Json(export): Json<Value>| {
        let batch = export["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array();
        kept.lock().extend_from_slice(batch.unwrap());
        "{}"
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(
        axum::serve(listener, Router::new().route("/v1/traces", post(receive))).into_future(),
    );
    (url, spans)
}

fn exporting(mock: &Mock, url: &str) -> Launch {
    let launch = Launch::json(config(mock, json!({})));
    launch
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", url)
        .env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
}

/// The `traceparent` that the server gets in `_meta` and as a header.
async fn carried(client: &Client, meta: Value) -> (Value, Value) {
    let seen = data_of(
        &client
            .request("tools/call", json!({"name": "a__inspect", "_meta": meta}))
            .await,
    );
    let request: Value = serde_json::from_str(seen["raw"].as_str().unwrap()).unwrap();
    (
        request["params"]["_meta"]["traceparent"].clone(),
        seen["headers"]["traceparent"].clone(),
    )
}

#[tokio::test]
async fn a_callers_trace_goes_on_to_the_server_and_is_exported_by_exit() {
    each(
        pairs(&Wire::ERAS, &[true, false]),
        async |(wire, in_meta)| {
            let ((url, spans), mock) = (receiver().await, Mock::start(Kind::Http).await);
            let mut gateway = exporting(&mock, &url)
                .env("OTEL_BSP_SCHEDULE_DELAY", "600000")
                .start()
                .await;
            let parent = format!("00-{TRACE}-{CALLER}-01");
            let outranked = format!("00-{}-{CALLER}-01", "1".repeat(32));
            let (header, meta) = if in_meta {
                (&outranked, json!({"traceparent": parent}))
            } else {
                (&parent, json!({}))
            };
            let client = gateway
                .dial(wire)
                .header("traceparent", header)
                .connect()
                .await;
            let (meta, header) = carried(&client, meta).await;
            gateway.signal(Signal::TERM);
            gateway.exit().await;

            let spans = spans.lock();
            let child_of = |id: &Value| {
                spans
                    .iter()
                    .find(|span| span["traceId"] == TRACE && span["parentSpanId"] == *id)
                    .unwrap()
            };
            let forwarded = child_of(&child_of(&CALLER.into())["spanId"]);
            assert_eq!(forwarded["name"], "tools/call inspect");
            assert_eq!(
                meta,
                format!("00-{TRACE}-{}-01", forwarded["spanId"].as_str().unwrap())
            );
            assert_eq!(header, meta);
        },
    )
    .await;
}

#[tokio::test]
async fn an_unsampled_trace_stays_so_and_a_malformed_one_starts_afresh() {
    let ((url, spans), mock) = (receiver().await, Mock::start(Kind::Stdio).await);
    let mut gateway = exporting(&mock, &url).start().await;
    let client = gateway.client(Wire::Modern).await;
    let (unsampled, _) = carried(
        &client,
        json!({"traceparent": format!("00-{TRACE}-{CALLER}-00")}),
    )
    .await;
    let (fresh, _) = carried(&client, json!({"traceparent": "00-é-\n-01"})).await;
    gateway.signal(Signal::TERM);
    gateway.exit().await;

    assert!(
        unsampled
            .as_str()
            .is_some_and(|parent| parent.contains(TRACE) && parent.ends_with("-00"))
    );
    let fresh = &fresh.as_str().unwrap()[3..35];
    assert_eq!(
        column(&spans.lock().clone().into(), "traceId"),
        [fresh, fresh]
    );
}

#[tokio::test]
async fn with_traces_off_the_callers_context_passes_untouched() {
    let ((url, _), mock) = (receiver().await, Mock::start(Kind::Stdio).await);
    for (name, value) in [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", ""),
        ("OTEL_SDK_DISABLED", "true"),
        ("OTEL_TRACES_EXPORTER", "none"),
    ] {
        let gateway = exporting(&mock, &url).env(name, value).start().await;
        let parent = format!("00-{TRACE}-{CALLER}-01");
        let client = gateway.client(Wire::Modern).await;
        assert_eq!(
            carried(&client, json!({"traceparent": parent})).await.0,
            parent,
            "{name}"
        );
    }
}

#[tokio::test]
async fn trouble_with_the_collector_is_logged_and_fails_no_call() {
    let ((url, _), mock) = (receiver().await, Mock::start(Kind::Stdio).await);
    for (name, value, warning) in [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", "traces are off"),
        (
            "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
            &format!("{url}/elsewhere"),
            "spans did not reach",
        ),
    ] {
        let launch = exporting(&mock, &url).env(name, value);
        let gateway = launch.env("OTEL_BSP_SCHEDULE_DELAY", "50").start().await;
        gateway
            .client(Wire::Modern)
            .await
            .text("a__echo", json!({}))
            .await;
        gateway.logged(warning).await;
    }
}
