//! One client request in progress, as the messages that go back to the client.

use std::{
    collections::VecDeque,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream::SelectAll};

use super::{session::Session, stream};
use crate::{
    upstream::{Event, Events, Sink},
    wire::{Failure, Malformed, Message},
};

pub(super) struct Outgoing {
    pub message: Message,
    /// Set on a response that refuses for the caller's rate.
    pub retry_after: Option<Duration>,
}

impl From<Message> for Outgoing {
    fn from(message: Message) -> Self {
        Self {
            message,
            retry_after: None,
        }
    }
}

#[derive(Default)]
pub(super) struct Exchange {
    /// The client's own id.
    id: Bytes,
    events: Option<Events>,
    ready: VecDeque<Outgoing>,
    /// The session that can cancel the request and put its questions, and its number there.
    session: Option<(Arc<Session>, u64)>,
    /// Dropping it cancels nothing, as a legacy client's disconnect doesn't.
    outlives_client: bool,
    has_asked: bool,
}

impl Exchange {
    pub fn new(id: Bytes, events: Events) -> Self {
        Self {
            id,
            events: Some(events),
            ready: Default::default(),
            session: Default::default(),
            outlives_client: false,
            has_asked: false,
        }
    }

    pub fn refusal(malformed: Malformed) -> Self {
        Self::answered(Some(malformed.into_message().into()))
    }

    pub fn answered(response: Option<Outgoing>) -> Self {
        let mut exchange = Self::default();
        exchange.ready.extend(response);
        exchange
    }

    pub fn outliving_client(mut self) -> Self {
        self.outlives_client = true;
        self
    }

    pub fn within(mut self, session: &Arc<Session>) -> Self {
        self.session = self.sink().map(|sink| {
            (
                session.clone(),
                session.enter(self.id.clone(), sink.clone()),
            )
        });
        self
    }

    fn sink(&self) -> Option<&Sink> {
        self.events.as_ref().map(Events::sink)
    }
}

impl Stream for Exchange {
    type Item = Outgoing;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Outgoing>> {
        let this = self.get_mut();
        loop {
            if let Some(outgoing) = this.ready.pop_front() {
                return Poll::Ready(Some(outgoing));
            }
            let Some(events) = &mut this.events else {
                return Poll::Ready(None);
            };
            let response = match ready!(events.poll_next(context)) {
                Some(Event::Notice(notice)) => return Poll::Ready(Some(notice.into())),
                Some(Event::Ask(ask)) => {
                    let Some((session, _)) = &this.session else {
                        continue;
                    };
                    this.has_asked = true;
                    return Poll::Ready(Some(session.put(ask, Some(events.sink().clone())).into()));
                }
                Some(Event::Outcome(outcome)) => {
                    let retry_after = outcome.as_ref().err().and_then(Failure::retry_after);
                    Some(Outgoing {
                        message: Failure::respond(outcome, &this.id),
                        retry_after,
                    })
                }
                None => None,
            };
            this.events = None;
            // This stream is the last on which the client can hear that a question is void.
            if let Some((session, _)) = this.session.as_ref().filter(|_| this.has_asked) {
                this.ready
                    .extend(session.withdrawals().into_iter().map(Outgoing::from));
                this.ready.extend(response);
            } else {
                return Poll::Ready(response);
            }
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if let (true, Some(events), Ok(runtime)) = (
            self.outlives_client,
            self.events.take(),
            tokio::runtime::Handle::try_current(),
        ) {
            events.sink().set_unattended(true);
            let mut rest = Self::new(Bytes::new(), events);
            rest.session = self.session.take();
            runtime.spawn(async move {
                while let Some(outgoing) = rest.next().await {
                    if let Some((session, _)) = &rest.session {
                        session.divert(&outgoing.message);
                    }
                }
            });
        }
        if let Some((session, number)) = &self.session {
            session.leave(*number);
        }
    }
}

/// The messages for one POST: an exchange's, or a batch's.
pub(super) trait Source: Stream<Item = Outgoing> + Send + Unpin + 'static {
    fn attendance(&self) -> Attendance;
}

/// Dropped when the client leaves, after which the outcomes of these calls may reach nobody.
pub(super) struct Attendance(Vec<Sink>);

impl Drop for Attendance {
    fn drop(&mut self) {
        for sink in &self.0 {
            sink.set_unattended(true);
        }
    }
}

impl Source for Exchange {
    fn attendance(&self) -> Attendance {
        Attendance(self.sink().into_iter().cloned().collect())
    }
}

impl Source for SelectAll<Exchange> {
    fn attendance(&self) -> Attendance {
        Attendance(self.iter().filter_map(Exchange::sink).cloned().collect())
    }
}

/// Moves everything that `source` yields into a client's stream.
pub(super) async fn pump(
    mut source: impl Stream<Item = Outgoing> + Unpin,
    stream: &stream::Stream,
) {
    while let Some(outgoing) = source.next().await {
        stream.send(&outgoing.message);
        tokio::task::coop::consume_budget().await;
    }
}
