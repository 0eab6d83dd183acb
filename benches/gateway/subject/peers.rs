//! The other gateways, with their defaults except that none logs each call.

use serde_json::json;
use tokio::process::Command;

use super::{Launch, free_port};
use crate::{
    Result,
    setup::{Front, Setup},
    stage::Stage,
};

pub fn mcp_proxy(command: &mut Command, stage: &Stage, setup: &Setup, port: u16) -> Result<Launch> {
    let arguments = stage.taskset_arguments(setup)?;
    let backend = |index| {
        let name = format!("s{index}");
        if setup.back.is_stdio() {
            json!({"name": name, "transport": "stdio", "command": "taskset", "args": arguments})
        } else {
            json!({"name": name, "transport": "http", "url": stage.url(setup, index)})
        }
    };
    let config = json!({
        "proxy": {"name": "bench", "listen": {"host": "127.0.0.1", "port": port}},
        "observability": {"log_level": "warn"},
        "backends": Vec::from_iter((0..setup.servers).map(backend)),
    });
    let file = stage.write("mcp-proxy.toml", &toml::to_string(&config)?)?;
    command.arg("--config").arg(file);
    Ok(Launch {
        path: "/".into(),
        prefix: "s0/",
        ..Launch::default()
    })
}

pub fn supergateway(
    command: &mut Command,
    stage: &Stage,
    setup: &Setup,
    port: u16,
) -> Result<Launch> {
    command.args(["--logLevel", "none"]);
    if setup.front == Front::Stdio {
        command.arg("--streamableHttp").arg(stage.url(setup, 0));
    } else {
        let arguments = stage.taskset_arguments(setup)?;
        let arguments = shlex::try_join(arguments.iter().map(String::as_str))?;
        command
            .arg("--stdio")
            .arg(format!("exec taskset {arguments}"));
        command.args(["--outputTransport", "streamableHttp", "--stateful"]);
        command.arg("--port").arg(port.to_string());
    }
    Ok(Launch {
        path: "/mcp".into(),
        ..Launch::default()
    })
}

pub fn agentgateway(
    command: &mut Command,
    stage: &Stage,
    setup: &Setup,
    port: u16,
) -> Result<Launch> {
    let arguments = stage.taskset_arguments(setup)?;
    let target = |index| {
        let name = format!("s{index}");
        if setup.back.is_stdio() {
            json!({"name": name, "stdio": {"cmd": "taskset", "args": arguments}})
        } else {
            json!({"name": name, "mcp": {"host": stage.url(setup, index)}})
        }
    };
    let backend = json!({"mcp": {"targets": Vec::from_iter((0..setup.servers).map(target))}});
    let address = || free_port().map(|port| format!("127.0.0.1:{port}"));
    let config = json!({
        "config": {"adminAddr": address()?, "statsAddr": address()?, "readinessAddr": address()?},
        "binds": [{"port": port, "listeners": [{"routes": [{"backends": [backend]}]}]}],
    });
    let file = stage.write("agentgateway.json", &config.to_string())?;
    command.arg("-f").arg(file).env("RUST_LOG", "warn");
    let prefix = if setup.servers > 1 { "s0_" } else { "" };
    Ok(Launch {
        path: "/mcp".into(),
        prefix,
        ..Launch::default()
    })
}
