//! Authentication, rates, TLS, auditing and upstream logins.

use std::{collections::BTreeMap, fmt, path::PathBuf, time::Duration};

use schemars::{JsonSchema, Schema, json_schema};
use serde::{
    Deserialize, Deserializer,
    de::{self, MapAccess, Unexpected, Visitor, value::MapAccessDeserializer},
};

use super::{Period, Secret};

/// How callers are authenticated, or `none`. With no key and no issuer, nobody is admitted.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(
    remote = "Self",
    default,
    deny_unknown_fields,
    rename_all = "camelCase"
)]
#[schemars(!remote, transform = or_the_word_none)]
pub struct Auth {
    /// Keys by name, sent as bearer tokens: the key itself, or `sha256:` and its hex digest.
    pub api_keys: BTreeMap<String, Secret>,
    /// Accepts an issuer's bearer JWTs.
    pub jwt: Option<Jwt>,
    /// Set by the word `none`.
    #[serde(skip)]
    pub open: bool,
}

impl Auth {
    /// The setting `auth: none`, which admits every caller.
    pub fn none() -> Self {
        Self {
            open: true,
            ..Self::default()
        }
    }

    /// Whether this is `auth: none`.
    pub fn is_none(&self) -> bool {
        *self == Self::none()
    }
}

impl<'de> Deserialize<'de> for Auth {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AuthVisitor)
    }
}

struct AuthVisitor;

impl<'de> Visitor<'de> for AuthVisitor {
    type Value = Auth;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("`none`, or a map with `apiKeys` or `jwt`")
    }

    fn visit_str<E: de::Error>(self, word: &str) -> Result<Auth, E> {
        match word {
            "none" => Ok(Auth::none()),
            // Not quoted, since it may be a misplaced key.
            _ => Err(E::invalid_value(Unexpected::Other("other text"), &self)),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Auth, A::Error> {
        Auth::deserialize(MapAccessDeserializer::new(map))
    }
}

fn or_the_word_none(schema: &mut Schema) {
    *schema = json_schema!({ "anyOf": [schema, { "type": "string", "const": "none" }] });
}

/// The issuer whose tokens are accepted.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Jwt {
    /// The issuer's URL, exactly as its tokens give it in `iss`.
    pub issuer: String,
    /// The audience that tokens must name. Left out, it is `publicUrl` or an endpoint under it.
    pub audience: Option<String>,
    /// The address of the issuer's keys. Left out, it is discovered.
    pub jwks_url: Option<String>,
    /// The signature algorithms accepted. Left out, every RSA, ECDSA and EdDSA one is.
    #[serde(default)]
    pub algorithms: Vec<String>,
    /// Scopes that every token must have.
    #[serde(default)]
    pub required_scopes: Vec<String>,
    /// Further scopes that clients are told to ask for, such as those that rules name.
    #[serde(default)]
    pub scopes: Vec<String>,
    /// The claim that lists a caller's groups, by name or dotted path.
    #[serde(default = "Jwt::default_groups_claim")]
    pub groups_claim: String,
}

impl Jwt {
    fn default_groups_claim() -> String {
        "groups".into()
    }
}

/// A number of calls in a period.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RateLimit {
    /// The calls allowed in each period. They may all come at once.
    pub requests: u32,
    /// The period. The default is a minute.
    #[serde(default = "RateLimit::default_period")]
    pub per: Period,
}

impl RateLimit {
    /// The period, kept within what the limiters can count.
    pub(crate) fn period(self) -> Duration {
        self.per.0.min(Period::LONGEST)
    }

    fn default_period() -> Period {
        Period::seconds(60)
    }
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
    /// How tokens are obtained.
    pub grant: Grant,
    /// A client id registered in advance.
    pub client_id: Option<String>,
    /// That client's secret.
    pub client_secret: Option<Secret>,
    /// The HTTPS address of a client ID metadata document, for issuers that accept one.
    pub client_metadata_url: Option<String>,
    /// The scopes to ask for. Left out, those that the server names.
    pub scopes: Vec<String>,
    /// The only issuer that the server may name. Needed for one on a private network.
    pub issuer: Option<String>,
    /// The loopback address that the browser returns to. Left out, `/callback` on a free port.
    pub redirect_uri: Option<String>,
}

/// An OAuth grant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Grant {
    /// A person approves in a browser, through `trunkline login`.
    #[default]
    AuthorizationCode,
    /// The gateway presents `clientId` and `clientSecret` by itself.
    ClientCredentials,
}
