//! Streamable HTTP, in both eras.

mod refusals;
mod streams;

use std::{
    sync::{Arc, OnceLock, atomic::Ordering::Relaxed},
    time::Duration,
};

use bytes::Bytes;
use futures_util::{FutureExt, future::BoxFuture};
use http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, header};
use parking_lot::RwLock;
use tokio::{sync::Notify, time::timeout};

use self::streams::deliver;
use super::{Outgoing, Receiver, Transport};
use crate::{
    upstream::{
        Credentials, Fault,
        http::{JSON, Site},
    },
    wire::{BOM, Era, Message, Revision, Rope, headers},
};

/// How long a new link waits for its GET stream, on which a server may ask during the first call.
const GET_STREAM_WAIT: Duration = Duration::from_millis(500);

pub(in crate::upstream) struct Streamable {
    site: Arc<Site>,
    era: Era,
    target: RwLock<Uri>,
    headers: HeaderMap,
    session: RwLock<Option<HeaderValue>>,
    revision: OnceLock<Revision>,
    established: Notify,
    get_answered: Notify,
}

impl Streamable {
    pub fn new(
        site: Arc<Site>,
        era: Era,
        credentials: Option<&Credentials>,
        session: Option<HeaderValue>,
    ) -> Result<Self, Fault> {
        Ok(Self {
            era,
            target: site.target(&site.url)?.into(),
            headers: site.headers(credentials),
            session: session.into(),
            revision: if era == Era::Modern {
                era.latest().into()
            } else {
                OnceLock::new()
            },
            established: Notify::new(),
            get_answered: Notify::new(),
            site,
        })
    }

    fn link_headers(&self) -> HeaderMap {
        let mut map = HeaderMap::with_capacity(self.headers.len() + 6);
        for (name, value) in &self.headers {
            map.insert(name, value.clone());
        }
        if let Some(revision) = self.revision.get() {
            map.insert(
                &headers::VERSION,
                HeaderValue::from_static(revision.as_str()),
            );
        }
        // A second `initialize` starts afresh, whatever id came with the refusal of the first.
        if let Some(session) = self.session_id().filter(|_| self.revision.get().is_some()) {
            map.insert(&headers::SESSION, session);
        }
        map
    }

    fn post_headers(&self, outgoing: Outgoing) -> HeaderMap {
        let mut map = self.link_headers();
        map.insert(header::CONTENT_TYPE, JSON.clone());
        map.insert(
            header::ACCEPT,
            const { HeaderValue::from_static("application/json, text/event-stream") },
        );
        let modern = self.era == Era::Modern;
        if modern {
            map.insert(
                &headers::METHOD,
                headers::encode(&outgoing.message.method()),
            );
        }
        let Some((_, call)) = outgoing.call else {
            return map;
        };
        if let Some(field) = call.request.method.naming_field().filter(|_| modern) {
            let name = call
                .target
                .as_deref()
                .map(Into::into)
                .or_else(|| call.request.get_str(field));
            map.extend(name.map(|name| (headers::NAME.clone(), headers::encode(&name))));
        }
        for (name, value) in &call.headers {
            if modern || !name.as_str().starts_with(headers::PARAM_PREFIX) {
                map.insert(name, value.clone());
            }
        }
        map
    }

    async fn post(
        &self,
        outgoing: Outgoing<'_>,
        receiver: &dyn Receiver,
    ) -> Result<Option<Message>, Fault> {
        let build = || (self.post_headers(outgoing), outgoing.message.to_rope());
        let mut reply = self.site.send(Method::POST, &self.target, build).await?;
        if !reply.status.is_success() {
            return Box::pin(self.read_error(reply, outgoing.call.map(|(id, _)| id)))
                .await
                .map(Some);
        }
        if let (None, Some(session)) = (self.revision.get(), reply.headers.get(&headers::SESSION)) {
            // A copy, since the original shares the connection's read buffer.
            *self.session.write() = HeaderValue::from_bytes(session.as_bytes()).ok();
        }
        let Some((id, _)) = outgoing.call else {
            reply.finish();
            return Ok(None);
        };
        // The first byte says whether this is JSON or a stream; content types are often wrong.
        let mut first = Bytes::new();
        while first.trim_ascii().is_empty() {
            match reply.chunk().await? {
                Some(chunk) => first = chunk,
                // A legacy server may answer on its GET stream.
                None if reply.status == StatusCode::ACCEPTED && self.era == Era::Legacy => {
                    return Ok(None);
                }
                None => return Err(Fault::Lost("its reply was empty".into())),
            }
        }
        let start = first.strip_prefix(BOM).unwrap_or(&first).trim_ascii_start();
        if !matches!(start.first(), Some(b'{' | b'[')) {
            return self.read_stream(reply, first, id, receiver).await.map(Some);
        }
        let body = reply.collect(first, self.limit()).await?;
        let response = deliver(body, Some(id), receiver);
        response
            .map(Some)
            .ok_or_else(|| Fault::Lost("its reply held no valid JSON-RPC response".into()))
    }

    fn limit(&self) -> usize {
        self.site.peer.context.message_limits().bytes
    }
}

impl Transport for Streamable {
    fn send<'a>(
        &'a self,
        outgoing: Outgoing<'a>,
        receiver: &'a dyn Receiver,
    ) -> BoxFuture<'a, Result<Option<Message>, Fault>> {
        self.post(outgoing, receiver).boxed()
    }

    fn run<'a>(&'a self, receiver: &'a dyn Receiver) -> BoxFuture<'a, Fault> {
        async {
            self.established.notified().await;
            if let Some(fault) = Box::pin(self.follow_changes(receiver)).await {
                return fault;
            }
            self.get_answered.notify_one();
            std::future::pending().await
        }
        .boxed()
    }

    fn has_reply_streams(&self) -> bool {
        true
    }

    fn is_stateful(&self) -> bool {
        self.session.read().is_some()
    }

    fn session_id(&self) -> Option<HeaderValue> {
        self.session.read().clone()
    }

    fn set_revision(&self, revision: Revision) {
        let _ = self.revision.set(revision);
    }

    fn connect_changes(&self) -> BoxFuture<'_, ()> {
        self.established.notify_one();
        async {
            let patient = !self.site.delays_get.load(Relaxed);
            if patient
                && timeout(GET_STREAM_WAIT, self.get_answered.notified())
                    .await
                    .is_err()
            {
                self.site.delays_get.store(true, Relaxed);
            }
        }
        .boxed()
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        async {
            if self.is_stateful() {
                let delete = self.site.send(Method::DELETE, &self.target, || {
                    (self.link_headers(), Rope::default())
                });
                if let Ok(Ok(reply)) = timeout(Duration::from_secs(5), delete).await {
                    reply.finish();
                }
            }
        }
        .boxed()
    }
}
