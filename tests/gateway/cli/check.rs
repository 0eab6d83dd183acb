//! `check`, and how every command finds its configuration.

use serde_json::json;

use super::{Folder, PROGRAM, finish};
use crate::support::{Kind, Mock, column, until};

#[tokio::test]
async fn check_reports_each_server_and_fails_on_trouble() {
    let good = Mock::start(Kind::Stdio).await;
    let web = Mock::start(Kind::ModernHttp).await;
    let broken = Mock::with(Kind::Stdio, json!({"failStart": true})).await;
    let healthy = Folder::with(
        json!({"good": good.entry(), "web": web.entry(), "off": {"command": "x", "disabled": true}}),
    );
    let report = healthy.run(&["check"]).await;
    let rows = report
        .succeeded()
        .lines()
        .map(|line| Vec::from_iter(line.split_whitespace()));
    let rows: Vec<_> = rows.collect();
    assert_eq!(rows[1][..4], ["good", "up", "stdio", "2025-11-25"]);
    assert_eq!(
        (rows[2][1], rows[2][3], rows[3][1]),
        ("up", "2026-07-28", "disabled")
    );
    assert!(rows[1][4].parse::<usize>().unwrap() > 5);
    until("the children to end", || good.links().is_empty()).await;

    let troubled = Folder::with(json!({
        "good": good.entry(),
        "broken": broken.entry(),
        "absent": {"command": "no-such-program"},
        "unset": {"command": "${NEVER_SET}"},
        "leaky": {"command": "sh", "args": ["-c", "echo bad key $KEY >&2; exit 1"], "env": {"KEY": "hunter2"}},
    }));
    let report = troubled.run(&["check"]).await;
    report.failed_with("4 of 5 servers failed");
    for cause in [
        "the database is missing",
        "no-such-program",
        "NEVER_SET",
        "bad key ***",
    ] {
        assert!(report.stdout.contains(cause), "{cause}: {report:?}");
    }
    assert!(!format!("{report:?}").contains("hunter2"), "{report:?}");
    let findings = troubled.run(&["check", "--json"]).await.json();
    assert_eq!(
        column(&findings["servers"], "state"),
        ["up", "down", "down", "down", "down"]
    );
}

#[tokio::test]
async fn check_says_what_it_waits_for_and_offline_starts_nothing() {
    let slow = Mock::with(
        Kind::Stdio,
        json!({"hold": ["initialize", "server/discover"]}),
    )
    .await;
    let folder = Folder::with(json!({"slow": slow.entry()}));
    assert!(
        folder
            .run(&["check", "--offline"])
            .await
            .succeeded()
            .contains("valid")
    );
    assert!(slow.journal().is_empty());
    folder
        .run(&["check", "--timeout", "4s"])
        .await
        .failed_with("waiting for slow");
}

#[tokio::test]
async fn check_refuses_what_serve_would_and_warns_of_unknown_keys() {
    let config =
        json!({"a": {"command": "x", "colour": "red"}, "gateway": {"listen": "0.0.0.0:8390"}});
    let ran = Folder::with(config).run(&["check", "--offline"]).await;
    ran.failed_with("0.0.0.0:8390 can be reached from other machines");
    ran.failed_with("warning: passed over the unknown key `colour`");

    let config = json!({"gateway": {"secret": "shared", "cluster": {"store": "valkey:6379"}}});
    let ran = Folder::with(config).run(&["check", "--offline"]).await;
    ran.failed_with("not a Valkey or Redis address");
}

#[tokio::test]
async fn flags_come_before_variables_and_variables_before_default_files() {
    let folder = Folder::with(json!({"last": {"command": "x"}}));
    let servers = async |arguments: &[&str], variable: &str| {
        let mut command = folder.command(&[&["check", "--offline", "--json"], arguments].concat());
        let ran = finish(command.env("TRUNKLINE_CONFIG", variable), "").await;
        column(&ran.json()["servers"], "name")
    };
    assert_eq!(servers(&[], "").await, ["last"]);
    for name in ["trunkline", "a", "b"] {
        folder.write(&format!("{name}.yaml"), format!("{name}: {{command: x}}"));
    }
    assert_eq!(servers(&[], "").await, ["trunkline"]);
    assert_eq!(servers(&[], "b.yaml:a.yaml").await, ["b", "a"]);
    assert_eq!(servers(&["-c", "a.yaml"], "b.yaml").await, ["a"]);
}

#[tokio::test]
async fn with_no_file_the_clients_files_are_offered() {
    let folder = Folder::new();
    folder.write(".vscode/mcp.json", "{}");
    folder.write("home/.codex/config.toml", "");
    let refusal = folder.run(&["serve"]).await;
    for advice in [
        "--config .vscode/mcp.json",
        "home/.codex/config.toml",
        "--demo",
    ] {
        refusal.failed_with(advice);
    }
}

#[tokio::test]
async fn a_gateway_is_never_its_own_server() {
    let mock = Mock::start(Kind::Stdio).await;
    let folder = Folder::with(json!({
        "direct": {"command": PROGRAM, "args": ["serve", "--stdio", "--config=./.mcp.json"]},
        "implied": {"command": "trunkline serve --stdio"},
        "address": {"url": "http://localhost:1/mcp"},
        "wrapped": {"command": "sh", "args": ["-c", "exec \"$0\" serve --stdio", PROGRAM]},
        "other": {"command": PROGRAM, "args": ["serve", "--stdio", "--config", "other.json"]},
        "gateway": {"listen": "127.0.0.1:1"},
    }));
    folder.write("other.json", json!({"inner": mock.entry()}).to_string());
    let report = folder.run(&["check", "--json"]).await;
    let findings = &report.json()["servers"];
    assert_eq!(column(findings, "name"), ["wrapped", "other"]);
    assert_eq!(column(findings, "state"), ["down", "up"]);
    assert!(findings[0].to_string().contains("would loop"), "{findings}");
    assert_eq!(
        report
            .stderr
            .lines()
            .filter(|line| line.contains("left out"))
            .count(),
        3,
        "{report:?}"
    );
}
