//! A legacy client's session, over any transport.

mod methods;
mod reader;
mod snapshot;
mod streams;

use std::{
    any::Any,
    sync::{Arc, Weak},
    time::Duration,
};

use bytes::Bytes;
use foldhash::HashMap;
use http::HeaderMap;
use parking_lot::Mutex;

pub(super) use self::{methods::read_initialize, snapshot::Snapshot};
use super::{
    Front,
    exchange::Exchange,
    questions::Questions,
    stream::{Framing, Stream},
};
use crate::{
    route::{Caller, Endpoint, Principal},
    upstream::{Ask, Client, Owner, Reading, Sink, Subscription},
    wire::{Kind, Malformed, Message, Request, notice},
};

pub(super) struct Session {
    pub id: Arc<str>,
    pub endpoint: Endpoint,
    pub owner: Arc<Owner>,
    /// The GET stream, or on HTTP+SSE and stdio the only stream.
    pub main: Arc<Stream>,
    pub kind: SessionKind,
    /// How many times it has moved between replicas. Its event and question ids carry this.
    epoch: u64,
    front: Arc<Front>,
    me: Weak<Self>,
    state: Mutex<State>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum SessionKind {
    Streamable,
    Sse,
    Stdio,
}

#[derive(Default)]
struct State {
    /// As of the latest request, since a renewed token may grant other things.
    principal: Arc<Principal>,
    /// Set by `initialize`.
    client: Option<Client>,
    /// The requests in flight, by the order of their start, with the client's ids.
    calls: std::collections::BTreeMap<u64, (Bytes, Sink)>,
    next_number: u64,
    questions: Questions,
    /// Reply streams that the client may resume, oldest first.
    streams: Vec<(u64, Arc<Stream>)>,
    /// By URI. `None` until the server has agreed.
    subscriptions: HashMap<String, Option<Subscription>>,
    readings: Vec<Reading>,
    /// For each list, the number of its latest change notice in the main stream.
    last_changes: [u64; 3],
    /// Released when the session closes.
    held: Option<Box<dyn Any + Send>>,
}

/// What one HTTP request, or a stdio connection, says about who is calling.
pub(super) struct Sender {
    pub principal: Arc<Principal>,
    pub headers: Option<Arc<HeaderMap>>,
}

impl Session {
    pub fn new(
        front: &Arc<Front>,
        (id, epoch): (&str, u64),
        kind: SessionKind,
        endpoint: Endpoint,
        principal: Arc<Principal>,
        place: impl Any + Send,
    ) -> Arc<Self> {
        let context = front.context();
        let framing = match kind {
            SessionKind::Streamable => Framing::Resumable(format!("{epoch}.0")),
            SessionKind::Sse => Framing::Events,
            SessionKind::Stdio => Framing::Lines,
        };
        let held = Box::new((place, context.observer.metrics.session()));
        Arc::new_cyclic(|me| Self {
            id: id.into(),
            endpoint,
            owner: Arc::new(Owner::new(format!("session:{id}").into(), false)),
            main: Stream::new(framing, context.limits.buffered_bytes.0),
            kind,
            epoch,
            front: front.clone(),
            me: me.clone(),
            state: Mutex::new(State {
                principal,
                held: Some(held),
                ..State::default()
            }),
        })
    }

    pub fn principal(&self) -> Arc<Principal> {
        self.state.lock().principal.clone()
    }

    pub fn client(&self) -> Option<Client> {
        self.state.lock().client.clone()
    }

    pub fn caller(&self, sender: Sender) -> Caller {
        Caller {
            endpoint: self.endpoint.clone(),
            principal: sender.principal,
            owner: self.owner.clone(),
            headers: sender.headers,
        }
    }

    /// Takes one message from the client. A request, or a refusal, gives an exchange.
    pub fn receive(
        self: &Arc<Self>,
        message: Result<Message, Malformed>,
        sender: Sender,
    ) -> Option<Exchange> {
        match message {
            Ok(message) if message.kind() != Kind::Request => {
                self.owner.touch();
                if message.kind() == Kind::Notification {
                    self.notified(&message)
                } else {
                    self.answered(message)
                }
                None
            }
            message => Some(
                message
                    .and_then(Request::parse)
                    .map_or_else(Exchange::refusal, |request| self.begin(request, sender)),
            ),
        }
    }

    fn notified(&self, message: &Message) {
        let params = message.body();
        match (&*message.method(), &self.endpoint) {
            (notice::CANCELLED, _) => {
                let Some(id) = params.get("requestId") else {
                    return;
                };
                let is_it = |own: &Bytes| {
                    *own == id.raw()
                        || serde_json::from_slice::<String>(own).is_ok_and(|own| id.is(&own))
                };
                let state = self.state.lock();
                for (_, sink) in state.calls.values().filter(|(own, _)| is_it(own)) {
                    sink.cancel();
                }
            }
            (notice::ROOTS_CHANGED, _) => self.owner.change_roots(),
            (notice::INITIALIZED, _) => {}
            // Only `notifications/...` is passed on: a server might run anything else unjudged.
            (method, Endpoint::Server(server)) if method.starts_with("notifications/") => {
                self.owner.notify(Some(server), message)
            }
            (method, _) => tracing::debug!("a client's {method:.100} is for no server"),
        }
    }

    fn answered(&self, response: Message) {
        let ask = response
            .id()
            .and_then(|id| self.state.lock().questions.take(id));
        if let Some(ask) = ask {
            ask.answer(response);
        }
    }

    /// Enters a request in the table of those in flight. It also carries the waiting questions.
    pub fn enter(&self, id: Bytes, sink: Sink) -> u64 {
        let mut state = self.state.lock();
        for ask in state.questions.take_waiting() {
            let _ = sink.ask(ask);
        }
        state.next_number += 1;
        let number = state.next_number;
        state.calls.insert(number, (id, sink));
        number
    }

    pub fn leave(&self, number: u64) {
        self.state.lock().calls.remove(&number);
    }

    /// Files a question, and returns the request that puts it. If the server withdraws it, the
    /// client is told on `sink`, or else on the main stream.
    pub fn put(&self, ask: Ask, sink: Option<Sink>) -> Message {
        let withdrawn = ask.withdrawn.clone();
        let origin = ask.origin.clone();
        let me = self.me.clone();
        let mut request = self.state.lock().questions.file(ask, self.epoch);
        self.front
            .router()
            .seal_tasks_in(&self.owner, &origin, &mut request);
        tokio::spawn(async move {
            withdrawn.cancelled().await;
            let Some(session) = me.upgrade() else { return };
            for notice in session.withdrawals() {
                match sink.as_ref().filter(|sink| !sink.has_ended()) {
                    Some(sink) => sink.notice(notice),
                    None => session.main.send(&notice),
                }
            }
        });
        request
    }

    pub fn withdrawals(&self) -> Vec<Message> {
        self.state.lock().questions.withdrawals()
    }

    /// Takes a message that has no reply stream to go on. Only a question is worth rerouting.
    pub fn divert(&self, message: &Message) {
        if message.kind() == Kind::Request {
            self.main.send(message);
        }
    }

    /// Lets go of old events, and returns how long the session has had no stream or call.
    pub fn sweep(&self) -> Duration {
        let mut state = self.state.lock();
        self.main.expire();
        state.streams.retain(|(_, stream)| !stream.expire());
        if self.main.has_reader() || !state.calls.is_empty() {
            self.owner.touch();
        }
        self.owner.idle_for()
    }

    /// Cancels the calls, ends the streams and closes the links.
    pub fn close(&self) {
        let mut state = self.state.lock();
        let principal = state.principal.clone();
        let ended = std::mem::replace(
            &mut *state,
            State {
                principal,
                ..State::default()
            },
        );
        drop(state);
        for (_, sink) in ended.calls.values() {
            sink.cancel();
        }
        self.main.finish();
        self.owner.end();
    }
}
