//! Finds the servers in a file of any client, and maps the file onto the native keys.

mod entry;
mod misplaced;
mod spring;

use std::{collections::HashMap, rc::Rc};

use super::{
    Files, Format, ServerConfig, assemble,
    error::Problem,
    locations,
    syntax::Source,
    tree::{Node, Value},
    variables::{Style, Variables},
};

/// Native (and most clients), VS Code twice, Codex, Zed.
const SERVER_SECTIONS: [&str; 5] = [
    "mcpServers",
    "servers",
    "mcp.servers",
    "mcp_servers",
    "context_servers",
];

/// The file as a native tree with its variables expanded.
pub(super) fn read(source: Rc<Source>, files: &mut Files) -> Result<Node, Problem> {
    let source = spring::with_maven_tokens_as_placeholders(source);
    let mut documents = source.parse()?;
    let mut variables = Variables {
        style: Style::Common,
        source: &source,
        files,
        inputs: HashMap::new(),
        fallbacks: HashMap::new(),
    };
    if source.format != Format::Json && documents.iter().any(spring::recognizes) {
        return spring::read(&documents, variables);
    }
    if let Some(second) = documents.get(1) {
        return Err(second.problem("a second document; put it in a file of its own"));
    }
    let Some(mut file) = documents.pop() else {
        return Err(source.problem(0, "the file is empty; list servers under `mcpServers`"));
    };
    misplaced::check_top_level(&file)?;

    let mut native = file.empty_map();
    let switches = file.get("mcp").cloned().unwrap_or_else(|| file.empty_map());
    let has_variables = has_variables(&file);
    if is_gemini(&file) {
        variables.style = Style::Bare;
    }
    let inputs = file.get("inputs").or(switches.get("inputs"));
    for input in inputs.map_or(&[][..], Node::items) {
        let field = |key| Some(input.get(key)?.text()?.to_owned());
        variables.inputs.extend(field("id").zip(field("default")));
    }
    if let Some(mut gateway) = file.get("gateway").cloned() {
        variables.expand(&mut gateway);
        native.put(&["gateway"], gateway);
    }
    let server_keys = keys_of::<ServerConfig>();
    let default_timeout = file.take("context_server_timeout");
    for section in server_sections(&file)? {
        for (name, server) in section.entries() {
            if is_comment(name) && !server.is_map() {
                continue;
            }
            let mut server = server.clone();
            if let (None, Some(timeout)) = (server.get("timeout"), &default_timeout) {
                server.put(&["timeout"], timeout.clone());
            }
            entry::to_native(&mut server, &mut variables, has_variables, &server_keys)
                .map_err(|problem| problem.under(name).under("mcpServers"))?;
            if is_switched_off(name, &switches, &file) {
                server.put(&["disabled"], server.with_text("true"));
            }
            assemble::overlay_server(&mut native, name, server);
        }
    }
    Ok(native)
}

/// JSON has no comments, so people write keys such as `//` and `_note`.
fn is_comment(key: &str) -> bool {
    key.starts_with(['/', '_', '$', '#'])
}

/// The names of a part of the schema's keys.
fn keys_of<T: schemars::JsonSchema>() -> Vec<String> {
    let schema = schemars::schema_for!(T);
    let properties = schema.get("properties").and_then(|p| p.as_object());
    properties.map_or_else(Vec::new, |map| map.keys().cloned().collect())
}

/// The maps of servers in a file, in the order in which they apply.
fn server_sections(file: &Node) -> Result<Vec<Node>, Problem> {
    let listed = file
        .entries()
        .filter(|(key, _)| SERVER_SECTIONS.contains(key));
    let mut sections: Vec<Node> = listed.map(|(_, section)| section.clone()).collect();
    let nested = file.get("mcp").and_then(|mcp| mcp.get("servers"));
    let local = claude_project(file).and_then(|project| project.get("mcpServers"));
    sections.extend(nested.into_iter().chain(local).cloned());
    if let Some(odd) = sections
        .iter()
        .find(|node| !node.is_map() && !node.is_null())
    {
        let expected = || odd.problem("expected a map from each server's name to its settings");
        return Err(odd.unusable().unwrap_or_else(expected));
    }
    if !sections.is_empty() {
        return Ok(sections);
    }
    let others = file
        .entries()
        .filter(|(key, _)| !matches!(*key, "gateway" | "inputs") && !is_comment(key));
    let bare = others.map(|(name, node)| (name.into(), node.clone()));
    let bare = file.with(Value::Map(bare.collect()));
    if bare.entries().any(|(_, node)| entry::is_server(node)) {
        Ok(vec![bare])
    } else if file.get("gateway").is_some() || (file.is_map() && bare.entries().count() == 0) {
        Ok(Vec::new())
    } else {
        Err(file.problem("found no MCP servers in this file; list them under `mcpServers`"))
    }
}

/// The part of `~/.claude.json` that is about the current folder.
fn claude_project(file: &Node) -> Option<&Node> {
    let projects = file.get("projects")?;
    let folder = locations::current_folder();
    folder
        .ancestors()
        .find_map(|path| projects.get(path.to_str()?))
}

/// Gemini CLI and Claude Code switch servers off in lists beside them.
fn is_switched_off(name: &str, switches: &Node, file: &Node) -> bool {
    let lists = |list: &Node| list.items().iter().any(|item| item.text() == Some(name));
    let in_claude = claude_project(file).and_then(|project| project.get("disabledMcpServers"));
    let excluded = [
        switches.get("excluded"),
        file.get("excludeMCPServers"),
        in_claude,
    ];
    let allowed = switches.get("allowed").or(file.get("allowMCPServers"));
    excluded.into_iter().flatten().any(lists) || allowed.is_some_and(|list| !lists(list))
}

fn is_gemini(file: &Node) -> bool {
    let path = &file.origin.source.path;
    let mut servers = file.get("mcpServers").into_iter().flat_map(Node::entries);
    let switches = file.get("mcp");
    path.parent()
        .is_some_and(|folder| folder.ends_with(".gemini"))
        || (path.ends_with("settings.json") && file.get("mcpServers").is_some())
        || switches.is_some_and(|mcp| mcp.get("allowed").or(mcp.get("excluded")).is_some())
        || servers.any(|(_, server)| server.get("httpUrl").or(server.get("trust")).is_some())
}

/// Claude Desktop, Codex and Zed expand nothing, so `${X}` in their arguments is the child's.
fn has_variables(file: &Node) -> bool {
    let literal = file
        .origin
        .source
        .path
        .ends_with("claude_desktop_config.json")
        || file
            .get("mcp_servers")
            .or(file.get("context_servers"))
            .is_some();
    !literal || file.get("gateway").is_some()
}
