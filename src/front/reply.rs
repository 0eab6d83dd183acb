//! HTTP responses: plain JSON for a prompt outcome, and otherwise a stream.

use std::{any::Any, pin::pin, sync::Arc, time::Duration};

use futures_util::StreamExt;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use smallvec::SmallVec;
use tokio_util::task::AbortOnDropHandle;

use super::{
    Front,
    body::{Body, EventBody},
    exchange::{Outgoing, Source, pump},
    session::Session,
    stream::{self, Attachment, Framing},
};
use crate::{
    route::Principal,
    wire::{Era, Failure, Kind, Message, Rope, code},
};

pub(crate) type Response = http::Response<Body>;

/// A refusal, boxed to keep the usual result small.
pub(super) type Refused = Box<Response>;

/// How long a reply may take and still be plain JSON.
const PROMPT: Duration = Duration::from_secs(1);

pub(super) fn empty(status: StatusCode) -> Response {
    let mut response = Response::new(Body::Whole(Rope::default()));
    *response.status_mut() = status;
    response
}

pub(super) fn json(status: StatusCode, body: Rope) -> Response {
    let mut response = empty(status).map(|_| Body::Whole(body));
    response.headers_mut().insert(
        header::CONTENT_TYPE,
        const { HeaderValue::from_static("application/json") },
    );
    response
}

/// An error about the HTTP request as a whole.
pub(super) fn refuse(status: StatusCode, message: impl Into<String>) -> Response {
    json(
        status,
        Failure::new(code::INVALID_REQUEST, message)
            .into_message(b"null")
            .to_rope(),
    )
}

/// A refusal that the client may try again.
pub(super) fn unavailable(message: impl Into<String>) -> Response {
    let mut response = refuse(StatusCode::SERVICE_UNAVAILABLE, message);
    response
        .headers_mut()
        .insert(header::RETRY_AFTER, HeaderValue::from(1));
    response
}

/// Legacy clients take an error status for the end of their session, so only modern ones get one.
pub(super) fn status_of(response: &Message, era: Era) -> StatusCode {
    match response.error_code().filter(|_| era == Era::Modern) {
        Some(code::METHOD_NOT_FOUND) => StatusCode::NOT_FOUND,
        Some(code::HEADER_MISMATCH | code::MISSING_CAPABILITY | code::UNSUPPORTED_VERSION) => {
            StatusCode::BAD_REQUEST
        }
        _ => StatusCode::OK,
    }
}

pub(super) fn events(
    front: &Arc<Front>,
    principal: Arc<Principal>,
    attachment: Attachment,
    first: Rope,
    held: impl Any + Send,
) -> Response {
    let mut response = Response::new(Body::Streamed(Box::pin(EventBody::new(
        front, principal, attachment, first, held,
    ))));
    let headers = response.headers_mut();
    headers.insert(
        header::CONTENT_TYPE,
        HeaderValue::from_static("text/event-stream"),
    );
    headers.insert(
        header::CACHE_CONTROL,
        HeaderValue::from_static("no-cache, no-transform"),
    );
    headers.insert(
        HeaderName::from_static("x-accel-buffering"),
        HeaderValue::from_static("no"),
    );
    response
}

/// Which kinds of reply a client takes. One that names neither gets either.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Accepts {
    Either,
    OnlyJson,
    OnlyEvents,
}

impl Accepts {
    pub fn read(headers: &HeaderMap) -> Self {
        let values = headers.get_all(header::ACCEPT);
        if values
            .iter()
            .next()
            .is_none_or(|value| value == "application/json, text/event-stream")
        {
            return Self::Either;
        }
        let names = |kind: &str| {
            values.iter().any(|value| {
                value
                    .to_str()
                    .is_ok_and(|text| text.to_ascii_lowercase().contains(kind))
            })
        };
        match (names("application/json"), names("text/event-stream")) {
            _ if names("*/*") => Self::Either,
            (true, false) => Self::OnlyJson,
            (false, true) => Self::OnlyEvents,
            _ => Self::Either,
        }
    }
}

/// How the messages of a POST go back.
pub(super) struct Replier<'a> {
    pub front: &'a Arc<Front>,
    pub principal: &'a Arc<Principal>,
    pub session: Option<&'a Arc<Session>>,
    pub era: Era,
    pub accepts: Accepts,
    pub is_batch: bool,
}

impl Replier<'_> {
    pub async fn reply(&self, mut source: impl Source) -> Response {
        let mut early = SmallVec::<[Outgoing; 1]>::new();
        let mut deadline = pin!(tokio::time::sleep(PROMPT));
        loop {
            let next = tokio::select! {
                biased;
                next = source.next() => next,
                () = &mut deadline, if self.accepts != Accepts::OnlyJson => break,
            };
            match next {
                Some(outgoing) if matches!(outgoing.message.kind(), Kind::Result | Kind::Error) => {
                    early.push(outgoing)
                }
                Some(outgoing) if self.accepts == Accepts::OnlyJson => {
                    if let Some(session) = self.session {
                        session.divert(&outgoing.message);
                    }
                }
                Some(outgoing) => {
                    early.push(outgoing);
                    break;
                }
                None => {
                    let response = self.whole(&early);
                    let wants_events = self.accepts == Accepts::OnlyEvents
                        || early.is_empty() && self.accepts == Accepts::Either;
                    if wants_events && response.status().is_success() {
                        break;
                    }
                    return response;
                }
            }
        }
        self.streamed(&early, source)
    }

    fn whole(&self, responses: &[Outgoing]) -> Response {
        match responses {
            [] => empty(StatusCode::ACCEPTED),
            [
                Outgoing {
                    message,
                    retry_after: Some(wait),
                },
            ] if !self.is_batch => {
                let mut response = json(StatusCode::TOO_MANY_REQUESTS, message.to_rope());
                response.headers_mut().insert(
                    header::RETRY_AFTER,
                    (wait.as_secs_f64().ceil().max(1.0) as u64).into(),
                );
                response
            }
            [only] if !self.is_batch => {
                json(status_of(&only.message, self.era), only.message.to_rope())
            }
            all => json(
                StatusCode::OK,
                Message::batch(all.iter().map(|outgoing| &outgoing.message)),
            ),
        }
    }

    /// A task feeds the stream, so that a call's timeouts run whether or not its client reads.
    fn streamed(&self, early: &[Outgoing], source: impl Source) -> Response {
        let stream = match self.session {
            Some(session) => session.open_stream(),
            None => stream::Stream::new(
                Framing::Events,
                self.front.context().limits.buffered_bytes.0,
            ),
        };
        let first = self
            .session
            .map(|session| session.opening_of(&stream))
            .unwrap_or_default();
        let attachment = stream.attach(None);
        for outgoing in early {
            stream.send(&outgoing.message);
        }
        let attendance = source.attendance();
        let feeding = tokio::spawn(async move {
            pump(source, &stream).await;
            stream.finish();
        });
        let cancels = (self.era == Era::Modern).then(|| AbortOnDropHandle::new(feeding));
        events(
            self.front,
            self.principal.clone(),
            attachment,
            first,
            (cancels, attendance),
        )
    }
}
