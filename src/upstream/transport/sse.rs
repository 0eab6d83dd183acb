//! HTTP+SSE, from 2024-11-05: one stream from the server, and a POST for each message to it.

use std::{sync::Arc, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use http::{HeaderMap, Method, StatusCode, Uri, header};
use parking_lot::{Mutex, RwLock};

use super::{Outgoing, Receiver, Transport};
use crate::{
    upstream::{
        Credentials, Fault,
        http::{EVENT_STREAM, JSON, Reply, Site},
    },
    wire::{
        Message, Rope,
        sse::{Decoder, Event},
    },
};

/// Spring drops an event that it is asked for while it is still sending the endpoint.
const AFTER_ENDPOINT: Duration = Duration::from_millis(50);

pub(in crate::upstream) struct Sse {
    site: Arc<Site>,
    headers: HeaderMap,
    endpoint: RwLock<Uri>,
    /// Where the endpoint is if the server stands behind a path prefix that it doesn't know of.
    /// Tried once, if the first POST finds nothing.
    behind_prefix: Mutex<Option<Uri>>,
    stream: Mutex<Option<Stream>>,
}

struct Stream(Reply, Decoder);

impl Stream {
    async fn next(&mut self) -> Result<Event, Fault> {
        loop {
            if let Some(event) = self
                .1
                .next()
                .map_err(|error| Fault::Lost(error.to_string()))?
            {
                return Ok(event);
            }
            let ended = || Fault::Lost("its event stream ended".into());
            self.1.push(self.0.chunk().await?.ok_or_else(ended)?);
        }
    }
}

impl Sse {
    pub async fn connect(
        site: Arc<Site>,
        credentials: Option<&Credentials>,
    ) -> Result<Self, Fault> {
        let mut headers = site.headers(credentials);
        headers.insert(header::ACCEPT, EVENT_STREAM.clone());
        let target = RwLock::new(site.target(&site.url)?);
        let mut reply = site
            .send(Method::GET, &target, || (headers.clone(), Rope::default()))
            .await?;
        if !reply.status.is_success() {
            return Err(site.refusal(reply.status, &reply.error_body().await));
        }
        let mut stream = Stream(
            reply,
            Decoder::new(site.peer.context.message_limits().bytes),
        );
        let mut event = stream.next().await?;
        while event.kind != "endpoint" {
            event = stream.next().await?;
        }
        tokio::time::sleep(AFTER_ENDPOINT).await;
        let invalid = |error| Fault::Unreachable(format!("its SSE endpoint is not a URL: {error}"));
        let base = site.url.join(target.read().path()).map_err(invalid)?;
        let endpoint = base
            .join(String::from_utf8_lossy(&event.data).trim())
            .map_err(invalid)?;
        let mut prefixed = base
            .join(&format!(".{}", endpoint.path()))
            .map_err(invalid)?;
        prefixed.set_query(endpoint.query());
        headers.insert(header::CONTENT_TYPE, JSON.clone());
        headers.remove(header::ACCEPT);
        Ok(Self {
            headers,
            endpoint: site.target(&endpoint)?.into(),
            behind_prefix: Some(site.target(&prefixed)?).into(),
            stream: Some(stream).into(),
            site,
        })
    }

    async fn post(&self, outgoing: Outgoing<'_>) -> Result<Option<Message>, Fault> {
        loop {
            let build = || (self.headers.clone(), outgoing.message.to_rope());
            let mut reply = self.site.send(Method::POST, &self.endpoint, build).await?;
            let behind_prefix = self.behind_prefix.lock().take();
            match (reply.status, behind_prefix) {
                (status, _) if status.is_success() => {
                    reply.finish();
                    return Ok(None);
                }
                (StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED, Some(other)) => {
                    *self.endpoint.write() = other
                }
                (StatusCode::NOT_FOUND, None) => return Err(Fault::Forgotten),
                (status, _) => return Err(self.site.refusal(status, &reply.error_body().await)),
            }
        }
    }
}

impl Transport for Sse {
    fn send<'a>(
        &'a self,
        outgoing: Outgoing<'a>,
        _: &'a dyn Receiver,
    ) -> BoxFuture<'a, Result<Option<Message>, Fault>> {
        self.post(outgoing).boxed()
    }

    fn run<'a>(&'a self, receiver: &'a dyn Receiver) -> BoxFuture<'a, Fault> {
        let stream = self.stream.lock().take();
        async move {
            let Some(mut stream) = stream else {
                return std::future::pending().await;
            };
            receiver.set_watching(true);
            loop {
                match stream.next().await {
                    Ok(event) if event.kind.is_empty() => {
                        receiver.parse(event.data, &mut |message| receiver.receive(message, None));
                    }
                    Ok(_) => {}
                    Err(fault) => return fault,
                }
                tokio::task::coop::consume_budget().await;
            }
        }
        .boxed()
    }
}
