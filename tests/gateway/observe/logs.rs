use std::{
    io::{self, BufRead, BufReader, Write},
    thread,
};

use serde_json::{Value, json};
use tokio::process::Command;

use super::json_lines;
use crate::support::*;

fn noisy() -> Value {
    let script = r"printf 'red \033[31m\rforged\n' >&2; exit 1";
    json!({"mcpServers": {"noisy": {"command": "sh", "args": ["-c", script]}}})
}

#[tokio::test]
async fn a_childs_stderr_appears_under_its_name_and_stays_text() {
    let gateway = Gateway::start(noisy()).await;
    gateway.logged(r"INFO noisy | red \u{1b}[31m\rforged").await;
    assert!(!gateway.log().contains(['\x1b', '\r']));
}

#[tokio::test]
async fn on_request_every_line_is_json() {
    let gateway = Launch::json(noisy())
        .env("TRUNKLINE_LOG_FORMAT", "json")
        .spawn();
    let line = eventually("the child's line", async || {
        let mut lines = json_lines(&gateway.log()).into_iter();
        lines.find(|line| line["target"] == "trunkline::child")
    })
    .await;
    assert_eq!(line["message"], "red \x1b[31m\rforged");
    assert_eq!(
        (&line["level"], &line["server"]),
        (&json!("INFO"), &json!("noisy"))
    );
    line["time"]
        .as_str()
        .unwrap()
        .parse::<jiff::Timestamp>()
        .unwrap();
}

#[tokio::test]
async fn calls_go_on_while_nobody_reads_stderr() {
    let mock = Mock::with(Kind::Stdio, json!({"noise": true})).await;
    let entry = mock.entry();
    let (reader, mut writer) = io::pipe().unwrap();
    let _gateway = Command::new(env!("CARGO_BIN_EXE_trunkline"))
        .args([
            "serve",
            "--listen",
            "0",
            "--admin",
            "0",
            "--log-level",
            "trace",
            "--",
        ])
        .args([&entry["command"], &entry["args"][0]].map(|word| word.as_str().unwrap()))
        .stderr(writer.try_clone().unwrap())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(reader).lines();
    let endpoint =
        lines.find_map(|line| Some(line.ok()?.split_once("MCP endpoint: ")?.1.to_owned()));
    // Keeps the pipe full until its reader is dropped.
    thread::spawn(move || writer.write_all(&vec![b'\n'; 16 << 20]));

    for _ in 0..3 {
        let client = Dial::new(
            endpoint.as_ref().unwrap().trim_end_matches("/mcp"),
            Wire::LEGACY,
        )
        .connect()
        .await;
        assert_eq!(client.text("echo", json!({"text": "heard"})).await, "heard");
    }
}
