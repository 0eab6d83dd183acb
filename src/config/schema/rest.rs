//! REST endpoints declared without an OpenAPI document.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::Secret;

/// One REST endpoint, offered as a tool.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct RestOperation {
    /// What the tool does, for the model that chooses it.
    pub description: Option<String>,
    /// The HTTP method. The default is `GET`.
    #[serde(default)]
    pub method: RestMethod,
    /// The path under the server's `url`, with any query. Each `{name}` is a required argument.
    #[serde(default)]
    pub path: Secret,
    /// Further arguments, and the schemas of those in `path`, by name.
    #[serde(default)]
    pub parameters: IndexMap<String, RestParameter>,
    /// The JSON Schema of the request's body, which becomes the argument `body`.
    pub body: Option<Map<String, Value>>,
    /// The media type of the body. The default is `application/json`.
    pub content_type: Option<String>,
}

/// An HTTP method.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum RestMethod {
    /// Read-only.
    #[default]
    #[serde(alias = "get")]
    Get,
    /// Read-only.
    #[serde(alias = "head")]
    Head,
    /// Read-only.
    #[serde(alias = "options")]
    Options,
    /// Neither read-only nor idempotent.
    #[serde(alias = "post")]
    Post,
    /// Idempotent.
    #[serde(alias = "put")]
    Put,
    /// Neither read-only nor idempotent.
    #[serde(alias = "patch")]
    Patch,
    /// Idempotent and destructive.
    #[serde(alias = "delete")]
    Delete,
}

/// One argument of an endpoint. Keys other than these are its JSON Schema; `type` is `string`
/// unless given.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RestParameter {
    /// Where the argument goes when `path` doesn't name it. The default is `query`.
    #[serde(rename = "in")]
    pub place: RestPlace,
    /// Whether the caller must give it. An argument that `path` names always is required.
    pub required: bool,
    /// The argument's JSON Schema.
    #[serde(flatten)]
    pub schema: Map<String, Value>,
}

/// The part of a request that carries an argument.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RestPlace {
    /// A `{name}` in the path.
    Path,
    /// A query parameter.
    #[default]
    Query,
    /// A header.
    Header,
    /// A cookie.
    Cookie,
}
