//! HTTP to one server: its credentials, its redirects, and its connections.

mod connect;
mod pool;

use std::sync::{Arc, atomic::AtomicBool};

use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, StatusCode, Uri, header};
use parking_lot::RwLock;
use url::Url;

pub(super) use self::pool::{Pool, Reply};
use super::{Credentials, Fault, fault::explain, oauth::Authorizer, peer::Peer};
use crate::wire::Rope;

/// The charset is stated because some Java servers otherwise read Latin-1.
pub(super) static JSON: HeaderValue = HeaderValue::from_static("application/json; charset=utf-8");
pub(super) static EVENT_STREAM: HeaderValue = HeaderValue::from_static("text/event-stream");

pub(super) const MAX_REDIRECTS: usize = 5;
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

pub(super) fn request(
    method: Method,
    target: Uri,
    headers: HeaderMap,
    body: Rope,
) -> Request<Rope> {
    let mut request = Request::new(body);
    *request.method_mut() = method;
    *request.uri_mut() = target;
    *request.headers_mut() = headers;
    request
}

impl Site {
    pub fn new(peer: Arc<Peer>, address: &str) -> Result<Self, Fault> {
        let invalid =
            |cause: String| Fault::Unreachable(format!("its `url` is not valid: {cause}"));
        let url = Url::parse(address).map_err(|error| invalid(error.to_string()))?;
        let pool = Arc::new(Pool::new(&url, peer.context.clone()).map_err(invalid)?);
        let mut headers = pool.headers(&url);
        headers.extend(credential_headers(&peer, None)?);
        let forwards = |name: &String| name.eq_ignore_ascii_case("authorization");
        let has_own = headers.contains_key(header::AUTHORIZATION)
            || peer.config.forward.headers.keys().any(forwards);
        let authorizer = (!has_own).then(|| Authorizer::new(&peer, address));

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

    pub fn target(&self, url: &Url) -> Result<Uri, Fault> {
        self.pool.target(url)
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
            let authorized = || {
                let (mut headers, body) = build();
                if let Some(bearer) = &bearer {
                    headers.insert(header::AUTHORIZATION, bearer.clone());
                }
                request(method.clone(), target.read().clone(), headers, body)
            };
            let reply = self.pool.send(authorized).await?;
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
        match reply.location(&self.url) {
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
        mut reply: Reply,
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
        // A 403 may be about something else, such as the Host, which only its body says.
        let refusal = match status {
            StatusCode::FORBIDDEN => self.refusal(status, &reply.error_body().await),
            _ => Fault::Status(status, String::new()),
        };
        Err(Fault::Unauthorized(format!("{refusal}: {cause}")))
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
