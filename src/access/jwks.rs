//! An issuer's signing keys: found, fetched and kept current.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use arc_swap::ArcSwapOption;
use foldhash::HashMap;
use http_body_util::{BodyExt, Limited};
use jsonwebtoken::{
    DecodingKey, Header,
    jwk::{Jwk, PublicKeyUse},
};
use parking_lot::RwLock;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::{sync::Mutex, time::Instant};
use url::Url;

use super::{Denied, fingerprint::Fingerprint};
use crate::{route::Principal, upstream::explain, urls::is_confidential};

/// How long a key that the issuer has withdrawn may still be trusted.
const MAX_AGE: Duration = Duration::from_secs(5 * 60);
/// The least time between fetches, however many tokens name unknown keys.
const PAUSE: Duration = Duration::from_secs(1);
const FETCH_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_DOCUMENT_BYTES: usize = 1 << 20;
const MAX_VERIFIED_TOKENS: usize = 16_384;

pub(super) enum Source {
    Keys(Url),
    Issuer { name: String, url: Url },
}

pub(super) struct Jwks {
    source: Source,
    current: ArcSwapOption<KeySet>,
    /// When the last fetch began. Held during a fetch.
    last_fetch: Arc<Mutex<Option<Instant>>>,
}

pub(super) struct KeySet {
    keys: Vec<(Jwk, DecodingKey)>,
    stale_at: SystemTime,
    /// Tokens that these keys have verified, forgotten along with the keys.
    verified: RwLock<HashMap<Fingerprint, Arc<Principal>>>,
}

#[derive(Debug, thiserror::Error)]
enum FetchError {
    #[error("{}", explain(.0.as_ref()))]
    Request(#[from] Box<dyn std::error::Error + Send + Sync>),
    #[error("no answer came in {FETCH_TIMEOUT:?}")]
    Timeout,
    #[error("its metadata names the issuer {0:?}; set `auth.jwt.issuer` to exactly that")]
    OtherIssuer(String),
    #[error("its metadata has no https `jwks_uri`; set `auth.jwt.jwksUrl`")]
    NoKeys,
}

impl Jwks {
    pub fn new(source: Source) -> Self {
        Self {
            source,
            current: ArcSwapOption::empty(),
            last_fetch: Arc::default(),
        }
    }

    pub fn recall(&self, token: &Fingerprint, now: SystemTime) -> Option<Arc<Principal>> {
        let current = self.current.load();
        let keys = current.as_ref().filter(|keys| keys.stale_at > now)?;
        keys.verified.read().get(token).cloned()
    }

    /// The current keys, fetched anew if they are old or lack this one.
    pub async fn keys_for(self: &Arc<Self>, key_id: Option<&str>) -> Result<Arc<KeySet>, Denied> {
        let asked = Instant::now();
        let known = || {
            self.current
                .load_full()
                .filter(|keys| keys.named(key_id).next().is_some())
        };
        let fresh = || known().filter(|keys| keys.stale_at > SystemTime::now());
        if let Some(keys) = fresh() {
            return Ok(keys);
        }
        let mut last_fetch = match (self.last_fetch.clone().try_lock_owned(), known()) {
            (Ok(last_fetch), _) => last_fetch,
            // One caller waits for a routine refresh, and the others go on.
            (Err(_), Some(keys)) => return Ok(keys),
            (Err(_), None) => self.last_fetch.clone().lock_owned().await,
        };
        if fresh().is_none() && last_fetch.is_none_or(|began| began < asked) {
            let jwks = self.clone();
            // A task, so that a caller who hangs up can't put the refresh off.
            let refresh = tokio::spawn(async move {
                if let Some(began) = *last_fetch {
                    tokio::time::sleep_until(began + PAUSE).await;
                }
                *last_fetch = Some(Instant::now());
                jwks.refresh().await;
                drop(last_fetch);
            });
            refresh.await.map_err(|_| Denied::IssuerUnavailable)?;
        }
        self.current.load_full().ok_or(Denied::IssuerUnavailable)
    }

    /// While the issuer is down, its last keys stay in use.
    async fn refresh(&self) {
        let fetched = tokio::time::timeout(FETCH_TIMEOUT, self.fetch()).await;
        let keys = match fetched.unwrap_or(Err(FetchError::Timeout)) {
            Ok(keys) => Some(keys),
            Err(error) => {
                tracing::warn!(%error, "could not fetch the keys of `auth.jwt.issuer`");
                self.current.load().as_ref().map(|last| last.keys.clone())
            }
        };
        self.current.store(keys.map(|keys| {
            Arc::new(KeySet {
                keys,
                stale_at: SystemTime::now() + MAX_AGE,
                verified: RwLock::default(),
            })
        }));
    }

    async fn fetch(&self) -> Result<Vec<(Jwk, DecodingKey)>, FetchError> {
        #[derive(Deserialize)]
        struct Document {
            keys: Vec<Value>,
        }

        let url = match &self.source {
            Source::Keys(url) => url.clone(),
            Source::Issuer { name, url } => discover(name, url).await?,
        };
        let document: Document = get(url).await?;
        // A key of a kind that isn't understood must not spoil the others.
        let usable = document.keys.into_iter().filter_map(|key| {
            let jwk: Jwk = serde_json::from_value(key).ok()?;
            let key = DecodingKey::from_jwk(&jwk).ok()?;
            let signs = matches!(
                jwk.common.public_key_use,
                None | Some(PublicKeyUse::Signature)
            );
            signs.then_some((jwk, key))
        });
        Ok(usable.collect())
    }
}

impl KeySet {
    /// The keys that may have signed a token with this header.
    pub fn matching<'a>(&'a self, header: &'a Header) -> impl Iterator<Item = &'a DecodingKey> {
        self.named(header.kid.as_deref())
            .filter(|(jwk, _)| {
                jwk.common
                    .key_algorithm
                    .is_none_or(|only| only == header.alg.into())
            })
            .map(|(_, key)| key)
    }

    pub fn remember(&self, token: Fingerprint, principal: Arc<Principal>) {
        let mut verified = self.verified.write();
        if verified.len() >= MAX_VERIFIED_TOKENS {
            verified.clear();
        }
        verified.insert(token, principal);
    }

    fn named(&self, key_id: Option<&str>) -> impl Iterator<Item = &(Jwk, DecodingKey)> {
        let keys = self.keys.iter();
        keys.filter(move |(jwk, _)| key_id.is_none() || jwk.common.key_id.as_deref() == key_id)
    }
}

/// Finds the keys' address in the issuer's metadata, by RFC 8414 and then OpenID Connect.
async fn discover(name: &str, issuer: &Url) -> Result<Url, FetchError> {
    #[derive(Deserialize)]
    struct Metadata {
        issuer: String,
        jwks_uri: Option<String>,
    }

    let path = issuer.path().trim_end_matches('/');
    let mut paths = vec![
        format!("/.well-known/oauth-authorization-server{path}"),
        format!("/.well-known/openid-configuration{path}"),
        format!("{path}/.well-known/openid-configuration"),
    ];
    paths.dedup();
    let mut failure = FetchError::NoKeys;
    for path in paths {
        let mut url = issuer.clone();
        url.set_path(&path);
        failure = match get::<Metadata>(url).await {
            Ok(metadata) if metadata.issuer != name => FetchError::OtherIssuer(metadata.issuer),
            Ok(metadata) => match metadata.jwks_uri.as_deref().map(Url::parse) {
                Some(Ok(keys)) if is_confidential(&keys) => return Ok(keys),
                _ => FetchError::NoKeys,
            },
            Err(_) if matches!(failure, FetchError::OtherIssuer(_)) => failure,
            Err(error) => error.into(),
        };
    }
    Err(failure)
}

async fn get<T: DeserializeOwned>(url: Url) -> Result<T, Box<dyn std::error::Error + Send + Sync>> {
    // `https_only` keeps a redirect from leaving TLS.
    let client = reqwest::Client::builder()
        .https_only(url.scheme() == "https")
        .build()?;
    let response = client
        .get(url)
        .send()
        .await
        .and_then(reqwest::Response::error_for_status);
    let body = reqwest::Body::from(response.map_err(reqwest::Error::without_url)?);
    let body = Limited::new(body, MAX_DOCUMENT_BYTES).collect().await?;
    Ok(serde_json::from_slice(&body.to_bytes())?)
}
