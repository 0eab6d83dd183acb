//! What callers may see and use.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

/// Globs over a server's own names. A match in `deny` wins.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Filter {
    /// Only these are offered. Left out, all are.
    pub allow: Option<Vec<String>>,
    /// These are never offered.
    pub deny: Vec<String>,
}

/// Which of a server's tools are offered, and how. Tools are named as the server names them.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ToolPolicy {
    /// Only tools that match one of these globs are offered. Left out, all are.
    pub allow: Option<Vec<String>>,
    /// Tools that match one of these globs are never offered.
    pub deny: Vec<String>,
    /// Changes to tools, by name; `*` fixes arguments for every tool.
    pub overrides: BTreeMap<String, ToolOverride>,
}

/// Changes to one tool.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ToolOverride {
    /// A new name. The prefix still applies.
    pub name: Option<String>,
    /// A new description.
    pub description: Option<String>,
    /// Arguments fixed to these values and removed from the schema.
    pub arguments: BTreeMap<String, serde_json::Value>,
    /// Arguments fixed to the named claims of the caller and removed from the schema.
    pub claim_arguments: BTreeMap<String, String>,
}

/// A subset of the servers, served at `/profiles/NAME/mcp`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    /// Globs over server names. Left out, every server.
    pub servers: Option<Vec<String>>,
    /// Globs over tools, as `TOOL` or `SERVER/TOOL` in the server's own names.
    pub tools: Filter,
    /// Lists a search tool and a call tool in place of the tools.
    pub search: bool,
    /// Tools that stay listed beside the search tool, as `TOOL` or `SERVER/TOOL` globs.
    pub pin: Vec<String>,
}

/// A grant. A caller that matches any of `keys`, `subjects`, `groups` or `scopes` has it; a rule
/// with none of them is for every caller.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rule {
    /// Names of API keys.
    pub keys: Option<Vec<String>>,
    /// Subjects of tokens.
    pub subjects: Option<Vec<String>>,
    /// Groups of tokens.
    pub groups: Option<Vec<String>>,
    /// Scopes of tokens.
    pub scopes: Option<Vec<String>>,
    /// Globs over the names of the servers granted. Left out, every server.
    pub servers: Option<Vec<String>>,
    /// Globs over the tools granted, as `TOOL` or `SERVER/TOOL`. A rule that names tools grants
    /// nothing else; left out, it grants all tools, prompts and resources of its servers.
    pub tools: Option<Vec<String>>,
}
