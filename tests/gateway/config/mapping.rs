//! What the clients' keys, and several files, come to in the native schema.

use std::time::Duration;

use trunkline::config::{Config, Format, Size};

use super::{Folder, entry, parse};

#[test]
fn other_spellings_equal_the_native_one() {
    for (theirs, ours) in [
        (
            "{command: x, timeout: 3600}",
            "{command: x, requestTimeout: 1h}",
        ),
        (
            "{command: x, timeout: 3601}",
            "{command: x, requestTimeout: 3601ms}",
        ),
        (
            "{command: x, timeout: 2m}",
            "{command: x, requestTimeout: PT2M}",
        ),
        (
            "{url: 'http://a', type: '', headers: {A: null}, helper: '${NEVER_SET}'}",
            "{url: 'http://a'}",
        ),
        ("{command: x, timeout: 0}", "{command: x}"),
        (
            "{command: x, startup_timeout_ms: 1500}",
            "{command: x, startupTimeout: 1.5}",
        ),
        (
            "{command: x, requestTimeout: 1d}",
            "{command: x, requestTimeout: 24h, maxRequestTime: 24h}",
        ),
        (
            "{command: x, enabled: false}",
            "{command: x, disabled: true}",
        ),
        (
            "{command: x, enabled: true, disabled: true}",
            "{command: x, disabled: true}",
        ),
        (
            "{command: x, tools: [a]}",
            "{command: x, tools: {allow: [a]}}",
        ),
        (
            "{command: x, enabled_tools: []}",
            "{command: x, tools: {allow: []}}",
        ),
        (
            "{command: x, disabledTools: [b], tools: {deny: a}}",
            "{command: x, tools: {deny: [a, b]}}",
        ),
        (
            "{command: x, sandboxEnabled: false, sandbox: {network: {}}}",
            "{command: x}",
        ),
        (
            "{command: x, icon: y, '//': note, args: null, url: ''}",
            "{command: x}",
        ),
        (
            r#"{command: "A=1 x -y 'two words'", args: [z]}"#,
            "{command: x, args: [-y, two words, z], env: {A: 1}}",
        ),
        (
            "{command: [x, y], type: local}",
            "{command: x, args: [y], type: stdio}",
        ),
        ("{command: x, args: -y z}", "{command: x, args: [-y, z]}"),
        (
            "{command: x, args: [1.10, 007, 0x1F, True, no]}",
            "{command: x, args: ['1.10', '007', '0x1F', 'True', 'no']}",
        ),
        (
            "{url: 'http://a', type: Streamable_HTTP}",
            "{url: 'http://a', type: http}",
        ),
        (
            "{url: 'http://a', auth: {CLIENT_ID: c}}",
            "{url: 'http://a', oauth: {clientId: c}}",
        ),
        (
            "{url: 'http://a', oauth: {enabled: false, clientId: c}}",
            "{url: 'http://a'}",
        ),
    ] {
        assert_eq!(entry(theirs), entry(ours), "{theirs}");
        assert_eq!(entry(theirs).unusable, None, "{theirs}");
    }
}

#[test]
fn sizes_and_times_take_units() {
    let gateway = parse("gateway: {limits: {messageBytes: 1.5 MiB, bufferedBytes: 2MB}, keepAlive: 0, drainTimeout: 1m 30s}").gateway;
    assert_eq!(gateway.limits.message_bytes, Size(1_572_864));
    assert_eq!(gateway.limits.buffered_bytes, Size(2_000_000));
    assert_eq!(gateway.keep_alive.0, Duration::ZERO);
    assert_eq!(gateway.drain_timeout.0, Duration::from_secs(90));
}

#[test]
fn relative_paths_start_at_the_project() {
    let folder = Folder::new();
    let program = folder.write("my tools/run", "").display().to_string();
    let text = r#"{"servers": {
        "a": {"command": "./my tools/run --fast"},
        "b": {"command": "${workspaceFolder}/my tools/run"},
        "c": {"command": "./run", "cwd": "my tools"},
        "d": {"openapi": "api.yaml"}
    }, "gateway": {"lockFile": "tools.lock"}}"#;
    let config = folder.load(".vscode/mcp.json", text).unwrap();
    let servers = &config.mcp_servers;
    for name in ["a", "b", "c"] {
        assert_eq!(servers[name].command.as_ref(), Some(&program), "{name}");
    }
    assert_eq!(servers["a"].args, ["--fast"]);
    assert_eq!(servers["a"].cwd.as_deref(), Some(folder.0.path()));
    assert_eq!(
        servers["d"].openapi.as_deref(),
        folder.path("api.yaml").to_str()
    );
    assert_eq!(config.gateway.lock_file, Some(folder.path("tools.lock")));
}

#[test]
fn later_files_are_merged_over_earlier_ones() {
    let folder = Folder::new();
    let client = folder.write("mcp.json", r#"{"mcpServers": {
        "files": {"command": "files", "env": {"KEY": "${NEVER_SET}", "A": "1"}, "disabledTools": ["rm"]},
        "docs": {"url": "http://old", "headers": {"Authorization": "old"}, "prefix": "d"},
        "boxed": {"command": "boxed", "sandboxEnabled": true}
    }}"#);
    let ours = folder.write(
        "ours.toml",
        r#"
        gateway.stateless = true
        [mcpServers]
        files = { isolation = "shared", env = { KEY = "k" }, tools.deny = ["mv"] }
        docs.url = "http://new"
        boxed.sandboxEnabled = false
    "#,
    );
    let whole = folder.write(
        "whole.yaml",
        "
        gateway: {stateless: true}
        mcpServers:
          files: {command: files, isolation: shared, env: {KEY: k, A: 1}, tools: {deny: [rm, mv]}}
          docs: {url: 'http://new', prefix: d}
          boxed: {command: boxed}
    ",
    );
    assert_eq!(
        Config::load([client, ours]).unwrap().mcp_servers,
        Config::load([&whole]).unwrap().mcp_servers
    );
}

#[test]
fn spring_properties_come_to_native_entries() {
    let spring = Config::parse(
        r"
spring.profiles.active=dev
spring.ai.mcp.client.requestTimeout=1500
spring.ai.mcp.client.stdio.connections.[my.files].command=files
spring.ai.mcp.client.stdio.connections.[my.files].args=-y, pkg
spring.ai.mcp.client.stdio.connections.[my.files].env.log.Level=1
spring.ai.mcp.client.streamable-http.connections.Web.url=http://mcp/mcp
spring.ai.mcp.client.sse.connections.Web.url=http://host/base
spring.ai.mcp.client.sse.connections.Web.sseEndpoint=/events?x=1
#---
spring.config.activate.on-profile=!dev
spring.ai.mcp.client.enabled=false
",
        Format::Properties,
    );
    let native = parse(
        "mcpServers:
      my.files: {command: files, args: [-y, pkg], env: {log.Level: 1}, requestTimeout: 1.5s}
      Web: {type: http, url: 'http://mcp/mcp', requestTimeout: 1.5s}
      Web-sse: {type: sse, url: 'http://host/base/events?x=1', requestTimeout: 1.5s}
    ",
    );
    assert_eq!(spring.unwrap(), native);
}

#[test]
fn claude_codes_own_file_adds_the_current_projects_servers() {
    let here = env!("CARGO_MANIFEST_DIR");
    let file = serde_json::json!({
        "numStartups": 3,
        "mcpServers": {"everywhere": {"command": "x"}, "off": {"command": "x"}},
        "projects": {
            here: {"mcpServers": {"here": {"command": "x"}}, "disabledMcpServers": ["off"]},
            "/elsewhere": {"mcpServers": {"there": {"command": "x"}}},
        },
    });
    let servers = parse(&file.to_string()).mcp_servers;
    let states: Vec<_> = servers
        .iter()
        .map(|(name, server)| (name.as_str(), server.disabled))
        .collect();
    assert_eq!(
        states,
        [("everywhere", false), ("off", true), ("here", false)]
    );
}
