//! Who may call what: authentication, policy and upstream credentials.

mod credentials;
mod forwarding;
mod hidden;
mod issuer;
mod listener;
mod lock;
mod login;
mod overrides;
mod ownership;
mod provider;
mod rates;
mod rules;
mod secrets;
mod tokens;

use std::{fs, path::Path};

use axum::Router;
use reqwest::RequestBuilder;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::{net::TcpListener, process::Command};
use tokio_util::task::AbortOnDropHandle;

use crate::support::{Client, Gateway, Reply, Wire, http};

const ANN: &str = "key-of-ann-0123456789";
const BOB: &str = "key-of-bob-0123456789";
/// The transports that carry credentials.
const WIRES: [Wire; 3] = [Wire::LEGACY, Wire::Modern, Wire::Sse];

/// A value of `gateway.auth`.
fn keys() -> Value {
    json!({"apiKeys": {"ann": ANN, "bob": BOB}})
}

async fn signed_in(gateway: &Gateway, wire: Wire, token: &str) -> Client {
    gateway.dial(wire).bearer(token).connect().await
}

/// An `initialize` with no credentials yet.
fn handshake(gateway: &Gateway, path: &str) -> RequestBuilder {
    let client = json!({"name": "tester", "version": "1"});
    let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
    let message = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params});
    http().post(format!("{}{path}", gateway.url)).json(&message)
}

async fn present(gateway: &Gateway, token: &str) -> Reply {
    Reply::to(handshake(gateway, "/mcp").bearer_auth(token)).await
}

/// Changes the configuration and asks for a reload, without waiting for it.
fn reconfigure(gateway: &Gateway, change: impl FnOnce(&mut Value)) {
    let mut config = serde_json::from_slice(&fs::read(&gateway.config).unwrap()).unwrap();
    change(&mut config);
    let draft = gateway.config.with_extension("draft");
    fs::write(&draft, config.to_string()).unwrap();
    fs::rename(draft, &gateway.config).unwrap();
    gateway.signal(Signal::HUP);
}

/// A command on this configuration, whose directory is also its home.
fn trunkline(config: &Path, arguments: &[&str]) -> Command {
    let home = config.parent().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_trunkline"));
    command.env_clear().env("HOME", home).current_dir(home);
    command
        .args(arguments)
        .arg("--config")
        .arg(config)
        .kill_on_drop(true);
    command
}

/// Whether a command succeeded, and all that it printed.
async fn run(config: &Path, arguments: &[&str]) -> (bool, String) {
    let output = crate::support::within("a command", trunkline(config, arguments).output())
        .await
        .unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.success(), printed)
}

/// Serves the router that is made for a free port's URL.
async fn serve(router: impl FnOnce(&str) -> Router) -> (String, AbortOnDropHandle<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let server = axum::serve(listener, router(&url));
    (
        url,
        AbortOnDropHandle::new(tokio::spawn(async { server.await.unwrap() })),
    )
}

fn sorted(mut names: Vec<String>) -> Vec<String> {
    names.sort();
    names
}
