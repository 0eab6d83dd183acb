//! Variables, and which values count as secrets.

use serde_json::json;
use trunkline::config::Config;

use super::{Folder, entry, parse};
use crate::support::{Kind, Launch, Mock, Wire};

#[test]
fn each_spelling_of_a_variable_expands() {
    // Cargo sets CARGO_PKG_NAME for its tests.
    for (written, expected) in [
        ("${CARGO_PKG_NAME}", "trunkline"),
        (
            "a${env:CARGO_PKG_NAME}b${CARGO_PKG_NAME:-x}",
            "atrunklinebtrunkline",
        ),
        ("${NEVER_SET:-http://a:1/{x}}", "http://a:1/{x}"),
        ("${NEVER_SET:-${CARGO_PKG_NAME}}", "trunkline"),
        ("${NEVER_SET:-}", ""),
        ("${OWN}", "own"),
        ("$${CARGO_PKG_NAME}", "${CARGO_PKG_NAME}"),
        (
            "pa$$word $CARGO_PKG_NAME ${1} ${x%y} ${ $",
            "pa$$word $CARGO_PKG_NAME ${1} ${x%y} ${ $",
        ),
    ] {
        let server =
            entry(&json!({"command": "x", "args": [written], "env": {"OWN": "own"}}).to_string());
        assert_eq!(server.args, [expected], "{written}");
    }
    assert_eq!(
        entry("{command: x, poolSize: '${NEVER_SET:-7}'}").pool_size,
        7
    );
}

#[test]
fn a_client_without_variables_leaves_them_to_its_childs_shell() {
    let text = "[mcp_servers.a]\ncommand = 'sh'\nargs = ['-c', 'echo ${item}']";
    let config = Folder::new().load("config.toml", text).unwrap();
    assert_eq!(config.mcp_servers["a"].args, ["-c", "echo ${item}"]);
}

#[test]
fn an_env_file_is_read_literally() {
    let folder = Folder::new();
    folder.write(
        ".env",
        "A=pa$word # note\r\nB = two words\nC=\"x\\n\\\"y\\\" # z\"\nD='one\ntwo'\nE=\nF=file\n",
    );
    let text = "mcpServers: {a: {command: x, envFile: .env, env: {F: own}}}";
    let expected = r#"{command: x, env: {A: pa$word, B: two words, C: "x\n\"y\" # z", D: "one\ntwo", E: "", F: own}}"#;
    assert_eq!(
        folder.load("a.yaml", text).unwrap().mcp_servers["a"].env,
        entry(expected).env
    );
}

#[test]
fn an_env_file_keeps_windows_paths() {
    let folder = Folder::new();
    folder.write(".env", "A=\"C:\\new\\dir\"\nB=\"C:\\dir\\\"\nC=\"c\"\n");
    let loaded = folder.load("a.yaml", "mcpServers: {a: {command: x, envFile: .env}}");
    let expected = entry(r"{command: x, env: {A: 'C:\new\dir', B: 'C:\dir\', C: c}}");
    assert_eq!(loaded.unwrap().mcp_servers["a"].env, expected.env);
}

#[test]
fn a_spring_file_follows_its_active_profiles() {
    let command = "spring.ai.mcp.client.stdio.connections.a.command";
    for (active, expected) in [
        ("'${NEVER_SET:dev}'", "dev"),
        ("[other, dev]", "dev"),
        ("dev,beside", "beside"),
        ("other", "base"),
    ] {
        let folder = Folder::new();
        folder.write("application-beside.properties", format!("{command}=beside"));
        let text = format!(
            "spring.application.name: @project.name@\ngateway.colour: red\nspring.profiles.active: {active}\n{command}: base\n\
             ---\nspring.config.activate.on-profile: [dev, test]\n{command}: dev\n"
        );
        let loaded = folder.load("application.yml", text).unwrap();
        assert_eq!(
            loaded.mcp_servers["a"].command.as_deref(),
            Some(expected),
            "{active}"
        );
    }
}

#[test]
fn a_server_that_cant_start_fails_alone_and_says_why() {
    for (settings, cause) in [
        (
            "command: x, env: {KEY: '${NEVER_SET}'}",
            "NEVER_SET is not set",
        ),
        (
            "url: 'http://a', headers: {Authorization: 'Bearer ${env:NEVER_SET}'}",
            "NEVER_SET",
        ),
        (
            "url: 'http://a', headers: {Authorization: 'Bearer ${NEVER_SET:-}'}",
            "is empty",
        ),
        (
            "url: 'http://a', bearer_token_env_var: NEVER_SET",
            "NEVER_SET",
        ),
        (
            "command: x, args: ['${input:api-key}']",
            "TRUNKLINE_INPUT_API_KEY",
        ),
        ("command: x, args: ['${command:pick}']", "inside the editor"),
        ("command: x, args: ['${file:absent.txt}']", "absent.txt"),
        ("command: x, envFile: absent.env", "absent.env"),
        ("command: x, sandboxEnabled: true", "sandbox"),
        ("command: x, sandbox: {network: {}}", "sandbox"),
        ("url: 'ws://a', type: ws", "not supported"),
        ("url: 'http://a', type: grpc", "not supported"),
        ("url: '<your address>'", "http://"),
        (
            "url: 'http://a', headers: {'two words': x}",
            "header's name",
        ),
        ("url: 'http://a', command: x", "keep one"),
        ("type: sse, command: x", "needs `url`"),
        ("args: [x]", "neither"),
    ] {
        let servers = parse(&format!(
            "mcpServers:\n  good: {{command: x}}\n  bad: {{{settings}}}"
        ))
        .mcp_servers;
        let reason = servers["bad"].unusable.clone().unwrap_or_default();
        assert!(
            reason.contains(cause) && reason.contains("<config>:3"),
            "{settings}: {reason}"
        );
        assert_eq!(servers["good"].unusable, None);
    }
}

#[test]
fn bytes_that_arent_text_matter_only_in_a_value_that_is_used() {
    let text = b"# caf\xe9\nmcpServers:\n  a: {command: x}\n  b: {command: caf\xe9}\n";
    let servers = Folder::new().load("a.yaml", text).unwrap().mcp_servers;
    assert_eq!(servers["a"].unusable, None);
    assert!(servers["b"].unusable.as_ref().unwrap().contains("UTF-8"));
}

#[tokio::test]
async fn an_unset_variable_keeps_only_its_own_server_from_starting() {
    let good = Mock::start(Kind::Stdio).await;
    let bad = Mock::start(Kind::Stdio).await;
    let config = json!({"mcpServers": {
        "good": good.entry_with(json!({"env": {"KEY": "${input:my-key}"}})),
        "bad": bad.entry_with(json!({"env": {"KEY": "${NEVER_SET}"}})),
    }});
    let gateway = Launch::json(config)
        .env("TRUNKLINE_INPUT_MY_KEY", "k")
        .start()
        .await;
    let client = gateway.client(Wire::LEGACY).await;
    assert_eq!(
        client.data("good__inspect", json!({})).await["env"]["KEY"],
        "k"
    );
    gateway.logged("NEVER_SET is not set").await;
    assert!(bad.journal().is_empty());
}

#[test]
fn credentials_are_secrets_and_plain_settings_are_not() {
    let folder = Folder::new();
    folder.write("key", "from-a-file\n");
    let config: Config = folder.load("a.yaml", r#"
mcpServers:
  local:
    command: npx
    args: [-y, "@scope/server-filesystem", --api-key, flagged, --token=joined, --port, "8080",
           --header, "Authorization: Bearer in-argument", "postgres://app:p%40ss@db/main", "${file:key}"]
    env: {LOG_LEVEL: warning, DB_PASSWORD: hunter2, AUTH_ENABLED: "true", MODEL: gpt-4o-2024-08-06,
          ODD: a1b2c3d4e5f6g7h8i9, DB: "Server=db;Password=in-pairs", TOKEN_FILE: /run/token}
  remote:
    url: https://example.com/s/Zm9vYmFy12345abcdef/mcp?apiKey=in-query&format=json
    headers: {Authorization: Bearer in-header, X-Tenant: acme, Accept: application/json}
    oauth: {clientId: public, clientSecret: of-client}
gateway:
  secret: the-seal-of-every-replica-0123456789
  auth: {apiKeys: {ci: api-key-of-ci}}
  cluster: {store: "redis://:of-store@valkey:6379"}
"#).unwrap();
    let mut secrets = config.secrets();
    secrets.sort();
    assert_eq!(
        secrets,
        [
            "Bearer in-argument",
            "Bearer in-header",
            "Zm9vYmFy12345abcdef",
            "a1b2c3d4e5f6g7h8i9",
            "api-key-of-ci",
            "flagged",
            "from-a-file",
            "hunter2",
            "in-argument",
            "in-header",
            "in-pairs",
            "in-query",
            "joined",
            "of-client",
            "of-store",
            "p%40ss",
            "p@ss",
            "the-seal-of-every-replica-0123456789",
        ]
    );
}
