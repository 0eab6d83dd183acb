//! Long runs, on request: `cargo test --test gateway soak -- --ignored --nocapture`.

use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;

use crate::support::*;

#[tokio::test]
#[ignore = "takes SOAK_SECONDS, by default ten minutes"]
async fn abandoned_sessions_leave_memory_flat() {
    let length = Duration::from_secs(setting("SOAK_SECONDS", 600));
    let remote = Mock::start(Kind::Http).await;
    let child = Mock::start(Kind::Stdio).await;
    remote.stop_journal();
    child.stop_journal();
    let sessions = json!({"idleTimeout": "5s", "sessionlessIdleTimeout": "5s"});
    let gateway = Gateway::start(merged(
        both(&remote, &child),
        json!({"gateway": {"sessions": sessions}}),
    ))
    .await;
    let start = Instant::now();
    let mut opened = 0;
    let mut samples = Vec::new();
    let mut pace = tokio::time::interval(Duration::from_millis(50));
    pace.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    println!("seconds  owners opened  resident KiB  descriptors  processes");
    for tenth in 1..=10 {
        while start.elapsed() < length * tenth / 10 {
            pace.tick().await;
            opened += 1;
            let wire = [Wire::LEGACY, Wire::Modern, Wire::Sse][opened % 3];
            let client = gateway
                .dial(wire)
                .name(&format!("client {opened}"))
                .connect()
                .await;
            client.watch(&[]).await;
            client.tool_names().await;
            let server = if opened % 10 == 0 { "b" } else { "a" };
            assert_eq!(client.data(&format!("{server}__count"), json!({})).await, 1);
        }
        let resident = gateway.resident_kib();
        let descriptors = gateway.descriptors();
        let seconds = start.elapsed().as_secs();
        let processes = gateway.metric("trunkline_processes").await;
        println!("{seconds:7}  {opened:13}  {resident:12}  {descriptors:11}  {processes:9}");
        samples.push(resident);
    }
    gateway.gauge_reaches("trunkline_sessions", 0).await;
    until("the upstream sessions to be deleted", || {
        remote.links().len() <= 2
    })
    .await;
    let early = samples[..3].iter().max().unwrap();
    assert!(samples[9] < early + early / 10, "memory grew: {samples:?}");
}

#[tokio::test]
#[ignore = "needs 10,000 descriptors in each of two processes"]
async fn ten_thousand_streams_are_held() {
    const STREAMS: usize = 10_000;
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(
        Resource::Nofile,
        Rlimit {
            current: maximum,
            maximum,
        },
    )
    .unwrap();
    let (mock, gateway) = single(Kind::Http).await;
    let before = gateway.resident_kib();
    let shared = http();
    let open = async |_| {
        let client = gateway
            .dial(Wire::LEGACY)
            .http(shared.clone())
            .connect()
            .await;
        client.result("prompts/list", json!({})).await;
        client.watch(&[]).await;
        client
    };
    let clients: Vec<_> = stream::iter(0..STREAMS)
        .map(open)
        .buffer_unordered(16)
        .collect()
        .await;
    gateway.gauge_reaches("trunkline_streams", STREAMS).await;
    let grown = gateway.resident_kib() - before;
    println!(
        "{STREAMS} streams took {grown} KiB, {:.1} KiB each",
        grown as f64 / STREAMS as f64
    );

    mock.set(json!({"tools": ["new"]}));
    mock.announce().await;
    for client in &clients {
        client.next("notifications/tools/list_changed").await;
    }
    assert_eq!(clients[0].count().await, 1);
}
