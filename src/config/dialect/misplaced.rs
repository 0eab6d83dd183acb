//! Trunkline's own settings where they would be taken for another tool's, and so passed over.

use super::{SERVER_SECTIONS, entry, keys_of};
use crate::config::{Format, GatewayConfig, error::Problem, spelling, tree::Node};

/// Guards that no other tool is known to have, under these names, in a server's entry.
const GATEWAY_GUARDS: [&str; 3] = ["rules", "lockFile", "audit"];

/// Any key may stand at the top of a client's file, but not a slip for one of ours.
pub(super) fn check_top_level(file: &Node) -> Result<(), Problem> {
    let ours = file.get("gateway").is_some() || file.origin.source.format == Format::Yaml;
    let gateway_keys = keys_of::<GatewayConfig>();
    let is_filter = |node: &Node| node.get("allow").or(node.get("deny")).is_some();
    for (key, node) in file.entries() {
        if key == "gateway" || SERVER_SECTIONS.contains(&key) || entry::is_server(node) {
            continue;
        }
        if let Some(meant) = spelling::near_miss(key, ["gateway", "mcpServers"]) {
            return Err(Problem::misspelt(key, meant).at(&node.origin));
        }
        check_undotted(key, node, |first| matches!(first, "gateway" | "mcpServers"))?;
        let is_guard = matches!(key, "auth" | "tls" | "rateLimit");
        if is_guard || (ours && gateway_keys.iter().any(|known| known == key)) {
            return Err(under_gateway(key, node));
        }
        if matches!(key, "tools" | "prompts" | "resources") && is_filter(node) {
            return Err(node.problem(format!("`{key}` belongs in a server's entry")));
        }
    }
    Ok(())
}

/// For a key of a server's entry that is not one of the `known`.
pub(super) fn check_in_entry(key: &str, node: &Node, known: &[String]) -> Result<(), Problem> {
    if matches!(key, "allow" | "deny") {
        return Err(node.problem(format!("`{key}` belongs under `tools`")));
    }
    let admits_callers = key == "auth" && node.get("apiKeys").or(node.get("jwt")).is_some();
    if admits_callers || GATEWAY_GUARDS.contains(&key) {
        return Err(under_gateway(key, node));
    }
    check_undotted(key, node, |first| known.iter().any(|known| known == first))
}

/// An application may have a `gateway` of its own, so only our keys under it count.
pub(super) fn check_in_spring_file<'a>(
    properties: impl Iterator<Item = (&'a String, &'a Node)>,
) -> Result<(), Problem> {
    let gateway_keys = keys_of::<GatewayConfig>();
    for (key, node) in properties {
        let mut path = key.split(['.', '[']);
        let is_ours = match path.next() {
            Some("gateway") => path
                .next()
                .is_some_and(|it| gateway_keys.iter().any(|key| key == it)),
            first => first == Some("mcpServers"),
        };
        if is_ours {
            let remedy = "put Trunkline's settings in a file of their own, as a second --config";
            return Err(node.problem(format!("`{key}` is not read from a Spring file; {remedy}")));
        }
    }
    Ok(())
}

fn check_undotted(key: &str, node: &Node, is_ours: impl Fn(&str) -> bool) -> Result<(), Problem> {
    match key.split_once('.') {
        Some((first, rest)) if is_ours(first) => Err(node.problem(format!(
            "unknown key `{key}`; nest `{rest}` under `{first}`"
        ))),
        _ => Ok(()),
    }
}

fn under_gateway(key: &str, node: &Node) -> Problem {
    node.problem(format!("`{key}` belongs under `gateway`"))
}
