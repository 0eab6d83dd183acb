//! REST endpoints declared without an OpenAPI document.

use schemars::JsonSchema;
use serde::Deserialize;

/// One REST endpoint, offered as a tool.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RestOperation {
    /// The path under the server's `url`.
    pub path: String,
}
