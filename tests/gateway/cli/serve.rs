//! `serve` and `health`.

use rmcp::{ServiceExt, model::CallToolRequestParams};
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::{Folder, finish};
use crate::support::{Gateway, Kind, Launch, Mock, Wire, each, text_of, within};

#[tokio::test]
async fn the_banner_has_a_snippet_and_each_servers_state() {
    let launch = Launch::yaml("absent: {command: no-such-program}").arg("--demo");
    let gateway = launch.start().await;
    gateway
        .logged(&format!(
            "claude mcp add --transport http trunkline {}/mcp",
            gateway.url
        ))
        .await;
    for state in ["notes: up (stdio", "toolbox: up", "absent: down"] {
        gateway.logged(state).await;
    }
    let mine = gateway.client(Wire::LEGACY).await;
    let yours = gateway.client(Wire::LEGACY).await;
    mine.text("notes__add", json!({"text": "milk"})).await;
    assert_eq!(mine.text("notes__list", json!({})).await, "- milk");
    assert_eq!(
        yours.text("notes__list", json!({})).await,
        "There are no notes yet."
    );
}

#[tokio::test]
async fn a_signal_lets_calls_finish_and_ends_the_children() {
    each([Signal::TERM, Signal::INT], async |signal| {
        let mock = Mock::start(Kind::Stdio).await;
        let mut gateway = Gateway::start(json!({"a": mock.entry()})).await;
        let client = gateway.client(Wire::LEGACY).await;
        let running = client.begin_call("a__wait", json!({"gate": "go"}));
        mock.sees(1, "tools/call").await;
        gateway.signal(signal);
        gateway.logged("stopping").await;
        mock.open("go");
        assert_eq!(text_of(&client.outcome(&running).await), "done");
        assert_eq!(gateway.exit().await.code(), Some(0));
        assert_eq!(mock.links(), [""; 0]);
    })
    .await;
}

#[tokio::test]
async fn one_command_is_fronted_on_stdio_with_no_file_and_no_port() {
    let mock = Mock::start(Kind::Stdio).await;
    let entry = mock.entry();
    let words = [&entry["command"], &entry["args"][0]].map(|word| word.as_str().unwrap());
    let folder = Folder::new();
    let mut command = folder.command(&[
        "serve", "--stdio", "-e", "A=1", "-e", "B", "--", words[0], words[1],
    ]);
    let mut child = command.env("B", "2").env("C", "3").spawn().unwrap();
    let pipes = (child.stdout.take().unwrap(), child.stdin.take().unwrap());
    let client = within("the handshake", ().serve(pipes)).await.unwrap();
    let call = client.call_tool(CallToolRequestParams::new("inspect"));
    let reply = json!({"result": within("the call", call).await.unwrap()});
    let seen: Value = serde_json::from_str(text_of(&reply)).unwrap();
    assert_eq!(
        ["A", "B", "C"].map(|name| seen["env"][name].as_str()),
        [Some("1"), Some("2"), None]
    );

    client.cancel().await.unwrap();
    let output = within("the exit", child.wait_with_output()).await.unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(
        !String::from_utf8_lossy(&output.stderr).contains("http://"),
        "{output:?}"
    );
}

#[tokio::test]
async fn a_taken_port_is_named_with_its_remedy() {
    let taken = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let folder = Folder::new();
    for (busy, free) in [
        ("TRUNKLINE_LISTEN", "--admin"),
        ("TRUNKLINE_ADMIN", "--listen"),
    ] {
        let mut command = folder.command(&["serve", "--demo", free, "0"]);
        finish(command.env(busy, &address), "")
            .await
            .failed_with(&address);
    }
}

#[tokio::test]
async fn with_json_logs_every_line_is_json() {
    let launch = Launch::yaml("gateway:")
        .arg("--demo")
        .env("TRUNKLINE_LOG_FORMAT", "json");
    let mut gateway = launch.spawn();
    gateway.logged("notes: up").await;
    gateway.signal(Signal::TERM);
    gateway.exit().await;
    for line in gateway.log().lines() {
        assert!(serde_json::from_str::<Value>(line).is_ok(), "{line}");
    }
}

#[tokio::test]
async fn health_tells_alive_from_ready_and_from_gone() {
    let config = json!({"needed": {"command": "no-such-program", "required": true}});
    let mut gateway = Launch::json(config).listening().await;
    let folder = Folder::new();
    let admin = gateway.admin_url.replace("http://127.0.0.1", "0.0.0.0");
    let port = admin.trim_start_matches("0.0.0.0:");
    for address in [&admin, port, &gateway.admin_url] {
        let run = folder.run(&["health", "--admin", address]).await;
        assert_eq!(run.succeeded(), "ok");
    }
    folder.write("a.json", json!({"gateway": {"admin": admin}}).to_string());
    folder
        .run(&["health", "--ready", "--config", "a.json"])
        .await
        .failed_with("503");
    gateway.signal(Signal::TERM);
    gateway.exit().await;
    folder
        .run(&["health", "--admin", &admin])
        .await
        .failed_with("is the gateway running");
}
