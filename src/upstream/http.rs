//! HTTP to one server: its credentials, its redirects, and its connections.

mod connect;
mod pool;

use std::sync::{Arc, atomic::AtomicBool};

use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, StatusCode, Uri, header};
use parking_lot::RwLock;
use url::{Position, Url};

pub(super) use self::pool::Reply;
use self::{connect::Connector, pool::Pool};
use super::{Credentials, Fault, fault::explain, oauth::Authorizer, peer::Peer};
use crate::wire::Rope;

/// The charset is stated because some Java servers otherwise read Latin-1.
pub(super) static JSON: HeaderValue = HeaderValue::from_static("application/json; charset=utf-8");
pub(super) static EVENT_STREAM: HeaderValue = HeaderValue::from_static("text/event-stream");

const MAX_REDIRECTS: usize = 5;
const MAX_TOKEN_RENEWALS: usize = 2;

pub(super) struct Site {
    pub url: Url,
    pub peer: Arc<Peer>,
    /// The server has refused a GET stream.
    pub lacks_get: AtomicBool,
    /// The server sends a GET stream's headers only with its first event.
    pub delays_get: AtomicBool,
    pool: Arc<Pool>,
    headers: HeaderMap,
    authorizer: Option<Authorizer>,
}

/// The configured headers, and the caller's forwarded ones.
pub(super) fn credential_headers(
    peer: &Peer,
    given: Option<&Credentials>,
) -> Result<HeaderMap, Fault> {
    let mut headers = HeaderMap::new();
    for (name, value) in &peer.config.headers {
        let header = HeaderName::try_from(name)
            .ok()
            .zip(HeaderValue::try_from(&value.0).ok());
        let invalid =
            || Fault::Unreachable(format!("its header {name:?} is not a valid HTTP header"));
        headers.extend([header.ok_or_else(invalid)?]);
    }
    for (name, value) in given.iter().flat_map(|given| &given.headers) {
        headers.insert(name, value.clone());
    }
    Ok(headers)
}

impl Site {
    pub fn new(peer: Arc<Peer>, address: &str) -> Result<Self, Fault> {
        let invalid =
            |cause: String| Fault::Unreachable(format!("its `url` is not valid: {cause}"));
        let url = Url::parse(address).map_err(|error| invalid(error.to_string()))?;
        let connector = Connector::new(&url, peer.context.clone()).map_err(invalid)?;
        let mut headers = connector.headers(&url);
        headers.extend(credential_headers(&peer, None)?);
        let forwards = |name: &String| name.eq_ignore_ascii_case("authorization");
        let has_own = headers.contains_key(header::AUTHORIZATION)
            || peer.config.forward.headers.keys().any(forwards);
        let authorizer = (!has_own).then(|| Authorizer::new(&peer, address));
        let pool = Arc::new(Pool::new(connector));
        Ok(Self {
            url,
            peer,
            lacks_get: Default::default(),
            delays_get: Default::default(),
            pool,
            headers,
            authorizer,
        })
    }

    /// The request target for `url`'s path on this site, whatever host `url` names.
    pub fn target(&self, url: &Url) -> Result<Uri, Fault> {
        let path = &url[Position::BeforePath..Position::AfterQuery];
        self.pool
            .connector
            .target(path)
            .map_err(|error| Fault::Unreachable(format!("invalid path: {error}")))
    }

    /// The headers that every request of one link carries.
    pub fn headers(&self, credentials: Option<&Credentials>) -> HeaderMap {
        let mut headers = self.headers.clone();
        for (name, value) in credentials.iter().flat_map(|given| &given.headers) {
            headers.insert(name, value.clone());
        }
        headers
    }

    pub fn close_idle_connections(&self) {
        self.pool.prune();
    }

    /// Sends what `build` makes, again after a redirect or a renewed token, neither of which lets
    /// a request start. A redirect updates `target`.
    pub async fn send(
        &self,
        method: Method,
        target: &RwLock<Uri>,
        build: impl Fn() -> (HeaderMap, Rope),
    ) -> Result<Reply, Fault> {
        let mut redirects = 0;
        let mut renewals = 0;
        loop {
            let bearer = match &self.authorizer {
                Some(authorizer) => authorizer.bearer().await.map_err(unauthorized)?,
                None => None,
            };
            let request = || {
                let (headers, body) = build();
                let mut request = Request::new(body);
                *request.method_mut() = method.clone();
                *request.uri_mut() = target.read().clone();
                *request.headers_mut() = headers;
                if let Some(bearer) = &bearer {
                    request
                        .headers_mut()
                        .insert(header::AUTHORIZATION, bearer.clone());
                }
                request
            };
            let reply = self.pool.send(request).await?;
            match reply.status.as_u16() {
                301 | 302 | 307 | 308 => {
                    redirects += 1;
                    *target.write() = self.follow(&reply, redirects)?;
                }
                401 | 403 => {
                    renewals += 1;
                    Box::pin(self.reauthorize(reply, bearer, renewals)).await?;
                }
                _ => return Ok(reply),
            }
        }
    }

    /// A server behind a TLS terminator names itself with `http`, so the scheme is not compared.
    /// The request stays on this site's connections in any case.
    fn follow(&self, reply: &Reply, count: usize) -> Result<Uri, Fault> {
        let location = reply
            .headers
            .get(header::LOCATION)
            .and_then(|value| value.to_str().ok());
        match location.and_then(|location| self.url.join(location).ok()) {
            Some(to)
                if count <= MAX_REDIRECTS
                    && (to.host(), to.port()) == (self.url.host(), self.url.port()) =>
            {
                self.target(&to)
            }
            to => {
                let to = to
                    .map(|to| to.origin().ascii_serialization())
                    .unwrap_or_default();
                let advice = format!(
                    "a redirect to {to} that is not followed; if you trust it, set `url` to it"
                );
                Err(Fault::Unreachable(format!(
                    "it answered HTTP {}, {advice}",
                    reply.status
                )))
            }
        }
    }

    async fn reauthorize(
        &self,
        reply: Reply,
        sent: Option<HeaderValue>,
        count: usize,
    ) -> Result<(), Fault> {
        let status = reply.status;
        let challenge = reply
            .headers
            .get(header::WWW_AUTHENTICATE)
            .and_then(|value| value.to_str().ok());
        let cause = match &self.authorizer {
            Some(authorizer) if count <= MAX_TOKEN_RENEWALS => {
                match authorizer
                    .challenged(status, challenge, sent.as_ref())
                    .await
                {
                    Ok(()) => return Ok(()),
                    Err(error) => error.to_string(),
                }
            }
            _ => "check the credentials that are configured for it".into(),
        };
        Err(Fault::Unauthorized(format!(
            "it answered HTTP {status}: {cause}"
        )))
    }

    /// The fault for an unexpected status, with the start of the body.
    pub fn refusal(&self, status: StatusCode, body: &[u8]) -> Fault {
        let detail = self.peer.excerpt(body, 300);
        Fault::Status(
            status,
            if detail.is_empty() {
                detail
            } else {
                format!(": {detail}")
            },
        )
    }
}

fn unauthorized(error: impl std::error::Error) -> Fault {
    Fault::Unauthorized(explain(&error))
}
