//! Replicas that share sessions.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Secret;

/// Where replicas meet.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Cluster {
    /// The Valkey or Redis address, such as `redis://valkey:6379`.
    pub store: Secret,
    /// The address at which other replicas reach this one. The default is the listen address.
    pub advertise: Option<String>,
}
