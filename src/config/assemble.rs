//! Merges native trees, and turns the result into a checked [`Config`].

use std::path::Path;

use serde::Deserialize;

use super::{
    Config, Files, GatewayConfig, Secret, ServerConfig,
    error::Problem,
    locations, spelling,
    tree::{Node, Value},
    validate,
};

/// The keys that say which server an entry is, as opposed to what callers may do with it.
const CONNECTION: [&str; 11] = [
    "type",
    "command",
    "args",
    "env",
    "cwd",
    "url",
    "headers",
    "query",
    "oauth",
    "openapi",
    "operations",
];

const GATEWAY_PATHS: [&[&str]; 5] = [
    &["lockFile"],
    &["tokenFile"],
    &["audit", "file"],
    &["tls", "cert"],
    &["tls", "key"],
];

/// Lays a later file over the earlier ones.
pub(super) fn overlay(earlier: &mut Node, mut later: Node) {
    for (name, server) in later.take("mcpServers").iter().flat_map(Node::entries) {
        overlay_server(earlier, name, server.clone());
    }
    earlier.merge(later);
}

/// An entry that names its own program or address inherits no arguments or credentials.
pub(super) fn overlay_server(tree: &mut Node, name: &str, server: Node) {
    if server.get("command").or(server.get("url")).is_some()
        && let Some(earlier) = tree.get_mut("mcpServers").and_then(|all| all.get_mut(name))
        && let Some(entries) = earlier.entries_mut()
        && (entries.contains_key("command") || entries.contains_key("url"))
    {
        entries.retain(|key, _| !CONNECTION.contains(&key.as_str()));
    }
    tree.put(&["mcpServers", name], server);
}

pub(super) fn config(mut tree: Node, files: &mut Files) -> Result<Config, Problem> {
    let mut config = Config::default();
    let mut settings = tree.take("gateway").unwrap_or_else(|| tree.empty_map());
    config.gateway = gateway(&mut settings).map_err(|problem| problem.under("gateway"))?;
    let servers = tree.take("mcpServers").unwrap_or_else(|| tree.empty_map());
    for (name, node) in servers.entries() {
        let server = check_name(name, node, &servers)
            .and_then(|()| server(name, node.clone()))
            .map_err(|problem| problem.under(name).under("mcpServers"))?;
        config.mcp_servers.insert(name.into(), server);
    }
    validate::profiles(&config, &settings).map_err(|problem| problem.under("gateway"))?;
    if let Some(lock) = &config.gateway.lock_file {
        files.watch(lock);
    }
    config.substituted = std::mem::take(&mut files.credentials);
    Ok(config)
}

fn gateway(node: &mut Node) -> Result<GatewayConfig, Problem> {
    if let Some(problem) = node.unusable() {
        return Err(problem);
    }
    for keys in GATEWAY_PATHS {
        if let Some(path) = keys
            .iter()
            .try_fold(&mut *node, |node, key| node.get_mut(key))
        {
            make_absolute(path);
        }
    }
    let gateway = GatewayConfig::deserialize(&*node)?;
    validate::gateway(&gateway, node)?;
    Ok(gateway)
}

fn make_absolute(node: &mut Node) {
    if let Some(path) = node.path() {
        node.value = Value::Text(path.display().to_string());
    }
}

/// Settings under a misspelt name would leave the real server without them.
fn check_name(name: &str, node: &Node, servers: &Node) -> Result<(), Problem> {
    let connects = |node: &Node| {
        ["command", "url", "openapi"]
            .iter()
            .any(|k| node.get(k).is_some())
    };
    if name.trim().is_empty() {
        return Err(node.problem("a server needs a name"));
    }
    let has_settings = node
        .entries()
        .any(|(key, _)| key != "env" && key != "disabled");
    if connects(node) || !node.is_map() || !(has_settings || node.get("disabled").is_some()) {
        return Ok(());
    }
    let defined = servers.entries().filter(|(_, other)| connects(other));
    match spelling::near_miss(name, defined.map(|(name, _)| name)) {
        Some(meant) => Err(node.problem(format!("no such server; did you mean `{meant}`?"))),
        None => Ok(()),
    }
}

fn server(name: &str, mut node: Node) -> Result<ServerConfig, Problem> {
    let unusable = node.unusable();
    match node.entries_mut() {
        Some(entries) => entries.retain(|_, value| value.unusable().is_none()),
        None if unusable.is_some() => node = node.empty_map(),
        None => {}
    }
    if let Some(headers) = node.get_mut("headers").and_then(Node::entries_mut) {
        headers.retain(|_, value| !value.is_null());
    }
    if let Some(cwd) = node.get_mut("cwd") {
        make_absolute(cwd);
    }
    if let Some(openapi) = node.get_mut("openapi")
        && !openapi.text().is_some_and(|text| text.contains("://"))
    {
        make_absolute(openapi);
    }
    let mut server = ServerConfig::deserialize(&node).map_err(|p| p.at(&node.origin))?;
    if node.get("maxRequestTime").is_none() {
        server.max_request_time.0 = server.max_request_time.0.max(server.request_timeout.0);
    }
    // Some clients' forms save every field, with the unused ones blank.
    for field in [&mut server.command, &mut server.url] {
        *field = field
            .take()
            .map(|text| text.trim().to_owned())
            .filter(|text| !text.is_empty());
    }
    if let Some(command) = node.get("command") {
        locate_program(&mut server, &command.origin.source.root);
    }
    validate::server(name, &server, &node)?;
    let unusable = unusable.or_else(|| validate::connection(&server, &node).err());
    server.unusable = unusable.as_ref().map(Problem::summary);
    Ok(server)
}

/// Splits a whole command line, and makes a relative program independent of our own folder.
fn locate_program(server: &mut ServerConfig, root: &Path) {
    let Some(line) = server.command.take() else {
        return;
    };
    let cwd = server.cwd.get_or_insert_with(|| root.into());
    let is_path = |program: &str| program.contains(std::path::is_separator);
    // A program's path may hold spaces that nobody quoted.
    let ends = line
        .match_indices(' ')
        .map(|(at, _)| at)
        .take(16)
        .chain([line.len()]);
    let program_end = ends
        .filter(|&end| is_path(&line[..end]) && locations::resolve(cwd, &line[..end]).is_file())
        .last();
    let words = match program_end {
        Some(end) => {
            shlex::split(&line[end..]).map(|rest| [vec![line[..end].into()], rest].concat())
        }
        None if line.contains(char::is_whitespace) => shlex::split(&line),
        None => None,
    };
    let mut words = words.unwrap_or_else(|| vec![line]).into_iter().peekable();
    while let Some(assignment) =
        words.next_if(|word| word.split_once('=').is_some_and(|(name, _)| !is_path(name)))
    {
        if let Some((name, value)) = assignment.split_once('=') {
            server.env.insert(name.into(), Some(Secret(value.into())));
        }
    }
    server.command = words.next().map(|program| match is_path(&program) {
        true => locations::resolve(cwd, program).display().to_string(),
        false => program,
    });
    server.args.splice(..0, words);
}
