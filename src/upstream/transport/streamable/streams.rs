//! The event streams of streamable HTTP: a request's own, their resumption, and the GET stream.

use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use http::{HeaderValue, Method, StatusCode, header};
use tokio::{
    task::coop,
    time::{Instant, sleep},
};

use super::{GET_STREAM_WAIT, Streamable};
use crate::{
    upstream::{
        Fault,
        backoff::Backoff,
        fault::is_passing,
        http::{EVENT_STREAM, Reply},
        transport::{Receiver, UpstreamId},
    },
    wire::{Era, Kind, Message, Rope, headers, sse::Decoder},
};

/// How many times in a row a broken reply stream is resumed without yielding an event.
const MAX_IDLE_RESUMES: u32 = 4;

impl Streamable {
    /// Reads a reply stream up to its response, resuming it if it breaks.
    pub(super) async fn read_stream(
        &self,
        mut reply: Reply,
        first: Bytes,
        id: UpstreamId,
        receiver: &dyn Receiver,
    ) -> Result<Message, Fault> {
        let mut decoder = Decoder::new(self.limit());
        decoder.push(first);
        let mut idle_resumes = Backoff::default();
        loop {
            let resumed_from = decoder.last_id.clone();
            let broken = match read_events(&mut reply, &mut decoder, Some(id), receiver).await? {
                Ok(response) => {
                    reply.finish();
                    return Ok(response);
                }
                Err(broken) => broken,
            };
            if decoder.last_id != resumed_from {
                idle_resumes = Backoff::default();
            }
            reply = Box::pin(self.resume(&mut decoder, &mut idle_resumes))
                .await
                .ok_or(broken)?;
        }
    }

    async fn resume(&self, decoder: &mut Decoder, attempts: &mut Backoff) -> Option<Reply> {
        decoder
            .last_id
            .as_ref()
            .filter(|_| self.era == Era::Legacy)?;
        while attempts.failures < MAX_IDLE_RESUMES {
            let wait = attempts.fail();
            sleep(decoder.retry.unwrap_or(wait / 4)).await;
            match self.get(decoder).await {
                Ok(reply) if reply.status.is_success() => {
                    // A server that sets `retry` means to be polled, for as long as the call lasts.
                    attempts.failures -=
                        u32::from(decoder.retry.is_some_and(|retry| !retry.is_zero()));
                    return Some(reply);
                }
                // It may not have noticed yet that the old stream is gone.
                Ok(reply) if is_lasting(reply.status) && reply.status != StatusCode::CONFLICT => {
                    break;
                }
                _ => {}
            }
        }
        None
    }

    async fn get(&self, decoder: &mut Decoder) -> Result<Reply, Fault> {
        decoder.restart();
        let last_id = decoder
            .last_id
            .clone()
            .and_then(|id| HeaderValue::from_maybe_shared(id).ok());
        let build = || {
            let mut map = self.link_headers();
            map.insert(header::ACCEPT, EVENT_STREAM.clone());
            map.extend(
                last_id
                    .clone()
                    .map(|id| (headers::LAST_EVENT_ID.clone(), id)),
            );
            (map, Rope::default())
        };
        self.site.send(Method::GET, &self.target, build).await
    }

    /// Keeps the GET stream open. Returns a fault if the session is gone, and `None` if the server
    /// offers no such stream.
    pub(super) async fn follow_changes(&self, receiver: &dyn Receiver) -> Option<Fault> {
        let mut decoder = Decoder::new(self.limit());
        let mut backoff = Backoff::default();
        let mut was_open = false;
        while !self.site.lacks_get.load(Relaxed) {
            let opened = Instant::now();
            let reply = self.get(&mut decoder).await;
            self.get_answered.notify_one();
            match reply {
                Ok(mut reply) if reply.status.is_success() => {
                    was_open = true;
                    if opened.elapsed() < GET_STREAM_WAIT {
                        self.site.delays_get.store(false, Relaxed);
                    }
                    receiver.set_watching(true);
                    let _ = read_events(&mut reply, &mut decoder, None, receiver).await;
                    receiver.set_watching(false);
                }
                Ok(reply) if reply.status == StatusCode::METHOD_NOT_ALLOWED => {
                    self.site.lacks_get.store(true, Relaxed)
                }
                // The replica that had the session may still hold its stream.
                Ok(reply) if reply.status == StatusCode::CONFLICT => {}
                Ok(reply) if is_lasting(reply.status) && !was_open => break,
                Ok(reply) => match self.read_error(reply, None).await {
                    Err(Fault::Forgotten) => return Some(Fault::Forgotten),
                    _ => decoder.last_id = None,
                },
                Err(_) => receiver.peer().health.doubt.notify_one(),
            }
            let wait = backoff.after(opened.elapsed());
            sleep(decoder.retry.unwrap_or_default().max(wait)).await;
        }
        None
    }
}

fn is_lasting(status: StatusCode) -> bool {
    status.is_client_error() && !is_passing(status)
}

/// Passes on the messages of one body or event, except for the response to `id`, which is returned.
pub(super) fn deliver(
    bytes: Bytes,
    id: Option<UpstreamId>,
    receiver: &dyn Receiver,
) -> Option<Message> {
    let mut response = None;
    receiver.parse(bytes, &mut |message| {
        let answers = match message.kind() {
            Kind::Request | Kind::Notification => false,
            // An error on this stream can only be about this request, whatever id it names.
            Kind::Error => id.is_some(),
            Kind::Result => id.is_some() && message.id().and_then(UpstreamId::read) == id,
        };
        if answers {
            response = Some(message)
        } else {
            receiver.receive(message, id)
        }
    });
    response
}

/// Reads a stream until the response to `id`. The inner error is a break that resuming may mend.
async fn read_events(
    reply: &mut Reply,
    decoder: &mut Decoder,
    id: Option<UpstreamId>,
    receiver: &dyn Receiver,
) -> Result<Result<Message, Fault>, Fault> {
    loop {
        while let Some(event) = decoder
            .next()
            .map_err(|error| Fault::Lost(error.to_string()))?
        {
            if event.kind == "endpoint" {
                return Err(Fault::Status(
                    StatusCode::METHOD_NOT_ALLOWED,
                    ": it speaks HTTP+SSE".into(),
                ));
            }
            if let Some(response) = event
                .kind
                .is_empty()
                .then(|| deliver(event.data, id, receiver))
                .flatten()
            {
                return Ok(Ok(response));
            }
            coop::consume_budget().await;
        }
        match reply.chunk().await {
            Ok(Some(chunk)) => decoder.push(chunk),
            Ok(None) => {
                return Ok(Err(Fault::Lost(
                    "its reply ended without a response".into(),
                )));
            }
            Err(broken) => return Ok(Err(broken)),
        }
    }
}
