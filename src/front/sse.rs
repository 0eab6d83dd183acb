//! HTTP+SSE, from 2024-11-05: the session is its one stream, and messages are posted beside it.

use std::sync::Arc;

use http::StatusCode;

use super::{
    Front, Mount,
    exchange::pump,
    http::Visit,
    reply::{self, Response},
    session::{Session, SessionKind},
    streamable::unknown_session,
};
use crate::wire::{Frame, Revision};

pub(super) const SESSION_PARAMETER: &str = "sessionId";

struct EndsWithStream(Arc<Front>, Arc<Session>);

impl Drop for EndsWithStream {
    fn drop(&mut self) {
        self.0.registry.end(&self.1);
    }
}

impl Front {
    pub(super) fn open_sse(
        self: &Arc<Self>,
        visit: &Visit,
        public_url: Option<&str>,
        mount: Option<&Mount>,
    ) -> Response {
        let session = match self.new_session(visit, SessionKind::Sse) {
            Ok(session) => session,
            Err(refusal) => return *refusal,
        };
        self.registry.add(session.clone());
        // A path, since clients refuse an endpoint on another origin than the one that they used.
        let public = public_url.and_then(|url| url::Url::parse(url).ok());
        let prefix = public
            .as_ref()
            .map(url::Url::path)
            .or(mount.map(|mount| &*mount.0))
            .unwrap_or_default()
            .trim_end_matches('/');
        let (base, _) = visit
            .uri
            .path()
            .trim_end_matches('/')
            .rsplit_once('/')
            .unwrap_or_default();
        let first = format!(
            "event: endpoint\ndata: {prefix}{base}/messages?{SESSION_PARAMETER}={}\n\n",
            session.id
        );
        let mut response = reply::events(
            self,
            visit.principal.clone(),
            session.main.attach(None),
            first.into(),
            EndsWithStream(self.clone(), session.clone()),
        );
        // A replica registers it before the client hears of it.
        response.extensions_mut().insert(session);
        response
    }

    pub(super) fn post_message(&self, visit: &Visit, frame: Frame) -> Response {
        let Some(id) = visit.query(SESSION_PARAMETER) else {
            return reply::refuse(
                StatusCode::BAD_REQUEST,
                "sessionId is missing; post to the address in the stream's endpoint event",
            );
        };
        let session = self
            .registry
            .session(&id, &visit.endpoint, &visit.principal);
        let Some(session) = session.filter(|session| session.kind == SessionKind::Sse) else {
            return unknown_session();
        };
        if session.main.is_full() {
            return reply::unavailable(
                "The session's stream is not being read (gateway.limits.bufferedBytes)",
            );
        }
        if let Frame::Batch(batch) = &frame
            && let Err(malformed) = self.check_batch(
                batch,
                session
                    .client()
                    .map_or(Revision::Nov2024, |client| client.revision),
            )
        {
            return self.reject(malformed);
        }
        frame.for_each(|message| {
            if let Some(exchange) = session.receive(message, visit.sender()) {
                let stream = session.main.clone();
                tokio::spawn(async move { pump(exchange, &stream).await });
            }
        });
        reply::empty(StatusCode::ACCEPTED)
    }
}
