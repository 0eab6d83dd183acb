//! Sending a request to its owner's holder, and relaying the response as it comes.

use std::{convert::Infallible, mem};

use bytes::Bytes;
use futures_util::stream;
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use http_body_util::StreamBody;
use serde_json::json;
use tokio_util::{sync::CancellationToken, task::task_tracker::TaskTrackerToken};

use super::{
    Replica,
    claim::{Claim, Conduct},
};
use crate::{
    cluster::{HopError, Peer},
    front::{
        Front,
        body::Body,
        http::{Errand, Visit},
        reply::{self, Response},
    },
    wire::{Failure, Frame, Message, Rope, sse},
};

/// These describe one connection, or one framing of the body.
const NOT_PASSED_ON: [HeaderName; 7] = [
    header::CONNECTION,
    header::CONTENT_LENGTH,
    header::EXPECT,
    header::TE,
    header::TRAILER,
    header::TRANSFER_ENCODING,
    header::UPGRADE,
];

fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    for name in NOT_PASSED_ON {
        headers.remove(name);
    }
    headers
}

fn lost(id: Option<&Bytes>) -> Message {
    let message = "The gateway's replica that had this call was lost. The call may have run";
    Failure::internal("lost", message)
        .with_data(json!({ "reason": "lost", "mayHaveRun": true }))
        .into_message(id.map_or(b"null", |id| id))
}

impl Replica {
    /// `None` if the request can safely be sent again.
    pub(super) async fn forward(
        &self,
        front: &Front,
        peer: &Peer,
        visit: &Visit,
        errand: &Errand,
        claim: &Claim,
    ) -> Option<Response> {
        let (method, body) = match (errand, errand.frame()) {
            (_, Some(Frame::Single(message))) => (Method::POST, message.to_rope().into_bytes()),
            (_, Some(Frame::Batch(batch))) => (Method::POST, batch.root().share()),
            (Errand::Delete, _) => (Method::DELETE, Bytes::new()),
            _ => (Method::GET, Bytes::new()),
        };
        let mut headers = end_to_end((*visit.headers).clone());
        // HTTP/2, in an application that embeds the gateway, has the host in the target.
        let host = visit.uri.authority().map(|it| it.as_str().try_into());
        headers.extend(
            host.and_then(Result::ok)
                .map(|it: HeaderValue| (header::HOST, it)),
        );
        let target = visit.uri.path_and_query().map_or("/", |it| it.as_str());
        let relayed = match peer.send(method, target, headers, body).await {
            Ok(response) => self.relay(front, peer, claim, response).await,
            Err(HopError::Undelivered) => return None,
            Err(HopError::Broken) => None,
        };
        front.context().observer.metrics.clustered("forwarded");
        if relayed.is_some() || matches!(claim.conduct, Conduct::Query | Conduct::Stream) {
            return relayed;
        }
        // A legacy client takes an error status for the end of its session.
        let status = match (errand, &claim.id) {
            (Errand::Post(_), Some(_)) => StatusCode::OK,
            _ => StatusCode::BAD_GATEWAY,
        };
        Some(reply::json(status, lost(claim.id.as_ref()).to_rope()))
    }

    /// `None` if a whole body broke off.
    async fn relay(
        &self,
        front: &Front,
        peer: &Peer,
        claim: &Claim,
        mut source: reqwest::Response,
    ) -> Option<Response> {
        let mut response = reply::empty(source.status());
        *response.headers_mut() = end_to_end(mem::take(source.headers_mut()));
        let is_standing = claim.conduct == Conduct::Stream;
        let mut relay = Relay {
            source,
            gone: peer.gone.clone(),
            closing: is_standing.then(|| front.closing.child_token()),
            id: claim.id.clone(),
            _request: (!is_standing).then(|| self.requests.token()),
        };
        *response.body_mut() = if relay.source.content_length().is_some() {
            let mut whole = Rope::default();
            while let Some(chunk) = relay.next().await.ok()? {
                whole.share(&chunk, &chunk);
            }
            Body::Whole(whole)
        } else {
            let chunks = stream::unfold(Some(relay), async |relay| {
                let mut relay = relay?;
                let (chunk, rest) = match relay.next().await {
                    Ok(chunk) => (chunk?, Some(relay)),
                    Err(Broken) => (relay.last_words()?, None),
                };
                Some((Ok::<_, Infallible>(http_body::Frame::data(chunk)), rest))
            });
            Body::Streamed(Box::pin(StreamBody::new(chunks)))
        };
        Some(response)
    }
}

struct Broken;

/// Dropping it closes the hop, which the holder takes as it would the client's leaving.
struct Relay {
    source: reqwest::Response,
    gone: CancellationToken,
    /// A standing stream ends when this replica closes, and its client connects again.
    closing: Option<CancellationToken>,
    id: Option<Bytes>,
    _request: Option<TaskTrackerToken>,
}

impl Relay {
    async fn next(&mut self) -> Result<Option<Bytes>, Broken> {
        let closing = self.closing.as_ref().unwrap_or(&self.gone);
        tokio::select! {
            biased;
            chunk = self.source.chunk() => chunk.map_err(|_| Broken),
            () = self.gone.cancelled() => Err(Broken),
            () = closing.cancelled() => Ok(None),
        }
    }

    /// An error for the request, so that its client doesn't wait for an answer in vain.
    fn last_words(&self) -> Option<Bytes> {
        let id = self.id.as_ref().filter(|_| self.closing.is_none())?;
        let mut bytes = Rope::default();
        // Ends whatever event was cut short.
        bytes.push(b"\n\n");
        sse::write(None, &lost(Some(id)), &mut bytes);
        Some(bytes.into_bytes())
    }
}
