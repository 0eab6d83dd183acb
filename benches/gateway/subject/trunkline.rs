//! Trunkline with its default settings, and only what a row needs beside them.

use serde_json::{Map, json};
use tokio::process::Command;

use super::{Launch, free_port};
use crate::{
    Result,
    issuer::{AUDIENCE, Issuer},
    setup::{Auth, Back, Front, Setup},
    stage::Stage,
    work::Work,
};

const API_KEY: &str = "bench-0123456789abcdef0123456789abcdef";

pub async fn configure(
    command: &mut Command,
    stage: &Stage<'_>,
    setup: &Setup,
    port: u16,
) -> Result<Launch> {
    let mut servers = Map::new();
    for index in 0..setup.servers {
        let mut server = match setup.back {
            back if back.is_stdio() => {
                json!({"command": "taskset", "args": stage.taskset_arguments(setup)?})
            }
            Back::Sse => json!({"type": "sse", "url": stage.url(setup, index)}),
            Back::Rest => json!({"url": stage.url(setup, index), "operations": {
                "echo": {"path": "/echo", "parameters": {"text": {}}},
                "read_text": {"path": "/text", "parameters": {"size": {"type": "integer"}}},
            }}),
            _ => json!({"url": stage.url(setup, index)}),
        };
        if setup.shared {
            server["isolation"] = json!("shared");
        }
        servers.insert(format!("s{index}"), server);
    }

    let mut launch = Launch {
        prefix: "s0__",
        ..Launch::default()
    };
    let mut gateway = json!({});
    match setup.auth {
        Auth::None => {}
        Auth::ApiKey => {
            gateway["auth"] = json!({"apiKeys": {"bench": API_KEY}});
            launch.token = Some(API_KEY.into());
        }
        Auth::Jwt => {
            let issuer = launch.issuer.insert(Issuer::start().await?);
            gateway["auth"] = json!({"jwt": {"issuer": issuer.url, "audience": AUDIENCE}});
            launch.token = Some(issuer.token.clone());
        }
    }
    launch.path = if setup.front == Front::Sse {
        "/sse"
    } else {
        "/mcp"
    }
    .into();
    if setup.work == Work::Search {
        gateway["profiles"] = json!({"search": {"search": true}});
        launch.path.insert_str(0, "/profiles/search");
    }

    let config = json!({"mcpServers": servers, "gateway": gateway});
    let file = stage.write(&format!("trunkline-{port}.json"), &config.to_string())?;
    let admin = *launch.admin.insert(free_port()?);
    command.args(["serve", "--config"]).arg(file);
    if setup.front == Front::Stdio {
        command.arg("--stdio");
    } else {
        command.arg(format!("--listen=127.0.0.1:{port}"));
        command.arg(format!("--admin=127.0.0.1:{admin}"));
    }
    if setup.tls {
        command.env("SSL_CERT_FILE", &stage.certificate);
    }
    Ok(launch)
}
