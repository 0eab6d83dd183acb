//! Mixed clients against every transport and isolation mode, while servers are killed, stalled and
//! flooded. `CHAOS_STEPS` (each client's calls) makes it long, and `CHAOS_SEED` varies it.

use std::{collections::BTreeSet, time::Duration};

use fastrand::Rng;
use futures_util::future::join_all;
use serde_json::{Map, Value, json};

use crate::support::*;

const CLIENTS: usize = 200;
const WIRES: [Wire; 5] = [
    Wire::Http("2025-03-26"),
    Wire::LEGACY,
    Wire::Modern,
    Wire::Modern,
    Wire::Sse,
];
const KINDS: [Kind; 5] = [
    Kind::Stdio,
    Kind::ModernStdio,
    Kind::Http,
    Kind::ModernHttp,
    Kind::Sse,
];

#[tokio::test]
async fn faults_stay_contained() {
    let seed = setting("CHAOS_SEED", 1);
    let steps = setting("CHAOS_STEPS", 5);
    let mut mocks = Vec::new();
    let mut servers = Map::new();
    for (kind, isolation) in pairs(&KINDS, &["session", "pooled", "shared"]) {
        let mock = Mock::with(kind, json!({"ttlMs": 600_000})).await;
        let settings = json!({"isolation": isolation, "maxProcesses": 16, "warm": 0, "requestTimeout": "2s", "queueTimeout": "10s"});
        servers.insert(format!("s{}", mocks.len()), mock.entry_with(settings));
        mocks.push(mock);
    }
    let sessions = json!({"sessionlessIdleTimeout": "2s", "parkTimeout": "5s"});
    let gateway =
        Gateway::start(json!({"mcpServers": servers, "gateway": {"sessions": sessions}})).await;
    let baseline = other_descriptors(&gateway).await;

    let mut rng = Rng::with_seed(seed);
    let runs =
        join_all((0..CLIENTS).map(|index| run(&gateway, index, mocks.len(), steps, rng.fork())));
    let succeeded: u64 = tokio::select! {
        counts = runs => counts.iter().sum(),
        () = kill_links(&mocks, rng) => unreachable!(),
    };
    let calls = CLIENTS as u64 * steps;
    println!("seed {seed}: {succeeded} of {calls} calls had a result");
    assert!(
        succeeded > calls / 3,
        "only {succeeded} of {calls} calls had a result"
    );

    for mock in &mocks {
        let mut tags = BTreeSet::new();
        for call in mock.calls("script") {
            let params = &call["params"];
            let round = (
                params["arguments"]["tag"].to_string(),
                params["requestState"].to_string(),
            );
            assert!(tags.insert(round), "run twice: {call}");
        }
    }
    for gauge in ["sessions", "calls_in_flight", "parked_calls", "streams"] {
        gateway
            .gauge_reaches(&format!("trunkline_{gauge}"), 0)
            .await;
    }
    // What may stay is the gateway's own: catalog links, the pool, the shared link.
    for (mock, kept) in mocks.iter().zip([0, 4, 1].iter().cycle()) {
        let what = format!(
            "all but {kept} and the catalog's links to {:?} to end",
            mock.kind
        );
        until(&what, || mock.links().len() <= kept + 2).await;
    }
    // Stopping the HTTP servers closes the connections that are kept for reuse.
    mocks.retain(|mock| mock.kind.is_stdio());
    eventually("descriptors to be closed", async || {
        (other_descriptors(&gateway).await <= baseline).then_some(())
    })
    .await;
}

/// Those open apart from each child's three pipes and its process handle.
async fn other_descriptors(gateway: &Gateway) -> usize {
    let children = gateway.metric("trunkline_processes").await as usize;
    gateway.descriptors().saturating_sub(4 * children)
}

async fn kill_links(mocks: &[Mock], mut rng: Rng) {
    loop {
        tokio::time::sleep(Duration::from_millis(150)).await;
        let mock = rng.choice(mocks).unwrap();
        if let Some(link) = rng.choice(mock.links()) {
            mock.kill(&link);
        }
    }
}

/// One client's life. Returns how many of its calls had a result.
async fn run(gateway: &Gateway, index: usize, servers: usize, steps: u64, mut rng: Rng) -> u64 {
    let name = format!("client-{index}-");
    let dial = gateway.dial(WIRES[index % WIRES.len()]).name(&name);
    let declared = json!({"sampling": {}, "elicitation": {}, "roots": {}});
    let client = dial.answering().capabilities(declared).connect().await;
    client.watch(&[]).await;
    let mut succeeded = 0;
    let mut cancelled = Vec::new();
    for step in 0..steps {
        let tag = format!("{name}{step}");
        let action = match rng.u8(..100) {
            0 => json!(["crash"]),
            1 => json!(["stall"]),
            2..5 => json!(["flood", {"times": 100, "bytes": 500, "text": tag}]),
            5..25 => json!(["ask", asking(form(&tag))]),
            25..45 => json!(["progress", {"steps": 3, "text": tag}]),
            45..55 => json!(["log", {"text": tag}]),
            _ => json!(["sleep", {"ms": rng.u8(..20)}]),
        };
        let params = json!({
            "name": format!("s{}__script", rng.usize(..servers)),
            "arguments": {"tag": tag, "steps": [action, ["echo", {"text": tag}]]},
            "_meta": {"progressToken": "token"},
        });
        if rng.u8(..20) == 0 {
            let sent = client.begin("tools/call", params);
            tokio::time::sleep(Duration::from_millis(rng.u64(..30))).await;
            client.cancel(&sent).await;
            cancelled.push(sent.id);
            continue;
        }
        let reply = client.request("tools/call", params).await;
        if reply["result"].is_object() {
            assert_eq!(data_of(&reply)[1], tag);
            assert_own(&name, &reply);
            succeeded += 1;
        } else {
            assert!(reply["error"]["message"].is_string(), "{reply}");
        }
    }
    if client.session().is_some() {
        client.delete().await;
    }
    for message in client.unread() {
        assert_own(&name, &message);
        let is_outcome = message["method"].is_null() && !message["id"].is_null();
        assert!(
            !is_outcome || cancelled.contains(&message["id"]),
            "a second outcome: {message}"
        );
    }
    succeeded
}

/// Every tag and every answer in `message` must be this client's.
fn assert_own(name: &str, message: &Value) {
    let text = message.to_string();
    assert_eq!(
        text.matches("client-").count(),
        text.matches(name).count(),
        "{name} got {text}"
    );
}
