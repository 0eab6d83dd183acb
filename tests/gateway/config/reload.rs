//! A running gateway follows its files.

use std::{cell::Cell, fs, os::unix::fs::symlink};

use futures_util::future::join_all;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::Folder;
use crate::support::{Client, Gateway, Kind, Launch, Mock, Wire, each, eventually, text_of, until};

fn rewrite(gateway: &Gateway, config: Value) {
    let draft = gateway.directory().join("draft");
    fs::write(&draft, config.to_string()).unwrap();
    fs::rename(draft, &gateway.config).unwrap();
}

async fn until_listed(client: &Client, tool: &str, listed: bool) {
    eventually(&format!("{tool} to be listed: {listed}"), async || {
        (client.tool_names().await.contains(&tool.into()) == listed).then_some(())
    })
    .await;
}

#[tokio::test]
async fn unchanged_servers_keep_their_state_and_removed_ones_drain() {
    each(Wire::ERAS, async |wire| {
        let kept = Mock::start(Kind::Stdio).await;
        let removed = Mock::start(Kind::Stdio).await;
        let added = Mock::start(Kind::Http).await;
        let gateway =
            Gateway::start(json!({"kept": kept.entry(), "removed": removed.entry()})).await;
        let client = gateway.client(wire).await;
        let _stream = client.watch(&[]).await;
        assert_eq!(client.text("kept__count", json!({})).await, "1");
        let running = client.begin_call("removed__wait", json!({"gate": "go"}));
        removed.sees(1, "tools/call").await;

        rewrite(
            &gateway,
            json!({"added": added.entry(), "kept": kept.entry()}),
        );
        client.next("notifications/tools/list_changed").await;
        until_listed(&client, "added__echo", true).await;
        until_listed(&client, "removed__echo", false).await;
        assert_eq!(client.text("kept__count", json!({})).await, "2");
        removed.open("go");
        assert_eq!(text_of(&client.outcome(&running).await), "done");
        until("the removed server to end", || removed.links().is_empty()).await;
    })
    .await;
}

#[tokio::test]
async fn a_new_filter_applies_at_once_and_keeps_the_servers_state() {
    let mock = Mock::start(Kind::Stdio).await;
    let gateway = Gateway::start(json!({"a": mock.entry()})).await;
    let client = gateway.client(Wire::LEGACY).await;
    assert_eq!(client.text("a__count", json!({})).await, "1");
    rewrite(
        &gateway,
        json!({"a": mock.entry_with(json!({"disabledTools": ["echo"]}))}),
    );
    until_listed(&client, "a__echo", false).await;
    assert!(client.call("a__echo", json!({})).await["error"].is_object());
    assert_eq!(client.text("a__count", json!({})).await, "2");
}

#[tokio::test]
async fn a_broken_file_leaves_the_running_configuration() {
    let mock = Mock::start(Kind::Stdio).await;
    let gateway = Gateway::start(json!({"a": mock.entry()})).await;
    let client = gateway.client(Wire::LEGACY).await;
    let reload_error = async || {
        let status: Value = serde_json::from_str(&gateway.admin("/status").await.body).unwrap();
        status["reloadError"].as_str().map(String::from)
    };

    rewrite(
        &gateway,
        json!({"a": mock.entry_with(json!({"isolaton": "shared"}))}),
    );
    gateway.logged("did you mean `isolation`").await;
    assert!(
        eventually("the status", async || reload_error().await)
            .await
            .contains("isolaton")
    );
    assert!(
        gateway
            .admin("/metrics")
            .await
            .body
            .contains("trunkline_last_reload_failed 1")
    );
    assert_eq!(client.text("a__count", json!({})).await, "1");

    fs::remove_file(&gateway.config).unwrap();
    gateway.logged("can't read").await;
    rewrite(
        &gateway,
        json!({"a": mock.entry(), "gateway": {"limits": {"sessions": 5}}}),
    );
    gateway
        .logged("gateway.limits takes effect only after a restart")
        .await;
    assert_eq!(reload_error().await, None);
    assert_eq!(client.text("a__count", json!({})).await, "2");
}

#[tokio::test]
async fn each_swap_of_a_mounted_volume_is_noticed() {
    let mock = Mock::start(Kind::Stdio).await;
    let volume = Folder::new();
    let publish = |version: &str, server: &str, key: &str| {
        let entry = mock.entry_with(json!({"env": {"KEY": "${file:key}"}, "onReset": "continue"}));
        volume.write(
            &format!("{version}/servers.json"),
            json!({server: entry}).to_string(),
        );
        volume.write(&format!("{version}/key"), key);
        symlink(version, volume.path("..next")).unwrap();
        fs::rename(volume.path("..next"), volume.path("..data")).unwrap();
    };
    publish("..1", "first", "old");
    for name in ["servers.json", "key"] {
        symlink(format!("..data/{name}"), volume.path(name)).unwrap();
    }
    let launch = Launch::yaml("gateway:")
        .arg("--config")
        .arg(volume.path("servers.json"));
    let gateway = launch.start().await;
    let client = gateway.client(Wire::LEGACY).await;

    publish("..2", "second", "old");
    fs::remove_dir_all(volume.path("..1")).unwrap();
    until_listed(&client, "second__echo", true).await;
    publish("..3", "second", "new");
    eventually("the new key", async || {
        let seen = client.data("second__inspect", json!({})).await;
        (seen["env"]["KEY"] == "new").then_some(())
    })
    .await;
}

#[tokio::test]
async fn reloads_under_load_drop_no_call() {
    let steady = Mock::start(Kind::Stdio).await;
    let changing = Mock::start(Kind::Stdio).await;
    let web = Mock::start(Kind::ModernHttp).await;
    let config = |round: usize| {
        json!({"mcpServers": {
            "steady": steady.entry(),
            "changing": changing.entry_with(json!({"onReset": "continue", "env": {"ROUND": round}})),
            "web": web.entry_with(json!({"headers": {"X-Round": round}})),
            format!("round{round}"): web.entry(),
        }})
    };
    let gateway = Gateway::start(config(0)).await;
    let done = Cell::new(false);
    let callers = join_all(
        [Wire::ERAS, Wire::ERAS]
            .concat()
            .into_iter()
            .enumerate()
            .map(async |(index, wire)| {
                let client = gateway
                    .dial(wire)
                    .name(&format!("caller{index}"))
                    .connect()
                    .await;
                let mut calls = 0;
                while !done.get() {
                    calls += 1;
                    assert_eq!(
                        client.text("steady__count", json!({})).await,
                        calls.to_string()
                    );
                    for tool in ["changing__sleep", "web__sleep"] {
                        assert_eq!(client.text(tool, json!({"ms": 10})).await, "done");
                    }
                }
                calls
            }),
    );
    let reloads = async {
        let watcher = gateway.client(Wire::LEGACY).await;
        for round in 1..=6 {
            let before = changing.calls("sleep").len();
            until("more calls", || changing.calls("sleep").len() >= before + 8).await;
            rewrite(&gateway, config(round));
            gateway.signal(Signal::HUP);
            until_listed(&watcher, &format!("round{round}__echo"), true).await;
        }
        done.set(true);
    };
    let (calls, ()) = tokio::join!(callers, reloads);
    let calls: usize = calls.into_iter().sum();
    assert_eq!(
        (changing.calls("sleep").len(), web.calls("sleep").len()),
        (calls, calls)
    );
}
