//! The `gateway` section.

use std::{collections::BTreeMap, path::PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Audit, Auth, Cluster, Period, Profile, RateLimit, Rule, Secret, Size, Tls};

/// The gateway's own settings.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct GatewayConfig {
    /// The address of the MCP listener.
    pub listen: String,
    /// The address of the listener for probes, metrics and the status page.
    pub admin: String,
    /// The address that clients use, without `/mcp`, when a proxy stands in front.
    pub public_url: Option<String>,
    /// Host names accepted beside loopback and that of `publicUrl`.
    pub allowed_hosts: Vec<String>,
    /// Browser origins that may call the gateway, with CORS.
    pub allowed_origins: Vec<String>,
    /// Serves legacy clients without a session id.
    pub stateless: bool,
    /// The time between comments on a quiet stream; `0s` sends none.
    pub keep_alive: Period,
    /// The longest tool or prompt name that merged endpoints offer.
    pub max_name_length: usize,
    /// How long calls in flight may take to finish at shutdown.
    pub drain_timeout: Period,
    /// How long idle callers are remembered.
    pub sessions: Sessions,
    /// Bounds on what callers and servers may use.
    pub limits: Limits,
    /// How callers are authenticated, or `none`. Required off loopback.
    pub auth: Option<Auth>,
    /// Serves the MCP listener over TLS.
    pub tls: Option<Tls>,
    /// Grants. Once there is one, whatever no rule grants is hidden.
    pub rules: Vec<Rule>,
    /// Subsets of the servers, by name.
    pub profiles: BTreeMap<String, Profile>,
    /// The limit on calls for each principal.
    pub rate_limit: Option<RateLimit>,
    /// The file that `trunkline lock` writes. With it, new and changed tools are withheld.
    pub lock_file: Option<PathBuf>,
    /// The file that holds tokens from `trunkline login`.
    pub token_file: Option<PathBuf>,
    /// Writes one JSON line for each call.
    pub audit: Option<Audit>,
    /// Seals request states, task ids and cluster records. The same on every replica.
    pub secret: Option<Secret>,
    /// Earlier secrets, still accepted while a new one rolls out.
    pub previous_secrets: Vec<Secret>,
    /// Shares sessions between replicas.
    pub cluster: Option<Cluster>,
}

impl Default for GatewayConfig {
    fn default() -> Self {
        Self {
            listen: "127.0.0.1:8390".into(),
            admin: "127.0.0.1:8391".into(),
            public_url: None,
            allowed_hosts: Vec::new(),
            allowed_origins: Vec::new(),
            stateless: false,
            keep_alive: Period::seconds(15),
            max_name_length: 64,
            drain_timeout: Period::seconds(20),
            sessions: Sessions::default(),
            limits: Limits::default(),
            auth: None,
            tls: None,
            rules: Vec::new(),
            profiles: BTreeMap::new(),
            rate_limit: None,
            lock_file: None,
            token_file: None,
            audit: None,
            secret: None,
            previous_secrets: Vec::new(),
            cluster: None,
        }
    }
}

/// How long idle callers are remembered.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Sessions {
    /// A session ends after this long with no stream or call.
    pub idle_timeout: Period,
    /// A caller without a session loses its links after this long with no call.
    pub sessionless_idle_timeout: Period,
    /// How long a call waits for a modern client to come back with its answers.
    pub park_timeout: Period,
}

impl Default for Sessions {
    fn default() -> Self {
        Self {
            idle_timeout: Period::seconds(30 * 60),
            sessionless_idle_timeout: Period::seconds(24 * 60 * 60),
            park_timeout: Period::seconds(10 * 60),
        }
    }
}

/// Bounds on what callers and servers may use.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Limits {
    /// The largest message, in either direction.
    pub message_bytes: Size,
    /// The deepest nesting of arrays and objects in a message, at most 2048.
    pub nesting: usize,
    /// The most sessions, and the most sessionless owners.
    pub sessions: usize,
    /// The most calls in flight, parked calls among them.
    pub calls_in_flight: usize,
    /// The most calls in flight for one owner.
    pub calls_per_owner: usize,
    /// The most resource subscriptions for one session or one listen stream.
    pub subscriptions: usize,
    /// The most bytes held for a client that is not reading. Notices beyond it are dropped.
    pub buffered_bytes: Size,
    /// How long a connection may take to send a request's headers, or stay idle between requests.
    pub header_timeout: Period,
    /// How long a request's body may stall, and how long a client may leave a reply unread.
    pub body_timeout: Period,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            message_bytes: Size(64 << 20),
            nesting: 512,
            sessions: 100_000,
            calls_in_flight: 50_000,
            calls_per_owner: 4096,
            subscriptions: 1024,
            buffered_bytes: Size(16 << 20),
            header_timeout: Period::seconds(75),
            body_timeout: Period::seconds(30),
        }
    }
}
