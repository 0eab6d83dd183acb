//! Checks an issuer's JWTs, and reads a principal from their claims.

use std::{
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use jsonwebtoken::{Algorithm, AlgorithmFamily, Validation, errors::ErrorKind};
use serde_json::{Map, Value};
use url::Url;

use super::{
    Denied, SetupError,
    fingerprint::Fingerprint,
    jwks::{Jwks, KeySet, Source},
};
use crate::{
    config::Jwt,
    route::Principal,
    urls::{is_confidential, is_http},
};

pub(super) struct Issuer {
    config: Jwt,
    audience: Audience,
    algorithms: Vec<Algorithm>,
    /// The scopes that clients are told to ask for.
    scopes: Vec<String>,
    /// Differs once a reload has changed which tokens are accepted, or what they mean.
    setting: Fingerprint,
    jwks: Arc<Jwks>,
}

#[derive(Debug)]
enum Audience {
    Exactly(String),
    /// This URL or any endpoint under it, since a client names the endpoint that it calls.
    Gateway(String),
}

impl Issuer {
    pub fn new(config: &Jwt, public_url: Option<&str>) -> Result<Self, SetupError> {
        let audience = match (&config.audience, public_url.map(Url::parse)) {
            (Some(audience), _) if !audience.is_empty() => Audience::Exactly(audience.clone()),
            (None, Some(Ok(url))) => Audience::Gateway(url.as_str().trim_end_matches('/').into()),
            _ => return Err(SetupError::NoAudience),
        };
        let source = match &config.jwks_url {
            Some(url) => Url::parse(url)
                .ok()
                .filter(is_http)
                .map(Source::Keys)
                .ok_or(SetupError::BadJwksUrl)?,
            None => Url::parse(&config.issuer)
                .ok()
                .filter(is_confidential)
                .map(|url| Source::Issuer {
                    name: config.issuer.clone(),
                    url,
                })
                .ok_or(SetupError::BadIssuer)?,
        };
        let algorithms = config.algorithms.iter().map(|name| {
            let algorithm = name
                .parse()
                .ok()
                .filter(|algorithm| is_public_key(*algorithm));
            algorithm.ok_or_else(|| SetupError::BadAlgorithm(name.clone()))
        });
        let mut scopes = [&config.required_scopes[..], &config.scopes].concat();
        scopes.sort();
        scopes.dedup();
        if let Some(scope) = scopes.iter().find(|scope| !is_scope(scope)) {
            return Err(SetupError::BadScope(scope.clone()));
        }
        Ok(Self {
            setting: Fingerprint::of(format!("{config:?}{audience:?}").as_bytes()),
            config: config.clone(),
            audience,
            algorithms: algorithms.collect::<Result<_, _>>()?,
            scopes,
            jwks: Arc::new(Jwks::new(source)),
        })
    }

    pub fn url(&self) -> &str {
        &self.config.issuer
    }

    pub fn scopes(&self) -> &[String] {
        &self.scopes
    }

    /// The principal of a token that was verified before and still holds.
    pub fn recall(&self, token: &Fingerprint) -> Option<Arc<Principal>> {
        let now = SystemTime::now();
        self.jwks
            .recall(token, now)
            .filter(|principal| principal.expires > Some(now))
    }

    pub fn still_admits(&self, principal: &Principal) -> bool {
        principal.admitted_by == self.setting.0 && principal.expires > Some(SystemTime::now())
    }

    pub async fn verify(
        &self,
        token: &[u8],
        fingerprint: Fingerprint,
    ) -> Result<Arc<Principal>, Denied> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| Denied::Unknown)?;
        let listed = self.algorithms.is_empty() || self.algorithms.contains(&header.alg);
        if !listed || !is_public_key(header.alg) {
            return Err(Denied::Invalid("its signature algorithm is not accepted"));
        }
        let keys = self.jwks.keys_for(header.kid.as_deref()).await?;
        let claims = signed_claims(token, &header, &keys)?;
        let principal = Arc::new(self.principal(claims)?);
        keys.remember(fingerprint, principal.clone());
        Ok(principal)
    }

    fn principal(&self, claims: Map<String, Value>) -> Result<Principal, Denied> {
        let text = |name| claims.get(name).and_then(Value::as_str);
        if text("iss") != Some(&self.config.issuer) {
            return Err(Denied::Invalid("it is from another issuer"));
        }
        if !strings(claims.get("aud")).any(|audience| self.audience.includes(audience)) {
            return Err(Denied::Invalid("it is meant for another audience"));
        }
        if claims.contains_key("cnf") {
            return Err(Denied::Invalid(
                "it is bound to a key, and only bearer tokens are accepted",
            ));
        }
        let subject = text("sub").filter(|subject| !subject.is_empty());
        let subject = subject.ok_or(Denied::Invalid("it has no subject"))?;
        let expires = claims
            .get("exp")
            .and_then(time)
            .ok_or(Denied::Invalid("it has no expiry"))?;
        if expires <= SystemTime::now() {
            return Err(Denied::Expired);
        }
        let scopes: Vec<_> = strings(claims.get("scope").or(claims.get("scp")))
            .flat_map(str::split_ascii_whitespace)
            .map(String::from)
            .collect();
        if !self
            .config
            .required_scopes
            .iter()
            .all(|scope| scopes.contains(scope))
        {
            return Err(Denied::InsufficientScope);
        }
        let mut principal = Principal {
            id: format!("jwt:{subject}").into(),
            subject: Some(subject.into()),
            scopes,
            expires: Some(expires),
            admitted_by: self.setting.0,
            claims,
            ..Principal::default()
        };
        let groups = strings(principal.claim(&self.config.groups_claim));
        principal.groups = groups.map(String::from).collect();
        Ok(principal)
    }
}

impl Audience {
    fn includes(&self, named: &str) -> bool {
        match self {
            Self::Exactly(audience) => named == audience,
            Self::Gateway(base) => Url::parse(named).is_ok_and(|url| {
                let path = url.as_str().trim_end_matches('/').strip_prefix(base);
                path.is_some_and(is_resource_path)
            }),
        }
    }
}

/// Whether a path names the gateway or an endpoint of it, and not another service on its host.
pub(super) fn is_resource_path(path: &str) -> bool {
    matches!(
        path.split('/').collect::<Vec<_>>()[..],
        [""] | ["", "mcp" | "sse"] | ["", "servers" | "profiles", _, "mcp" | "sse"]
    )
}

/// Checks the signature and `nbf`. The library's leeway, a minute, is for `nbf` alone.
fn signed_claims(
    token: &[u8],
    header: &jsonwebtoken::Header,
    keys: &KeySet,
) -> Result<Map<String, Value>, Denied> {
    let mut validation = Validation::new(header.alg);
    validation.required_spec_claims.clear();
    validation.validate_exp = false;
    validation.validate_aud = false;
    validation.validate_nbf = true;
    for key in keys.matching(header) {
        match jsonwebtoken::decode(token, key, &validation) {
            Ok(decoded) => return Ok(decoded.claims),
            Err(error) if *error.kind() == ErrorKind::ImmatureSignature => {
                return Err(Denied::Invalid("it is not valid yet"));
            }
            Err(_) => {}
        }
    }
    Err(Denied::Unknown)
}

/// A published key must never serve as an HMAC secret.
fn is_public_key(algorithm: Algorithm) -> bool {
    algorithm.family() != AlgorithmFamily::Hmac
}

fn is_scope(scope: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_graphic() && !b"\"\\".contains(&byte);
    !scope.is_empty() && scope.bytes().all(allowed)
}

fn time(seconds: &Value) -> Option<SystemTime> {
    UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(seconds.as_f64()?).ok()?)
}

/// The values of a claim that is one string or a list of them.
fn strings(claim: Option<&Value>) -> impl Iterator<Item = &str> {
    let values = match claim {
        Some(Value::Array(values)) => values,
        Some(value) => std::slice::from_ref(value),
        None => &[],
    };
    values.iter().filter_map(Value::as_str)
}
