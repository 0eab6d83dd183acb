//! A mistake is refused with its file, line and text, and with no secret.

use proptest::{prelude::*, test_runner::RngSeed};
use trunkline::config::{Config, Error, Format};

use super::{Folder, samples::SAMPLES};

fn refusal(name: &str, text: &str) -> String {
    let loaded = Folder::new().load(name, text);
    loaded
        .err()
        .unwrap_or_else(|| panic!("accepted: {text}"))
        .to_string()
}

#[test]
fn an_error_shows_its_file_line_and_text() {
    for (name, text, place, excerpt) in [
        (
            "a.yaml",
            "mcpServers:\n  é:\n    command: x\n    isolaton: shared\n",
            "a.yaml:4:5:",
            "4 | isolaton: shared",
        ),
        (
            "a.yaml",
            "mcpServers:\n  é:\n    command: x\n   args: []\n",
            "a.yaml:4:",
            "4 | args: []",
        ),
        (
            "a.json",
            "{\"mcpServers\": {\n\"a\": {\"command\": \"x\" \"args\": []}}}",
            "a.json:2:",
            r#""command": "x" "args""#,
        ),
        (
            "a.toml",
            "[mcpServers.a]\ncommand = 'x'\npoolSize = 'many'\n",
            "a.toml:3:1:",
            "3 | poolSize = 'many'",
        ),
        (
            "a.toml",
            "[mcpServers.a]\n\ncommand = x\n",
            "a.toml:3:",
            "3 | command = x",
        ),
        (
            "a.properties",
            "#\nspring.ai.mcp.client.sse.connections.a.url=http://a\nspring.ai.mcp.client.request-timeout=soon",
            "a.properties:3:1:",
            "timeout=soon",
        ),
    ] {
        let message = refusal(name, text);
        assert!(
            message.contains(place) && message.contains(excerpt),
            "{message}"
        );
    }
}

#[test]
fn a_typo_never_switches_a_guard_off() {
    let server = |settings: &str| format!("mcpServers: {{files: {{command: x, {settings}}}}}");
    for (text, advice) in [
        (server("isolaton: shared"), "did you mean `isolation`"),
        (server("isolation: sesion"), "did you mean `session`"),
        (server("tools: {denny: [a]}"), "did you mean `deny`"),
        (server("tool: {deny: [a]}"), "did you mean `tools`"),
        (
            server("rate_limit: {requests: 1}"),
            "did you mean `rateLimit`",
        ),
        (server("disabledTool: [a]"), "did you mean `disabledTools`"),
        (server("disable: true"), "did you mean `disabled`"),
        (server("deny: [a]"), "belongs under `tools`"),
        (server("tools.denny: [a]"), "nest `denny` under `tools`"),
        (server("auth: {apiKeys: {a: b}}"), "belongs under `gateway`"),
        (
            server("tools: {deny: [files__a]}"),
            "the server's own name, `a`",
        ),
        (
            server("prefix: f, tools: {overrides: {f__a: {}}}"),
            "the server's own name, `a`",
        ),
        (server("tools: {deny: 'a, b'}"), "need a list"),
        (
            server("") + "\ngateway: {profiles: {p: {tools: {deny: [files__a]}}}}",
            "the server's own name, `a`",
        ),
        (
            server("") + "\ntools: {deny: [a]}",
            "belongs in a server's entry",
        ),
        (
            server("") + "\ngateway.auth.apiKeys: {a: b}",
            "under `gateway`",
        ),
        ("gateway: {auth: }".into(), "admit nobody"),
        ("gateway: {rules: }".into(), "write a rule"),
        (
            "{spring: {ai: {}}, gateway: {auth: {}}}".into(),
            "a file of their own",
        ),
        (
            "{spring: {ai: {}}, gateway: {auth: {apiKeys: {a: b}}}}".into(),
            "a file of their own",
        ),
        (server("tools: {allow: }"), "write [] for none"),
        (server("tools: {deny: ['[a']}"), "not a valid glob"),
        (
            "mcpServers: {files: {command: x}, fiels: {tools: {deny: [a]}}}".into(),
            "did you mean `files`",
        ),
        ("gatway: {auth: none}".into(), "did you mean `gateway`"),
        ("mcpservers: {}".into(), "did you mean `mcpServers`"),
        (
            "{mcpServers: {}, rules: []}".into(),
            "belongs under `gateway`",
        ),
        ("gateway: {auht: none}".into(), "did you mean `auth`"),
        (
            "gateway: {auth: {apikeys: {a: b}}}".into(),
            "did you mean `apiKeys`",
        ),
        ("gateway: {colour: red}".into(), "the keys here are"),
        (
            "gateway: {rules: [{keys: , servers: [a]}]}".into(),
            "write [] for none",
        ),
        (
            "gateway: {auth: {apiKeys: {ci: '${NEVER_SET}'}}}".into(),
            "NEVER_SET is not set",
        ),
        (
            "gateway: {auth: {apiKeys: {ci: '${NEVER_SET:-}'}}}".into(),
            "must not be empty",
        ),
    ] {
        let message = refusal("a.yaml", &text);
        assert!(message.contains(advice), "{text}: {message}");
    }
    let twice = refusal("a.json", r#"{"gateway": {"auth": {}, "auth": "none"}}"#);
    assert!(twice.contains("`auth` is given twice"), "{twice}");
}

#[test]
fn values_that_cant_work_are_refused() {
    for (text, cause) in [
        ("", "empty"),
        ("name: my-app", "no MCP servers"),
        ("[1]", "no MCP servers"),
        ("mcpServers: [a]", "expected a map"),
        ("mcpServers: {a: npx}", "expected a map"),
        (
            "mcpServers: {a: {command: x, poolSize: 0}}",
            "poolSize: must be more than",
        ),
        (
            "mcpServers: {a: {command: x, poolSize: -1}}",
            "not a whole number",
        ),
        (
            "mcpServers: {a: {command: x, requestTimeout: 1e30}}",
            "length of time",
        ),
        (
            "mcpServers: {a: {command: x, requestTimeout: -5s}}",
            "length of time",
        ),
        (
            "mcpServers: {a: {command: x, forward: {env: {A: {}}}}}",
            "`header` or `claim`",
        ),
        ("gateway: {listen: localhost}", "HOST:PORT"),
        ("gateway: {publicUrl: example.com}", "http://"),
        ("gateway: {limits: {nesting: 5000}}", "2048"),
        (
            "gateway: {limits: {messageBytes: 5 furlongs}}",
            "not a size",
        ),
        (
            "gateway: {rateLimit: {requests: 0}}",
            "requests: must be more than",
        ),
        (
            "gateway: {cluster: {store: 'redis://a'}}",
            "needs `gateway.secret`",
        ),
    ] {
        let message = refusal("a.yaml", text);
        assert!(message.contains(cause), "{text}: {message}");
    }
    assert!(refusal("a.toml", "# nothing yet").contains("empty"));
    assert!(matches!(
        Config::load(["absent.yaml"]),
        Err(Error::Read { .. })
    ));
}

#[test]
fn no_error_shows_a_secret() {
    for (name, text) in [
        (
            "a.json",
            r#"{"mcpServers": {"a": {"env": {"K": "hunter2" "L": "hunter2"}}}}"#,
        ),
        (
            "a.json",
            r#"{"mcpServers": {"a": {"env": {"K: "hunter2"}}}}"#,
        ),
        (
            "a.json",
            r#"{"mcpServers": {"a": {"env": {"K": hunter2}}}}"#,
        ),
        (
            "a.json",
            r#"{"mcpServers": {"a": {"command": "x", "args": ["--key", "hunter2"], "isolaton": 1}}}"#,
        ),
        (
            "a.json",
            r#"{"mcpServers": {"a": {"command": "x --key hunter2", "heders": {"K": "hunter2"}}}}"#,
        ),
        (
            "a.yaml",
            "mcpServers: {a: {url: 'http://u:hunter2@a', headers: 'Authorization: hunter2'}}",
        ),
        ("a.yaml", "mcpServers:\n  a:\n    uri: http://u:hunter2@a\n"),
        ("a.yaml", "gateway:\n  secrte: hunter2==\n"),
        ("a.yaml", "gateway:\n  auth: hunter2\n"),
        ("a.yaml", "gateway:\n  auth: {apiKeys: [hunter2]}\n"),
        ("a.yaml", "gateway:\n  secret: \"hunter2\n"),
        ("a.yaml", "gateway:\n  secret: *hunter2\n"),
        ("a.yaml", "gateway:\n  secret: hunter2: x\n"),
        ("a.toml", "[gateway]\nsecret = hunter2==\n"),
    ] {
        let message = refusal(name, text);
        assert!(!message.contains("hunter2"), "{message}");
    }
}

#[test]
fn deep_or_self_multiplying_input_is_refused() {
    let nested = |before: &str| format!("{before}{}", "[".repeat(100_000));
    let doubling = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
    for (text, format) in [
        (nested(""), Format::Json),
        (nested("a: "), Format::Yaml),
        (nested("a = "), Format::Toml),
        (
            format!("a0: &a0 x\n{}", doubling.collect::<String>()),
            Format::Yaml,
        ),
        (
            "a=${a}${a}\nspring.ai.mcp.client.stdio.servers-configuration=${a}".into(),
            Format::Properties,
        ),
    ] {
        let message = Config::parse(&text, format).unwrap_err().to_string();
        assert!(message.len() < 1000, "{message}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::with_cases(300) })]

    #[test]
    fn a_damaged_file_loads_or_names_one_of_its_lines(
        sample in prop::sample::select(&SAMPLES[..]),
        at in any::<prop::sample::Index>(),
        cut in 0..12usize,
        inserted in r#"[ \n\t{}\[\]:,"'$#*&=.\\é天-]{0,4}"#,
    ) {
        let mut text = sample.text.to_owned();
        let at = at.index(text.len());
        text.replace_range(at..text.len().min(at + cut), &inserted);
        if let Err(error) = Folder::new().load(sample.path, &text) {
            let lines = 1..=text.split('\n').count();
            prop_assert!(matches!(error, Error::Invalid { line, .. } if lines.contains(&line)), "{error}");
        }
    }
}
