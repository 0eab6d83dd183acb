//! Response bodies: whole, or a stream that is written as it comes.

use std::{
    any::Any,
    convert::Infallible,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use http_body::{Frame, SizeHint};
use tokio::time::{Instant, Sleep, sleep};

use super::{Front, stream::Attachment};
use crate::{
    observe::Held,
    route::Principal,
    wire::{Rope, sse},
};

/// How soon a stream ends after its token expires or its key is removed.
const ADMISSION_CHECK: Duration = Duration::from_secs(1);

pub(crate) enum Body {
    Whole(Rope),
    Streamed(Pin<Box<dyn http_body::Body<Data = Bytes, Error = Infallible> + Send>>),
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        match self.get_mut() {
            Self::Whole(rope) => Pin::new(rope).poll_frame(context),
            Self::Streamed(stream) => stream.as_mut().poll_frame(context),
        }
    }

    fn is_end_stream(&self) -> bool {
        matches!(self, Self::Whole(rope) if rope.is_empty())
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(rope) => rope.size_hint(),
            Self::Streamed(stream) => stream.size_hint(),
        }
    }
}

pub(super) struct EventBody {
    attachment: Attachment,
    writing: Rope,
    front: Arc<Front>,
    principal: Arc<Principal>,
    keep_alive: Option<Duration>,
    last_write: Instant,
    tick: Pin<Box<Sleep>>,
    /// Whatever has to end when the client leaves.
    _held: (Held, Box<dyn Any + Send>),
}

impl EventBody {
    pub fn new(
        front: &Arc<Front>,
        principal: Arc<Principal>,
        attachment: Attachment,
        first: Rope,
        held: impl Any + Send,
    ) -> Self {
        let keep_alive =
            Some(front.settings.load().keep_alive).filter(|interval| !interval.is_zero());
        Self {
            attachment,
            writing: first,
            front: front.clone(),
            principal,
            keep_alive,
            last_write: Instant::now(),
            tick: Box::pin(sleep(
                keep_alive.map_or(ADMISSION_CHECK, |interval| interval.min(ADMISSION_CHECK)),
            )),
            _held: (front.context().observer.metrics.stream(), Box::new(held)),
        }
    }

    fn next_tick(&self) -> Instant {
        let keep_alive = self.last_write + self.keep_alive.unwrap_or(ADMISSION_CHECK * 3600);
        let admission =
            Some(Instant::now() + ADMISSION_CHECK).filter(|_| !self.principal.is_anonymous());
        admission.map_or(keep_alive, |admission| admission.min(keep_alive))
    }
}

impl http_body::Body for EventBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let this = self.get_mut();
        loop {
            if let Some(chunk) = this.writing.pop_front() {
                return Poll::Ready(Some(Ok(Frame::data(chunk))));
            }
            if !this
                .front
                .settings
                .load()
                .authenticator
                .still_admits(&this.principal)
            {
                return Poll::Ready(None);
            }
            match this.attachment.poll_take(context) {
                Poll::Ready(Some(bytes)) => {
                    (this.writing, this.last_write) = (bytes, Instant::now())
                }
                Poll::Ready(None) => return Poll::Ready(None),
                Poll::Pending => {
                    ready!(this.tick.as_mut().poll(context));
                    if this.last_write.elapsed()
                        >= this.keep_alive.unwrap_or(ADMISSION_CHECK * 3600)
                    {
                        this.writing
                            .push(this.keep_alive.map_or(b"", |_| sse::KEEP_ALIVE));
                        this.last_write = Instant::now();
                    }
                    let next = this.next_tick();
                    this.tick.as_mut().reset(next);
                }
            }
        }
    }
}
