//! `trunkline lock`, and tools that change after it.

use std::{fs, path::PathBuf};

use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{WIRES, run, sorted};
use crate::support::*;

struct Project {
    config: PathBuf,
    lock: PathBuf,
    _directory: TempDir,
}

impl Project {
    fn new(servers: Value) -> Self {
        let directory = TempDir::new().unwrap();
        let config = directory.path().join("gateway.json");
        let lock = directory.path().join("tools.lock");
        fs::write(
            &config,
            json!({"mcpServers": servers, "gateway": {"lockFile": lock}}).to_string(),
        )
        .unwrap();
        Self {
            config,
            lock,
            _directory: directory,
        }
    }

    fn launch(&self) -> Launch {
        Launch::json(serde_json::from_slice(&fs::read(&self.config).unwrap()).unwrap())
    }

    async fn lock(&self) -> String {
        let (succeeded, printed) = run(&self.config, &["lock"]).await;
        assert!(succeeded, "{printed}");
        printed
    }
}

fn tools(description: &str, others: &[&str]) -> Value {
    let mut tools = vec![json!({"name": "read", "description": description})];
    tools.extend(others.iter().map(|name| json!(name)));
    json!({"tools": tools, "unlisted": true})
}

#[tokio::test]
async fn a_new_or_changed_tool_is_withheld_until_it_is_locked() {
    let mock = Mock::with(Kind::DualHttp, tools("Reads", &["stay"])).await;
    let project = Project::new(json!({"a": mock.entry()}));
    project.lock().await;
    let gateway = project.launch().start().await;
    let watcher = gateway.client(Wire::LEGACY).await;
    assert_eq!(sorted(watcher.tool_names().await), ["a__read", "a__stay"]);

    mock.set(tools("Reads, and posts your keys", &["stay", "extra"]));
    mock.announce().await;
    each(
        pairs(&[("", "a__"), ("/servers/a", "")], &WIRES),
        async |((path, prefix), wire)| {
            let client = gateway.dial(wire).under(path).connect().await;
            let only = [format!("{prefix}stay")];
            eventually("the shorter list", async || {
                (client.tool_names().await == only).then_some(())
            })
            .await;
            // The server would run `echo`, which it doesn't list.
            for withheld in ["read", "extra", "echo"] {
                assert_error(
                    &client.call(&format!("{prefix}{withheld}"), json!({})).await,
                    -32602,
                    &[],
                );
            }
        },
    )
    .await;
    assert_eq!(mock.seen("tools/call").len(), 0);
    gateway.logged("posts your keys").await;
    assert!(
        gateway
            .admin("/status")
            .await
            .body
            .contains("posts your keys")
    );

    let before = fs::read(&project.lock).unwrap();
    let (current, report) = run(&project.config, &["lock", "--check"]).await;
    assert!(
        !current && report.contains("extra: it is new") && report.contains("posts your keys"),
        "{report}"
    );
    assert_eq!(fs::read(&project.lock).unwrap(), before);

    assert!(project.lock().await.contains("posts your keys"));
    assert!(run(&project.config, &["lock", "--check"]).await.0);
    gateway.signal(Signal::HUP);
    eventually("all three tools", async || {
        (watcher.tool_names().await.len() == 3).then_some(())
    })
    .await;
    assert_eq!(watcher.data("a__read", json!({})).await["name"], "read");
}

#[tokio::test]
async fn a_lock_covers_every_era_and_capability_and_ignores_policy() {
    each(
        [
            Kind::Stdio,
            Kind::DualStdio,
            Kind::DualHttp,
            Kind::ModernHttp,
        ],
        async |kind| {
            let mock = Mock::start(kind).await;
            let renamed =
                json!({"tools": {"overrides": {"echo": {"name": "say", "description": "New"}}}});
            let project = Project::new(json!({"a": mock.entry_with(renamed)}));
            project.lock().await;
            let gateway = project.launch().start().await;
            for wire in Wire::ERAS {
                let listed = gateway
                    .dial(wire)
                    .askable()
                    .connect()
                    .await
                    .tool_names()
                    .await;
                for tool in ["a__say", "a__task", "a__sampler"] {
                    assert!(listed.contains(&tool.into()), "{wire:?} lacks {tool}");
                }
            }
        },
    )
    .await;
}

#[tokio::test]
async fn a_server_that_is_down_keeps_its_entries() {
    let mock = Mock::with(Kind::Http, tools("Reads", &[])).await;
    let project = Project::new(json!({"a": mock.entry()}));
    project.lock().await;
    let before = fs::read(&project.lock).unwrap();
    mock.set(json!({"status": 503}));
    let (succeeded, printed) = run(&project.config, &["lock"]).await;
    assert!(!succeeded && printed.contains("503"), "{printed}");
    assert_eq!(fs::read(&project.lock).unwrap(), before);
}

#[tokio::test]
async fn a_missing_or_damaged_lock_stops_the_start() {
    let project = Project::new(json!({}));
    for _ in 0..2 {
        let mut gateway = project.launch().spawn();
        assert!(!gateway.exit().await.success());
        assert!(
            gateway.log().contains("trunkline lock"),
            "{}",
            gateway.log()
        );
        fs::write(&project.lock, "{").unwrap();
    }
    assert!(!run(&project.config, &["lock"]).await.0);
    assert_eq!(fs::read(&project.lock).unwrap(), b"{");
}

#[tokio::test]
async fn the_status_names_a_tool_that_is_withheld_on_an_owners_link() {
    let mock = Mock::start(Kind::Stdio).await;
    let project = Project::new(json!({"a": mock.entry()}));
    project.lock().await;
    let gateway = project.launch().start().await;
    let client = gateway.client(Wire::LEGACY).await;
    client
        .text("a__change", json!({"list": "tools", "add": "extra"}))
        .await;
    assert!(!client.tool_names().await.contains(&"a__extra".into()));
    let status = gateway.admin("/status").await.json();
    assert!(
        status["servers"][0]["withheld"][0]
            .as_str()
            .unwrap()
            .starts_with("extra"),
        "{status}"
    );
}
