//! The one schema that every dialect maps onto. Doc comments here become the JSON Schema's text.

mod access;
mod cluster;
mod gateway;
mod policy;
mod rest;
mod server;
mod values;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::{access::*, cluster::*, gateway::*, policy::*, rest::*, server::*, values::*};

/// A whole configuration.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// The servers behind the gateway, by name.
    pub mcp_servers: IndexMap<String, ServerConfig>,
    /// The gateway's own settings.
    pub gateway: GatewayConfig,
    /// Credentials that variables and files put into the values above, kept for masking.
    #[serde(skip)]
    pub substituted: Vec<Secret>,
}
