//! The ways of carrying messages to a server. A new one implements [`Transport`] in one file here,
//! and is chosen in `dial`.

pub(super) mod pipe;
pub(super) mod rest;
pub(super) mod sse;
pub(super) mod streamable;

use std::{fmt, future};

use bytes::Bytes;
use futures_util::{FutureExt, future::BoxFuture};
use http::HeaderValue;

use super::{Call, Fault, peer::Peer};
use crate::wire::{Frame, Json, Message, Revision};

/// The gateway's own id for a request to a server. It is also the request's progress token.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct UpstreamId(pub u64);

impl UpstreamId {
    /// Some servers echo a number as a string.
    pub fn read(id: Json) -> Option<Self> {
        id.as_i64()
            .or_else(|| id.as_str()?.parse().ok())?
            .try_into()
            .ok()
            .map(Self)
    }
}

impl fmt::Display for UpstreamId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Outgoing<'a> {
    pub message: &'a Message,
    /// Present for a request.
    pub call: Option<(UpstreamId, &'a Call)>,
}

/// Where a transport delivers what it reads.
pub(super) trait Receiver: Send + Sync {
    fn peer(&self) -> &Peer;

    /// `via` is the request whose reply stream carried the message, where there are such streams.
    fn receive(&self, message: Message, via: Option<UpstreamId>);

    /// Says whether the stream that carries changes is connected.
    fn set_watching(&self, watching: bool);

    /// Parses one line or event. Whatever isn't JSON-RPC goes to the log.
    fn parse(&self, bytes: Bytes, visit: &mut dyn FnMut(Message)) {
        let peer = self.peer();
        let noise = |cause| {
            peer.log_noise(format_args!(
                "not MCP ({cause}): {}",
                peer.excerpt(&bytes, 500)
            ));
        };
        match Frame::parse(bytes.clone(), peer.context.message_limits()) {
            Ok(frame) => {
                frame.for_each(|parsed| parsed.map_or_else(|bad| noise(bad.failure), &mut *visit))
            }
            Err(malformed) => match malformed.broken_response(&bytes) {
                Some(error) => visit(error),
                None => noise(malformed.failure),
            },
        }
    }
}

pub(super) trait Transport: Send + Sync {
    /// Sends one message. A request's response is returned if it arrives on the same exchange;
    /// otherwise `run` delivers it.
    fn send<'a>(
        &'a self,
        outgoing: Outgoing<'a>,
        receiver: &'a dyn Receiver,
    ) -> BoxFuture<'a, Result<Option<Message>, Fault>>;

    /// Reads for as long as the link lives, and returns why it ended.
    fn run<'a>(&'a self, _receiver: &'a dyn Receiver) -> BoxFuture<'a, Fault> {
        future::pending().boxed()
    }

    /// Whether each request has a reply stream of its own, which says whose a message is.
    fn has_reply_streams(&self) -> bool {
        false
    }

    /// Whether the server may keep state that is lost with this link.
    fn is_stateful(&self) -> bool {
        true
    }

    /// The id under which another link could take this one's place.
    fn session_id(&self) -> Option<HeaderValue> {
        None
    }

    fn set_revision(&self, _revision: Revision) {}

    /// Called once after a legacy handshake, to connect whatever else carries messages.
    fn connect_changes(&self) -> BoxFuture<'_, ()> {
        future::ready(()).boxed()
    }

    /// Ends the conversation on the server's side.
    fn close(&self) -> BoxFuture<'_, ()> {
        future::ready(()).boxed()
    }
}
