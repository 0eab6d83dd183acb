//! One entry of `mcpServers`.

use std::{collections::BTreeMap, path::PathBuf};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Filter, OAuthClient, Period, RateLimit, RestOperation, Secret, ToolPolicy};

/// How to reach one server, and what callers may use of it.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ServerConfig {
    /// The transport. Left out, it is detected.
    #[serde(rename = "type")]
    pub transport: Option<TransportKind>,
    /// The program of a stdio server.
    pub command: Option<String>,
    /// The program's arguments.
    pub args: Vec<String>,
    /// Variables added to the child's baseline environment; `null` removes one.
    pub env: BTreeMap<String, Option<Secret>>,
    /// The child's working directory.
    pub cwd: Option<PathBuf>,
    /// The address of an HTTP server, or the base address of a REST API.
    pub url: Option<String>,
    /// Headers sent with every request to the server.
    pub headers: BTreeMap<String, Secret>,
    /// Query parameters sent with every request to a REST API, such as its key.
    pub query: BTreeMap<String, Secret>,
    /// An OpenAPI description, as a file or URL, whose operations become tools.
    pub openapi: Option<String>,
    /// REST endpoints declared in place, by tool name.
    pub operations: IndexMap<String, RestOperation>,
    /// How the gateway logs in to this server.
    pub oauth: Option<OAuthClient>,
    /// Parts of the caller's identity that are passed to the server.
    pub forward: Forward,
    /// Leaves the server out.
    pub disabled: bool,
    /// Makes readiness wait for this server.
    pub required: bool,
    /// What names and URIs are qualified with. The default is the server's name; `""` is none.
    pub prefix: Option<String>,
    /// The protocol era to speak.
    pub protocol: Protocol,
    /// Who shares a link to the server.
    pub isolation: Isolation,
    /// The number of links under `isolation: pooled`.
    pub pool_size: usize,
    /// Processes started ahead of need, once the server has been used.
    pub warm: usize,
    /// The most processes of this server at once.
    pub max_processes: usize,
    /// The most calls at once on one link; further calls queue.
    pub max_concurrency: Option<usize>,
    /// The most calls that may wait for a link or a process.
    pub max_queue: usize,
    /// How long a call may wait for a link or a process.
    pub queue_timeout: Period,
    /// How long a call may be silent. Progress restarts it and a pending question pauses it.
    pub request_timeout: Period,
    /// How long a call may take in all.
    pub max_request_time: Period,
    /// How long the server may take to start and answer the handshake.
    pub startup_timeout: Period,
    /// What an owner's next call does after its state on the server was lost.
    pub on_reset: OnReset,
    /// Which tools are offered, and how.
    pub tools: ToolPolicy,
    /// Which prompts are offered, by name.
    pub prompts: Filter,
    /// Which resources are offered, by URI.
    pub resources: Filter,
    /// The limit on calls to this server, from all callers together.
    pub rate_limit: Option<RateLimit>,
    /// Why this server can't be started as configured. It fails alone, with this message.
    #[serde(skip)]
    pub unusable: Option<String>,
}

impl ServerConfig {
    /// The prefix of the server whose key is `name`.
    pub(crate) fn prefix_for<'a>(&'a self, name: &'a str) -> &'a str {
        self.prefix.as_deref().unwrap_or(name)
    }
}

impl Default for ServerConfig {
    fn default() -> Self {
        Self {
            transport: None,
            command: None,
            args: Vec::new(),
            env: BTreeMap::new(),
            cwd: None,
            url: None,
            headers: BTreeMap::new(),
            query: BTreeMap::new(),
            openapi: None,
            operations: IndexMap::new(),
            oauth: None,
            forward: Forward::default(),
            disabled: false,
            required: false,
            prefix: None,
            protocol: Protocol::Auto,
            isolation: Isolation::Session,
            pool_size: 4,
            warm: 1,
            max_processes: 64,
            max_concurrency: None,
            max_queue: 1024,
            queue_timeout: Period::seconds(30),
            request_timeout: Period::seconds(5 * 60),
            max_request_time: Period::seconds(60 * 60),
            startup_timeout: Period::seconds(2 * 60),
            on_reset: OnReset::Fail,
            tools: ToolPolicy::default(),
            prompts: Filter::default(),
            resources: Filter::default(),
            rate_limit: None,
            unusable: None,
        }
    }
}

/// An MCP transport.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum TransportKind {
    /// A child process.
    Stdio,
    /// Streamable HTTP.
    Http,
    /// HTTP+SSE, from 2024-11-05.
    Sse,
}

/// The era that links to a server speak.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Protocol {
    /// The caller's era when the server has it, and otherwise the other.
    Auto,
    /// 2024-11-05 to 2025-11-25.
    Legacy,
    /// 2026-07-28.
    Modern,
}

/// Who shares a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Isolation {
    /// Each owner has its own.
    Session,
    /// One of `poolSize`, leased for one call.
    Pooled,
    /// One for all.
    Shared,
}

/// What follows the loss of an owner's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum OnReset {
    /// One call fails with "state was reset; not run".
    Fail,
    /// The call runs on the fresh state.
    Continue,
}

/// Values taken from each caller. Links and lists are kept apart by them.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Forward {
    /// Upstream headers, by name.
    pub headers: BTreeMap<String, CallerValue>,
    /// Variables of the child's environment, by name.
    pub env: BTreeMap<String, CallerValue>,
}

/// Where one forwarded value comes from. Give `header` or `claim`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CallerValue {
    /// A header of the client's request.
    pub header: Option<String>,
    /// A claim of the caller's token; `sub` is also the name of an API key.
    pub claim: Option<String>,
    /// Text put before the value, such as `Bearer `.
    pub prefix: String,
}
