//! Turns a request's `Authorization` header into a principal, or into a challenge.

use std::sync::Arc;

use http::{HeaderMap, HeaderValue, header::AUTHORIZATION};
use serde_json::{Value, json};

use super::{
    Denied,
    api_keys::ApiKeys,
    fingerprint::Fingerprint,
    issuer::{Issuer, is_resource_path},
};
use crate::{config::Auth, route::Principal};

/// A fault in `gateway.auth`.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SetupError {
    #[error("the API key `{0}` is empty; give it a value or remove it")]
    EmptyKey(String),
    #[error("the API key `{0}` must have 64 hexadecimal digits after `sha256:`")]
    BadDigest(String),
    #[error("the API keys `{0}` and `{1}` are the same; give each its own")]
    SharedKey(String, String),
    #[error(
        "`auth.jwt` needs `audience` or `gateway.publicUrl`, to refuse tokens for other services"
    )]
    NoAudience,
    #[error("`auth.jwt.issuer` must be an https URL, unless it is on loopback or `jwksUrl` is set")]
    BadIssuer,
    #[error("`auth.jwt.jwksUrl` must be an http or https URL")]
    BadJwksUrl,
    #[error("`{0}` is not a public-key signature algorithm; use one such as RS256, ES256 or EdDSA")]
    BadAlgorithm(String),
    #[error("{0:?} is not a scope; list each apart, without spaces or quotes")]
    BadScope(String),
}

pub(crate) struct Authenticator {
    /// Every caller's principal, when the gateway is open.
    anonymous: Option<Arc<Principal>>,
    keys: ApiKeys,
    issuer: Option<Issuer>,
}

impl Authenticator {
    /// Does no I/O. `public_url` is `gateway.publicUrl`, the audience when none is configured;
    /// it must never come from a request, whose `Host` the caller chooses.
    pub fn new(auth: Option<&Auth>, public_url: Option<&str>) -> Result<Self, SetupError> {
        let Some(auth) = auth.filter(|auth| !auth.is_none()) else {
            return Ok(Self {
                anonymous: Some(Arc::default()),
                keys: ApiKeys::default(),
                issuer: None,
            });
        };
        if auth.api_keys.is_empty() && auth.jwt.is_none() {
            tracing::warn!("`gateway.auth` has no key and no issuer, so every caller is refused");
        }
        let issuer = auth.jwt.as_ref().map(|jwt| Issuer::new(jwt, public_url));
        Ok(Self {
            anonymous: None,
            keys: ApiKeys::new(&auth.api_keys)?,
            issuer: issuer.transpose()?,
        })
    }

    pub async fn authenticate(&self, headers: &HeaderMap) -> Result<Arc<Principal>, Denied> {
        if let Some(anonymous) = &self.anonymous {
            return Ok(anonymous.clone());
        }
        let token = bearer_token(headers)?;
        let fingerprint = Fingerprint::of(token);
        if let Some(holder) = self.keys.holder(&fingerprint) {
            return Ok(holder.clone());
        }
        let issuer = self.issuer.as_ref().ok_or(Denied::Unknown)?;
        match issuer.recall(&fingerprint) {
            Some(principal) => Ok(principal),
            // Boxed, so that the rare path doesn't enlarge every request's future.
            None => Box::pin(issuer.verify(token, fingerprint)).await,
        }
    }

    /// Whether a principal admitted earlier, perhaps before a reload, would still be.
    pub fn still_admits(&self, principal: &Principal) -> bool {
        if principal.is_anonymous() {
            self.anonymous.is_some()
        } else if principal.key.is_some() {
            let holder = self.keys.holder(&Fingerprint(principal.admitted_by));
            holder.is_some_and(|holder| holder.id == principal.id)
        } else {
            self.issuer
                .as_ref()
                .is_some_and(|issuer| issuer.still_admits(principal))
        }
    }

    /// The `WWW-Authenticate` value for a request to `path` that was denied.
    pub fn challenge(&self, denied: &Denied, base_url: &str, path: &str) -> Option<HeaderValue> {
        if *denied == Denied::IssuerUnavailable {
            return None;
        }
        let mut parameters = vec![("realm", "trunkline".to_owned())];
        if let Some(code) = denied.code() {
            parameters.push(("error", code.into()));
            parameters.push(("error_description", denied.to_string()));
        }
        if let Some(issuer) = &self.issuer {
            let base_url = base_url.trim_end_matches('/');
            let path = resource_path(path).unwrap_or_default();
            let metadata = format!("{base_url}/.well-known/oauth-protected-resource{path}");
            parameters.push(("resource_metadata", metadata));
            if !issuer.scopes().is_empty() {
                parameters.push(("scope", issuer.scopes().join(" ")));
            }
        }
        let quoted = parameters.iter().map(|(name, value)| {
            let value = value.replace('\\', "%5C").replace('"', "%22");
            format!("{name}=\"{value}\"")
        });
        format!("Bearer {}", quoted.collect::<Vec<_>>().join(", "))
            .try_into()
            .ok()
    }

    /// The protected-resource metadata (RFC 9728) of the endpoint at `path`, or of the whole
    /// gateway for an empty one. It doesn't tell which servers and profiles exist.
    pub fn metadata(&self, base_url: &str, path: &str) -> Option<Value> {
        let issuer = self.issuer.as_ref()?;
        let mut metadata = json!({
            "resource": format!("{}{}", base_url.trim_end_matches('/'), resource_path(path)?),
            "authorization_servers": [issuer.url()],
            "bearer_methods_supported": ["header"],
            "resource_name": "Trunkline",
        });
        if !issuer.scopes().is_empty() {
            metadata["scopes_supported"] = issuer.scopes().into();
        }
        Some(metadata)
    }
}

fn resource_path(path: &str) -> Option<&str> {
    Some(path.trim_end_matches('/')).filter(|path| is_resource_path(path))
}

fn bearer_token(headers: &HeaderMap) -> Result<&[u8], Denied> {
    let mut values = headers.get_all(AUTHORIZATION).iter();
    let value = values.next().ok_or(Denied::Missing)?;
    if values.next().is_some() {
        return Err(Denied::Ambiguous);
    }
    match value.as_bytes().split_at_checked("Bearer ".len()) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case(b"Bearer ") => Ok(token.trim_ascii()),
        _ => Err(Denied::Missing),
    }
}
