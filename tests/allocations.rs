//! Bounds the allocations of a small call, so that a slide in speed shows without timing anything.
#![cfg(test)]

use std::thread;

use axum::{Json, response::IntoResponse, routing::post};
use serde_json::{Value, json};
use tokio::{runtime::Runtime, sync::oneshot};
use trunkline::{Config, Gateway, config::Format};

const CALLS: u64 = 200;
/// For the whole gateway, hyper included, with a legacy session on each side.
const MOST_FOR_A_CALL: u64 = 40;

fn runtime() -> Runtime {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap()
}

async fn upstream(Json(request): Json<Value>) -> impl IntoResponse {
    let result = match request["method"].as_str() {
        Some("initialize") => {
            json!({ "protocolVersion": "2025-11-25", "capabilities": { "tools": { "listChanged": true } } })
        }
        Some("tools/list") => {
            json!({ "tools": [{ "name": "echo", "inputSchema": { "type": "object" } }] })
        }
        _ => {
            json!({ "content": [{ "type": "text", "text": request["params"]["arguments"]["text"] }] })
        }
    };
    (
        [("mcp-session-id", "one")],
        Json(json!({ "jsonrpc": "2.0", "id": request["id"], "result": result })),
    )
}

/// Warms the gateway up, waits for `measuring`, and makes the calls that count.
async fn client(url: String, warmed: oneshot::Sender<()>, measuring: oneshot::Receiver<()>) {
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    let request = |method: &str, params: Value| {
        http.post(&url)
            .json(&json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }))
    };
    let opened = request("initialize", json!({ "protocolVersion": "2025-11-25" }))
        .send()
        .await
        .unwrap();
    let call = async || {
        let call = request(
            "tools/call",
            json!({ "name": "up__echo", "arguments": { "text": "hello" } }),
        );
        let reply = call
            .header("mcp-session-id", &opened.headers()["mcp-session-id"])
            .send()
            .await
            .unwrap();
        assert!(reply.text().await.unwrap().contains(r#""text":"hello""#));
    };
    call().await;
    warmed.send(()).unwrap();
    measuring.await.unwrap();
    for _ in 0..CALLS {
        call().await;
    }
}

/// Allocations are counted for one thread, so the gateway has this one to itself.
#[test]
fn a_small_call_allocates_little() {
    let others = runtime();
    let socket = others
        .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
        .unwrap();
    let config = json!({
        "mcpServers": { "up": { "url": format!("http://{}/", socket.local_addr().unwrap()), "protocol": "legacy" } },
        "gateway": { "listen": "127.0.0.1:0" },
    });
    others.spawn(axum::serve(socket, axum::Router::new().route("/", post(upstream))).into_future());

    let own = runtime();
    let (_gateway, url) = own.block_on(async {
        let gateway = Gateway::builder(Config::parse(&config.to_string(), Format::Json).unwrap())
            .build()
            .unwrap();
        let listener = gateway.bind().await.unwrap();
        let url = format!("{}/mcp", listener.url());
        tokio::spawn(listener.serve());
        (gateway, url)
    });
    let ((warmed, warm), (measure, measuring), (finished, done)) =
        (oneshot::channel(), oneshot::channel(), oneshot::channel());
    thread::spawn(move || {
        others.block_on(client(url, warmed, measuring));
        finished.send(())
    });
    own.block_on(warm).unwrap();
    let counted = allocation_counter::measure(|| {
        measure.send(()).unwrap();
        own.block_on(done).unwrap();
    });
    let for_a_call = counted.count_total / CALLS;
    println!(
        "{for_a_call} allocations, {} bytes for a call",
        counted.bytes_total / CALLS
    );
    assert!(
        (1..=MOST_FOR_A_CALL).contains(&for_a_call),
        "{for_a_call} allocations for a call"
    );
}
