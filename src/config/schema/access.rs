//! Authentication, rates, TLS, auditing and upstream logins.

use std::{collections::BTreeMap, path::PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Period, Secret};

/// How callers are authenticated.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Auth {
    /// Keys by name, sent as bearer tokens: the key itself, or `sha256:` and its hex digest.
    pub api_keys: BTreeMap<String, Secret>,
    /// Accepts an issuer's bearer JWTs.
    pub jwt: Option<Jwt>,
}

/// The issuer whose tokens are accepted.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Jwt {
    /// The issuer's URL.
    pub issuer: String,
    /// The audience that tokens must name.
    pub audience: Option<String>,
}

/// A number of calls in a period.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RateLimit {
    /// The calls allowed in each period.
    pub requests: u32,
    /// The period.
    pub per: Period,
}

/// The listener's certificate.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    /// A PEM file with the certificate chain.
    pub cert: PathBuf,
    /// A PEM file with the private key.
    pub key: PathBuf,
}

/// The audit log.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Audit {
    /// The file that lines are appended to.
    pub file: PathBuf,
    /// Also records each call's arguments.
    #[serde(default)]
    pub arguments: bool,
}

/// How the gateway logs in to a server.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OAuthClient {
    /// A client id registered in advance.
    pub client_id: Option<String>,
    /// That client's secret.
    pub client_secret: Option<Secret>,
    /// The scopes to ask for.
    pub scopes: Vec<String>,
}
