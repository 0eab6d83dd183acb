//! Spring AI's MCP client properties, from YAML or a properties file.

mod properties;

use std::collections::BTreeMap;

pub(super) use self::properties::with_maven_tokens_as_placeholders;

use crate::config::{
    Format, assemble,
    error::Problem,
    locations,
    spelling::fold,
    syntax::Source,
    tree::{Entries, Node, Value},
    variables::{Style, Variables},
};

const CLIENT: [&str; 4] = ["spring", "ai", "mcp", "client"];

pub(super) fn recognizes(document: &Node) -> bool {
    let mut keys = document.entries().map(|(key, _)| key);
    document.origin.source.format == Format::Properties
        || keys.any(|key| key.starts_with("spring.") || key == "spring")
            && !document.get("spring").is_some_and(super::entry::is_server)
}

pub(super) fn read(documents: &[Node], mut variables: Variables<'_>) -> Result<Node, Problem> {
    variables.style = Style::Spring;
    let properties = properties::active(documents, &mut variables)?;
    super::misplaced::check_in_spring_file(properties.iter())?;
    let Some(mut client) = client_section(&properties) else {
        let message = "found no MCP servers under `spring.ai.mcp.client` in this file";
        return Err(documents
            .first()
            .map_or_else(|| Problem::new(message), |d| d.problem(message)));
    };
    variables.expand(&mut client);

    let mut native = match client
        .get("stdio")
        .and_then(|s| s.get("serversconfiguration"))
    {
        Some(location) => servers_file(location, &mut variables)?,
        None => client.empty_map(),
    };
    for transport in ["stdio", "streamablehttp", "sse"] {
        let connections = client.get(transport).and_then(|t| t.get("connections"));
        for (name, connection) in connections.into_iter().flat_map(Node::entries) {
            let server = match transport {
                "stdio" => stdio(connection),
                "sse" => remote(connection, "sse", "sseendpoint", "/sse"),
                _ => remote(connection, "http", "endpoint", "/mcp"),
            };
            // Each transport has names of its own.
            let taken = native.get("mcpServers").and_then(|all| all.get(name));
            let name = match (taken, server.get("type").and_then(Node::text)) {
                (Some(_), Some(kind)) => format!("{name}-{kind}"),
                _ => name.to_owned(),
            };
            assemble::overlay_server(&mut native, &name, server);
        }
    }
    for server in native
        .get_mut("mcpServers")
        .into_iter()
        .flat_map(Node::children_mut)
    {
        if let Some(timeout) = client.get("requesttimeout") {
            let period = match timeout.number() {
                Ok(millis) => timeout.with_text(format!("{millis}ms")),
                Err(_) => timeout.clone(),
            };
            server.put(&["requestTimeout"], period);
        }
        if let Some(enabled) = client.get("enabled")
            && !enabled.boolean()?
        {
            server.put(&["disabled"], enabled.with_text("true"));
        }
    }
    Ok(native)
}

/// The properties under `spring.ai.mcp.client` as a tree. Spring's own keys are folded, since it
/// takes them in any case; the names of connections and variables are kept.
fn client_section(properties: &Entries) -> Option<Node> {
    let mut client: Option<Node> = None;
    for (key, node) in properties.iter().filter(|(_, node)| !node.is_map()) {
        let written = segments(key);
        let folded: Vec<String> = written.iter().map(|segment| fold(segment)).collect();
        let folded: Vec<&str> = folded.iter().map(String::as_str).collect();
        let Some(path) = folded.strip_prefix(&CLIENT) else {
            continue;
        };
        let client = client.get_or_insert_with(|| node.empty_map());
        match *path {
            [transport, "connections", _, field, ref rest @ ..] => {
                let name = written[CLIENT.len() + 2];
                let inner = written[written.len() - rest.len()..].join(".");
                let path = [transport, "connections", name, field, &inner];
                client.put(&path[..if rest.is_empty() { 4 } else { 5 }], node.clone());
            }
            [_] | [_, _] => client.put(path, node.clone()),
            _ => {}
        }
    }
    client
}

/// Splits at dots, except inside brackets: `a.[b.c].d[0]` is `a`, `b.c`, `d`, `0`.
fn segments(key: &str) -> Vec<&str> {
    let mut segments = Vec::new();
    for (index, part) in key.split(['[', ']']).enumerate() {
        if index % 2 == 1 {
            segments.push(part);
        } else {
            segments.extend(part.split('.').filter(|segment| !segment.is_empty()));
        }
    }
    segments
}

fn stdio(connection: &Node) -> Node {
    let mut server = connection.clone();
    if let Some(args) = server.get_mut("args") {
        if let Some(text) = args.text() {
            let words = text
                .split(',')
                .map(str::trim)
                .filter(|word| !word.is_empty());
            args.value = Value::List(words.map(|word| args.with_text(word)).collect());
        } else if args.is_map() {
            let indexed = args
                .entries()
                .map(|(index, arg)| (index.parse().ok(), arg.clone()));
            let ordered: BTreeMap<Option<usize>, Node> = indexed.collect();
            args.value = Value::List(ordered.into_values().collect());
        }
    }
    server
}

fn remote(connection: &Node, kind: &str, endpoint_key: &str, default: &str) -> Node {
    let mut server = connection.clone();
    server.put(&["type"], connection.with_text(kind));
    let endpoint = server
        .take(endpoint_key)
        .unwrap_or_else(|| connection.with_text(default));
    if let Some(url) = server.get_mut("url")
        && let Some(base) = url.text().map(|base| base.trim_end_matches('/'))
    {
        *url = match endpoint.text().map(|path| path.trim_start_matches('/')) {
            Some(whole) if whole.starts_with("http://") || whole.starts_with("https://") => {
                endpoint.clone()
            }
            Some(path) => {
                // People often write the endpoint into the base as well.
                let tail = format!("/{path}");
                let bare = base.strip_suffix(&tail).filter(|rest| !rest.ends_with('/'));
                url.with_text(format!("{}{tail}", bare.unwrap_or(base)))
            }
            None => endpoint,
        };
    }
    server
}

/// The Claude Desktop file that `servers-configuration` names.
fn servers_file(location: &Node, variables: &mut Variables<'_>) -> Result<Node, Problem> {
    if let Some(problem) = location.unusable() {
        return Err(problem);
    }
    let Source { path, root, .. } = variables.source;
    let text = location.text().unwrap_or_default();
    let path = match text.strip_prefix("file:") {
        Some(file) => locations::resolve(root, file),
        None => {
            let resource = text
                .trim_start_matches("classpath:")
                .trim_start_matches('/');
            let candidates = [
                path.with_file_name(resource),
                root.join("src/main/resources").join(resource),
                locations::resolve(root, text),
            ];
            let found = candidates.iter().find(|candidate| candidate.is_file());
            found.unwrap_or(&candidates[0]).clone()
        }
    };
    let text = variables
        .files
        .read(&path)
        .map_err(|error| location.problem(format!("can't read {}: {error}", path.display())))?;
    let source = std::rc::Rc::new(Source {
        path,
        root: root.clone(),
        format: Format::Json,
        text,
    });
    super::read(source, variables.files)
}
