//! Every HTTP request starts here: its guards, its caller, its endpoint and its body.

use std::{borrow::Cow, fmt::Display, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::FutureExt;
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode, Uri, header};
use http_body_util::BodyExt;

use super::{
    Entrance, Front, Mount, Settings, guard,
    reply::{self, Refused, Response},
    session::Sender,
};
use crate::{
    route::{Endpoint, Principal},
    wire::{Frame, Gather, Malformed, TooLong},
};

const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";

#[derive(Clone, Copy, PartialEq)]
enum Door {
    Streamable,
    Sse,
    Messages,
}

/// What a request asks of its endpoint.
pub(super) enum Errand {
    Post(Frame),
    Get,
    Delete,
    OpenSse(Option<Mount>),
    Message(Frame),
}

impl Errand {
    pub fn frame(&self) -> Option<&Frame> {
        match self {
            Self::Post(frame) | Self::Message(frame) => Some(frame),
            _ => None,
        }
    }
}

/// An authenticated request to an endpoint that exists.
pub(super) struct Visit {
    pub endpoint: Endpoint,
    pub principal: Arc<Principal>,
    pub headers: Arc<HeaderMap>,
    pub uri: Uri,
    pub entrance: Entrance,
}

impl Visit {
    pub fn sender(&self) -> Sender {
        Sender {
            principal: self.principal.clone(),
            headers: Some(self.headers.clone()),
        }
    }

    pub fn header(&self, name: impl header::AsHeaderName) -> Option<Cow<'_, str>> {
        self.headers
            .get(name)
            .map(|value| String::from_utf8_lossy(value.as_bytes()))
    }

    pub fn query(&self, key: &str) -> Option<Cow<'_, str>> {
        form_urlencoded::parse(self.uri.query()?.as_bytes())
            .find(|(name, _)| name == key)
            .map(|(_, value)| value)
    }
}

fn parse_path(path: &str) -> Option<(Endpoint, Door)> {
    let (base, door) = path.strip_suffix('/').unwrap_or(path).rsplit_once('/')?;
    let door = match door {
        "mcp" => Door::Streamable,
        "sse" => Door::Sse,
        "messages" => Door::Messages,
        _ => return None,
    };
    let name_after = |prefix| {
        Some(
            percent_encoding::percent_decode_str(base.strip_prefix(prefix)?)
                .decode_utf8()
                .ok()?
                .into(),
        )
    };
    let endpoint = match base {
        "" => Endpoint::Merged,
        _ => name_after("/servers/")
            .map(Endpoint::Server)
            .or_else(|| name_after("/profiles/").map(Endpoint::Profile))?,
    };
    Some((endpoint, door))
}

fn host_of<B>(request: &Request<B>) -> &str {
    let in_target = request
        .uri()
        .authority()
        .map(|authority| authority.as_str());
    in_target
        .or_else(|| request.headers().get(header::HOST)?.to_str().ok())
        .unwrap_or_default()
}

impl Settings {
    fn base_url<B>(&self, request: &Request<B>, entrance: Entrance) -> String {
        let host = host_of(request);
        let mount = request.extensions().get().map_or("", |Mount(path)| path);
        let scheme = if entrance.is_tls { "https" } else { "http" };
        self.public_url
            .clone()
            .unwrap_or_else(|| format!("{scheme}://{host}{mount}"))
    }
}

impl Front {
    pub async fn handle<B>(self: Arc<Self>, request: Request<B>, entrance: Entrance) -> Response
    where
        B: http_body::Body<Data = Bytes, Error: Display> + Send + Unpin + 'static,
    {
        if let Some(response) = self.replica.as_ref().and_then(|it| it.intercept(&request)) {
            return response;
        }
        let settings = self.settings.load_full();
        if let Err(cause) = settings.guard.check_host(host_of(&request), entrance) {
            return self.turn_away("host", StatusCode::FORBIDDEN, cause);
        }
        if let Some(resource) = request.uri().path().strip_prefix(METADATA_PATH) {
            return metadata(&settings, &request, resource, entrance);
        }
        let origin = match settings.guard.check_origin(request.headers(), entrance) {
            Ok(origin) => origin,
            Err(cause) => return self.turn_away("origin", StatusCode::FORBIDDEN, cause),
        };
        let mut response = if request.method() == Method::OPTIONS && origin.is_some() {
            let mut response = reply::empty(StatusCode::NO_CONTENT);
            guard::allow_preflight(request.headers(), response.headers_mut());
            response
        } else {
            self.admit(&settings, request, entrance).await
        };
        if let Some(origin) = origin {
            guard::allow_origin(origin, response.headers_mut());
        }
        response
    }

    async fn admit<B>(
        self: &Arc<Self>,
        settings: &Settings,
        request: Request<B>,
        entrance: Entrance,
    ) -> Response
    where
        B: http_body::Body<Data = Bytes, Error: Display> + Send + Unpin + 'static,
    {
        let (head, mut body) = request.into_parts();
        let principal = match settings.authenticator.authenticate(&head.headers).await {
            Ok(principal) => principal,
            Err(denied) => {
                let request = Request::from_parts(head, ());
                let base = settings.base_url(&request, entrance);
                let challenge =
                    settings
                        .authenticator
                        .challenge(&denied, &base, request.uri().path());
                let mut response =
                    self.turn_away("authentication", denied.status(), denied.to_string());
                response
                    .headers_mut()
                    .extend(challenge.map(|challenge| (header::WWW_AUTHENTICATE, challenge)));
                return response;
            }
        };
        let found = parse_path(head.uri.path())
            .filter(|(endpoint, _)| self.router().serves(endpoint, &principal));
        let Some((endpoint, door)) = found else {
            let advice =
                "No such endpoint. Use /mcp or /sse, also under /servers/NAME and /profiles/NAME";
            return reply::refuse(StatusCode::NOT_FOUND, advice);
        };
        let visit = Visit {
            endpoint,
            principal,
            headers: Arc::new(head.headers),
            uri: head.uri,
            entrance,
        };
        let advice = "Method not allowed. Streamable HTTP is at /mcp, and HTTP+SSE at /sse";
        let errand = match (door, head.method) {
            (Door::Streamable | Door::Messages, Method::POST) => {
                match self.read_frame(&mut body).await {
                    Ok(frame) if door == Door::Streamable => Errand::Post(frame),
                    Ok(frame) => Errand::Message(frame),
                    Err(mut refusal) => {
                        if refusal.status() == StatusCode::PAYLOAD_TOO_LARGE {
                            refusal
                                .headers_mut()
                                .insert(header::CONNECTION, HeaderValue::from_static("close"));
                            discard(body);
                        }
                        return *refusal;
                    }
                }
            }
            (Door::Streamable, Method::GET) => Errand::Get,
            (Door::Streamable, Method::DELETE) => Errand::Delete,
            (Door::Sse, Method::GET) => Errand::OpenSse(head.extensions.get().cloned()),
            (Door::Streamable, _) => return not_allowed("GET, POST, DELETE", advice),
            (Door::Sse, _) => return not_allowed("GET", advice),
            (Door::Messages, _) => return not_allowed("POST", advice),
        };
        match &self.replica {
            None => self.perform(&visit, errand).await,
            Some(replica) => Box::pin(replica.serve(self, &visit, errand)).await,
        }
    }

    pub(super) async fn perform(self: &Arc<Self>, visit: &Visit, errand: Errand) -> Response {
        match errand {
            Errand::Post(frame) => {
                let stateless = self.settings.load().stateless;
                self.post(visit, frame, stateless).await
            }
            Errand::Get => self.get(visit),
            Errand::Delete => self.delete(visit),
            Errand::OpenSse(mount) => self.open_sse(
                visit,
                self.settings.load().public_url.as_deref(),
                mount.as_ref(),
            ),
            Errand::Message(frame) => self.post_message(visit, frame),
        }
    }

    async fn read_frame<B>(&self, body: &mut B) -> Result<Frame, Refused>
    where
        B: http_body::Body<Data = Bytes, Error: Display> + Unpin,
    {
        let limits = &self.context().limits;
        let too_long = |error: TooLong| {
            self.turn_away(
                "message_size",
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("Invalid request: {error}"),
            )
        };
        let mut gather =
            Gather::new(body.size_hint().lower(), limits.message_bytes.0).map_err(too_long)?;
        while !body.is_end_stream() {
            let frame = match body.frame().now_or_never() {
                Some(frame) => frame,
                None => tokio::time::timeout(limits.body_timeout.0, body.frame())
                    .await
                    .map_err(|_| {
                        self.turn_away(
                            "body_timeout",
                            StatusCode::REQUEST_TIMEOUT,
                            "The request's body stalled (gateway.limits.bodyTimeout)".into(),
                        )
                    })?,
            };
            match frame {
                Some(Ok(frame)) => gather
                    .push(frame.into_data().unwrap_or_default())
                    .map_err(too_long)?,
                Some(Err(error)) => {
                    return Err(reply::refuse(
                        StatusCode::BAD_REQUEST,
                        format!("The request's body broke off: {error}"),
                    )
                    .into());
                }
                None => break,
            }
        }
        Frame::parse(gather.finish(), self.context().message_limits())
            .map_err(|malformed| self.reject(malformed).into())
    }

    /// The answer to a message that can't be taken as it is.
    pub(super) fn reject(&self, malformed: Malformed) -> Response {
        self.context().observer.metrics.refused("malformed");
        reply::json(StatusCode::BAD_REQUEST, malformed.into_message().to_rope())
    }

    fn turn_away(&self, reason: &'static str, status: StatusCode, message: String) -> Response {
        self.context().observer.metrics.refused(reason);
        reply::refuse(status, message)
    }
}

/// Many clients read no response until they have sent everything, and would see only a reset.
fn discard(mut body: impl http_body::Body + Send + Unpin + 'static) {
    let read_out = async move { while body.frame().await.is_some_and(|frame| frame.is_ok()) {} };
    tokio::spawn(tokio::time::timeout(Duration::from_secs(5), read_out));
}

pub(super) fn not_allowed(allowed: &'static str, message: &str) -> Response {
    let mut response = reply::refuse(StatusCode::METHOD_NOT_ALLOWED, message);
    response
        .headers_mut()
        .insert(header::ALLOW, HeaderValue::from_static(allowed));
    response
}

/// Public by design: it is how a client finds out where to log in.
fn metadata<B>(
    settings: &Settings,
    request: &Request<B>,
    resource: &str,
    entrance: Entrance,
) -> Response {
    let mut response = match settings
        .authenticator
        .metadata(&settings.base_url(request, entrance), resource)
    {
        Some(_) if request.method() == Method::OPTIONS => reply::empty(StatusCode::NO_CONTENT),
        Some(document) => reply::json(StatusCode::OK, document.to_string().into()),
        None => {
            return reply::refuse(
                StatusCode::NOT_FOUND,
                "This gateway does not use OAuth here",
            );
        }
    };
    guard::allow_preflight(request.headers(), response.headers_mut());
    guard::allow_origin(HeaderValue::from_static("*"), response.headers_mut());
    response
}
