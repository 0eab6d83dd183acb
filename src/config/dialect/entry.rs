//! Maps one server's entry, as any client writes it, onto the native keys.

use std::env;

use crate::config::{
    error::Problem,
    spelling,
    tree::{Node, Value},
    variables::{self, Style, Variables},
};

/// Keys that only say how to spell one of ours.
const RENAMED: [(&str, &[&str]); 14] = [
    ("transportType", &["type"]),
    ("transport", &["type"]),
    ("serverUrl", &["url"]),
    ("httpUrl", &["url"]),
    ("http_headers", &["headers"]),
    ("scopes", &["oauth", "scopes"]),
    ("includeTools", &["tools", "allow"]),
    ("enabledTools", &["tools", "allow"]),
    ("enabled_tools", &["tools", "allow"]),
    ("excludeTools", &["tools", "deny"]),
    ("disabledTools", &["tools", "deny"]),
    ("disabled_tools", &["tools", "deny"]),
    ("tool_timeout_sec", &["requestTimeout"]),
    ("startup_timeout_sec", &["startupTimeout"]),
];

/// Other tools' keys that are known to mean nothing to a gateway, and go without a warning.
const PASSED_OVER: [&str; 12] = [
    "alwaysAllow",
    "autoApprove",
    "description",
    "dev",
    "gallery",
    "name",
    "settings",
    "source",
    "trust",
    "version",
    "watchPaths",
    "icon",
];

/// Other tools' guards, in which a typo matters as much as in ours.
const FOREIGN_GUARDS: [&str; 7] = [
    "enabled",
    "enabledTools",
    "disabledTools",
    "includeTools",
    "excludeTools",
    "sandbox",
    "sandboxEnabled",
];

pub(super) fn is_server(node: &Node) -> bool {
    let keys = [
        "command",
        "url",
        "serverUrl",
        "httpUrl",
        "openapi",
        "transport",
    ];
    keys.iter().any(|key| node.get(key).is_some())
}

pub(super) fn to_native(
    server: &mut Node,
    variables: &mut Variables<'_>,
    has_variables: bool,
    native_keys: &[String],
) -> Result<(), Problem> {
    let Some(entries) = server.entries_mut() else {
        return Ok(());
    };
    entries.retain(|key, _| !PASSED_OVER.contains(&key.as_str()) && !super::is_comment(key));
    unnest(server);
    expand(server, variables, has_variables);
    filters(server);
    if let Some(url) = server.get("httpUrl") {
        server.put(&["type"], url.with_text("http"));
    }
    for (theirs, ours) in RENAMED {
        if let Some(node) = server.take(theirs) {
            server.put(ours, node);
        }
    }
    transport(server);
    credentials(server);
    timeouts(server)?;
    off_switch(server)?;
    let sandbox = sandbox(server);
    pass_over_unknown(server, native_keys, &mut variables.files.warnings)?;
    if let Some(demand) = sandbox {
        server.put(&["sandbox"], demand);
    }
    Ok(())
}

/// Drops the keys that are left of other tools, unless one looks like a slip for one of ours.
fn pass_over_unknown(
    server: &mut Node,
    native_keys: &[String],
    warnings: &mut Vec<String>,
) -> Result<(), Problem> {
    let known = || native_keys.iter().map(String::as_str);
    let is_known = |key: &str| known().any(|known| known == key);
    for (key, node) in server.entries().filter(|(key, _)| !is_known(key)) {
        super::misplaced::check_in_entry(key, node, native_keys)?;
        if let Some(meant) = spelling::near_miss(key, known().chain(FOREIGN_GUARDS)) {
            return Err(Problem::misspelt(key, meant).at(&node.origin));
        }
        warnings.push(
            node.problem(format!("passed over the unknown key `{key}`"))
                .summary(),
        );
    }
    if let Some(entries) = server.entries_mut() {
        entries.retain(|key, _| is_known(key));
    }
    Ok(())
}

/// Cline nests the entry in `transport`, and Zed once nested it in `command`.
fn unnest(server: &mut Node) {
    for key in ["transport", "command"] {
        if server.get(key).is_some_and(Node::is_map)
            && let Some(mut nested) = server.take(key)
        {
            if let Some(program) = nested.take("path") {
                nested.put(&["command"], program);
            }
            server.merge(nested);
        }
    }
}

/// Expands the environment first, because the other values may refer to it.
fn expand(server: &mut Node, variables: &mut Variables<'_>, has_variables: bool) {
    let mut environment = server.empty_map();
    if let Some(mut paths) = server.take("envFile") {
        variables.expand(&mut paths);
        for path in paths.items() {
            match env_file(path, variables) {
                Ok(read) => environment.merge(read),
                Err(reason) => environment.put(&[""], path.with(Value::Unusable(reason))),
            }
        }
    }
    let remember = |variables: &mut Variables<'_>, environment: &Node| {
        let entries = environment.entries();
        let known = entries.filter_map(|(name, node)| Some((name.into(), node.text()?.into())));
        variables.fallbacks = known.collect();
    };
    remember(variables, &environment);
    if let Some(mut own) = server.take("env") {
        variables.expand(&mut own);
        environment.merge(own);
    }
    let style = variables.style;
    for (key, node) in server.entries_mut().into_iter().flatten() {
        if !has_variables && matches!(key.as_str(), "command" | "args") {
            variables.fallbacks.clear();
            variables.style = Style::Lenient;
        } else {
            remember(variables, &environment);
        }
        variables.expand(node);
        variables.style = style;
    }
    variables.fallbacks.clear();
    server.put(&["env"], environment);
}

fn env_file(node: &Node, variables: &mut Variables<'_>) -> Result<Node, String> {
    let path = match &node.value {
        Value::Unusable(reason) => return Err(reason.clone()),
        _ => node.path().ok_or("`envFile` must be a path")?,
    };
    let shown = path.display();
    let text = variables.files.read(&path);
    let text = text.map_err(|error| format!("can't read the envFile {shown}: {error}"))?;
    if text.contains(char::REPLACEMENT_CHARACTER) {
        return Err(format!("{shown} is not valid UTF-8; save it as UTF-8"));
    }
    let pairs = variables::parse_env_file(&text)
        .map_err(|line| format!("line {line} of {shown} is not NAME=value"))?;
    let entries = pairs
        .into_iter()
        .map(|(name, text)| (name, node.with_text(text)));
    Ok(node.with(Value::Map(entries.collect())))
}

/// Two clients have a `tools` key of their own: a list of those allowed, and Codex's approvals.
fn filters(server: &mut Node) {
    let Some(mut tools) = server.take("tools") else {
        return;
    };
    match tools.entries_mut() {
        Some(entries) => {
            entries.retain(|_, node| node.get("approval_mode").is_none());
            server.put(&["tools"], tools);
        }
        None => server.put(&["tools", "allow"], tools),
    }
}

fn transport(server: &mut Node) {
    if let Some(kind) = server.get_mut("type") {
        match spelling::fold(kind.text().unwrap_or_default()).as_str() {
            "streamablehttp" | "streamable" => *kind = kind.with_text("http"),
            "local" => *kind = kind.with_text("stdio"),
            "remote" | "" if kind.text().is_some() => kind.value = Value::Null,
            // A slip for one of ours is refused later, with a suggestion.
            other
                if !other.is_empty()
                    && spelling::near_miss(other, ["stdio", "http", "sse"]).is_none() =>
            {
                let reason = format!("the transport `{other}` is not supported; use stdio or HTTP");
                kind.value = Value::Unusable(reason);
            }
            _ => {}
        }
    }
    // A list in `command` is the program and its arguments.
    if let Some(Value::List(words)) = server.get("command").map(|node| node.value.clone())
        && let Some((program, leading)) = words.split_first()
    {
        let args = [leading, server.get("args").map_or(&[], Node::items)].concat();
        server.put(&["args"], program.with(Value::List(args)));
        server.put(&["command"], program.clone());
    }
    if let Some(args) = server.get_mut("args")
        && let Some(words) = args.text().and_then(shlex::split)
    {
        args.value = Value::List(words.into_iter().map(|word| args.with_text(word)).collect());
    }
}

/// Codex names variables where others write `${...}`, and Cursor calls `oauth` `auth`.
fn credentials(server: &mut Node) {
    let read = |name: &Node| env::var(name.text()?).ok().filter(|text| !text.is_empty());
    for item in server.take("env_vars").iter().flat_map(Node::items) {
        let name = item.get("name").unwrap_or(item);
        if let (Some(key), Some(text)) = (name.text(), read(name))
            && server.get("env").and_then(|env| env.get(key)).is_none()
        {
            server.put(&["env", key], name.with_text(text));
        }
    }
    for (header, name) in server
        .take("env_http_headers")
        .iter()
        .flat_map(Node::entries)
    {
        if let Some(text) = read(name) {
            server.put(&["headers", header], name.with_text(text));
        }
    }
    if let Some(name) = server.take("bearer_token_env_var") {
        let value = match read(&name) {
            Some(token) => Value::Text(format!("Bearer {token}")),
            None => Value::Unusable(variables::unset(name.text().unwrap_or_default())),
        };
        server.put(&["headers", "Authorization"], name.with(value));
    }
    for (theirs, ours) in [
        ("CLIENT_ID", "clientId"),
        ("CLIENT_SECRET", "clientSecret"),
        ("scopes", "scopes"),
    ] {
        if let Some(node) = server.get_mut("auth").and_then(|auth| auth.take(theirs)) {
            server.put(&["oauth", ours], node);
        }
    }
    if server
        .get("auth")
        .is_some_and(|auth| auth.is_map() && auth.entries().count() == 0)
    {
        server.take("auth");
    }
    if let Some(oauth) = server.get_mut("oauth") {
        if let Some(port) = oauth.take("callbackPort") {
            let address = format!("http://localhost:{}/callback", port.text().unwrap_or("0"));
            oauth.put(&["redirectUri"], port.with_text(address));
        }
        match oauth.flag().or_else(|| oauth.take("enabled")?.flag()) {
            Some(false) => oauth.value = Value::Null,
            Some(true) if !oauth.is_map() => *oauth = oauth.empty_map(),
            _ => {}
        }
    }
}

fn timeouts(server: &mut Node) -> Result<(), Problem> {
    if let Some(millis) = server.take("startup_timeout_ms") {
        let seconds = millis.number()? / 1000.0;
        server.put(&["startupTimeout"], millis.with_text(seconds.to_string()));
    }
    if let Some(timeout) = server.take("timeout")
        && server.get("requestTimeout").is_none()
    {
        // Clients disagree on the unit. This reading never cuts a call short.
        let period = match timeout.number() {
            Ok(none) if none <= 0.0 => return Ok(()),
            Ok(millis) if millis > 3600.0 => timeout.with_text((millis / 1000.0).to_string()),
            _ => timeout,
        };
        server.put(&["requestTimeout"], period);
    }
    Ok(())
}

fn off_switch(server: &mut Node) -> Result<(), Problem> {
    if let Some(enabled) = server.take("enabled")
        && server.get("disabled").and_then(Node::flag) != Some(true)
    {
        let disabled = match enabled.value {
            Value::Unusable(_) => enabled,
            _ => enabled.with_text((!enabled.boolean()?).to_string()),
        };
        server.put(&["disabled"], disabled);
    }
    Ok(())
}

/// Unusable if the entry asks for a sandbox, and null if it says that it wants none.
fn sandbox(server: &mut Node) -> Option<Node> {
    let rules = server.take("sandbox");
    let switch = server.take("sandboxEnabled").or(rules)?;
    let reason = "it asks for a sandbox, which Trunkline can't provide; \
        to run it without one, set `sandboxEnabled: false`";
    Some(switch.with(match switch.flag() {
        Some(false) => Value::Null,
        _ => Value::Unusable(reason.into()),
    }))
}
