//! Sending a request on a link and waiting for its response.

use std::{
    pin::pin,
    sync::{Arc, OnceLock},
    time::Duration,
};

use bytes::Bytes;
use tokio::{
    sync::oneshot,
    time::{Instant, sleep_until, timeout},
};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Audience, Link, stamp::stamp};
use crate::{
    upstream::{
        Call, Client, Fault, Sink,
        transport::{Outgoing, UpstreamId},
    },
    wire::{Abilities, Era, Field, Json, Level, Message, Method, Request, Target, notice},
};

/// A request in flight, and what its caller can take.
pub(super) struct Pending {
    pub reply: Option<oneshot::Sender<Message>>,
    pub sink: Sink,
    /// The client's own progress token.
    pub token: Option<Bytes>,
    pub log_threshold: Option<Level>,
    pub asks: Asks,
    pub method: Method,
    /// Withdraws the questions that came on its own stream, if it is abandoned.
    pub tied_asks: Vec<CancellationToken>,
    /// Cancelled once the call is over, and its server has been told if it was abandoned.
    pub settled: OnceLock<DropGuard>,
    /// The task that the request is about.
    pub task: Option<Arc<str>>,
}

/// Which questions a call can carry to its client.
#[derive(Clone, Copy)]
pub(super) enum Asks {
    None,
    /// What it declared, and any request outside the core, which a legacy client refuses itself.
    AlsoUnknown(Abilities),
    Only(Abilities),
}

impl Asks {
    fn of(call: &Call) -> Self {
        let abilities = call.client.capabilities.abilities;
        match call.client.era() {
            _ if matches!(call.request.method, Method::List(_) | Method::Listen) => Self::None,
            Era::Legacy if call.client.info.is_some() => Self::AlsoUnknown(abilities),
            Era::Modern
                if call.request.method.can_ask() || call.request.method == Method::TaskResult =>
            {
                Self::Only(abilities)
            }
            _ => Self::None,
        }
    }

    pub fn carry(self, needs: Option<Abilities>) -> bool {
        match self {
            Self::None => false,
            Self::AlsoUnknown(abilities) => needs.is_none_or(|needs| abilities.covers(needs)),
            Self::Only(abilities) => needs.is_some_and(|needs| abilities.covers(needs)),
        }
    }
}

/// Takes a request off the books. If it is still unanswered, the server is told to stop.
pub(super) struct InFlight<'a> {
    link: &'a Link,
    id: UpstreamId,
    cancel_on_drop: bool,
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        let link = self.link;
        let pending = link.state.lock().pending.remove(&self.id);
        let Some(abandoned) =
            pending.filter(|pending| self.cancel_on_drop && pending.reply.is_some())
        else {
            return;
        };
        abandoned
            .tied_asks
            .iter()
            .for_each(CancellationToken::cancel);
        // On modern HTTP, closing the request's stream has already said so.
        if link.era == Era::Legacy || !link.has_reply_streams() {
            let params = format!(
                r#"{{"requestId":{},"reason":"The caller is no longer waiting"}}"#,
                self.id
            );
            link.post_later(
                Message::notification(notice::CANCELLED, params),
                abandoned.settled,
            );
        }
        if matches!(link.audience, Audience::Lease) && !link.has_reply_streams() {
            // Whatever the call still says would reach the next lease holder.
            link.retire("a call on it was abandoned");
        }
    }
}

impl Link {
    /// Runs one call within the server's limits on concurrency and time.
    pub async fn call(&self, call: &Call) -> Result<Message, Fault> {
        let config = &self.peer.config;
        // Waiting for a task's result is silent by design, and mustn't hold up its cancelling.
        let waits = call.request.method == Method::TaskResult;
        let _turn = match (&self.concurrency, config.max_concurrency) {
            (Some(turns), Some(most)) if !waits => Some(match turns.try_acquire() {
                Ok(turn) => Ok(turn),
                Err(_) => {
                    Box::pin(
                        self.peer
                            .wait_for(("maxConcurrency", most), turns.acquire()),
                    )
                    .await?
                }
            }),
            _ => None,
        };
        if let Some(level) = call.client.level.filter(|_| self.era == Era::Legacy) {
            Box::pin(self.ensure_level(level)).await;
        }
        let ceiling = call.started + config.max_request_time.0;
        let silence = if waits {
            config.max_request_time.0
        } else {
            config.request_timeout.0
        };
        let mut alarm = pin!(sleep_until(ceiling.min(Instant::now() + silence)));
        let mut exchange = pin!(self.exchange(call));
        loop {
            tokio::select! {
                biased;
                response = &mut exchange => return response,
                () = &mut alarm => match call.sink.last_active().map(|active| active + silence) {
                    _ if Instant::now() >= ceiling => {
                        return Err(Fault::Timeout(config.max_request_time.0, "maxRequestTime"));
                    }
                    Some(due) if due > Instant::now() => alarm.as_mut().reset(ceiling.min(due)),
                    _ => return Err(Fault::Timeout(silence, "requestTimeout")),
                }
            }
        }
    }

    /// Sends a request and waits for its response, for as long as the link lives.
    pub(super) async fn exchange(&self, call: &Call) -> Result<Message, Fault> {
        let (mut in_flight, mut reply) = self.register(call)?;
        let message = stamp(call, in_flight.id, self.era);
        let outgoing = Outgoing {
            message: &message,
            call: Some((in_flight.id, call)),
        };
        in_flight.cancel_on_drop =
            !matches!(call.request.method, Method::Initialize | Method::Discover);
        let mut send = self.transport.send(outgoing, self);
        // An HTTP+SSE server may answer on its stream before it ends the POST.
        let sent = tokio::select! {
            biased;
            sent = &mut send => sent,
            response = &mut reply => return response.map_err(|_| self.cause_of_loss()),
        };
        drop(send);
        drop(message);
        match sent {
            Ok(Some(response)) => {
                in_flight.cancel_on_drop = false;
                Ok(response)
            }
            Ok(None) => reply.await.map_err(|_| self.cause_of_loss()),
            Err(fault) => {
                in_flight.cancel_on_drop &= matches!(fault, Fault::Lost(_));
                if matches!(fault, Fault::Forgotten) {
                    self.forgotten();
                }
                Err(fault)
            }
        }
    }

    /// Other requests in flight get their own 404, which proves that they didn't run.
    fn forgotten(&self) {
        self.state.lock().handed_over = true;
        self.retire(&Fault::Forgotten.to_string());
        self.peer.metrics.restarted();
        self.peer.health.doubt.notify_one();
    }

    fn cause_of_loss(&self) -> Fault {
        Fault::Lost(
            self.cause_of_end()
                .map(|cause| cause.to_string())
                .unwrap_or_default(),
        )
    }

    /// Enters a call in the table, from where the server's messages about it find it.
    pub(super) fn register(
        &self,
        call: &Call,
    ) -> Result<(InFlight<'_>, oneshot::Receiver<Message>), Fault> {
        let (reply, response) = oneshot::channel();
        let pending = Pending {
            reply: Some(reply),
            sink: call.sink.clone(),
            token: call.request.get(Field::ProgressToken).map(Json::share),
            log_threshold: call
                .client
                .log_threshold()
                .filter(|_| !matches!(call.request.method, Method::List(_))),
            asks: Asks::of(call),
            method: call.request.method,
            tied_asks: Vec::new(),
            settled: OnceLock::new(),
            task: call
                .target
                .clone()
                .filter(|_| call.request.method.target() == Target::Task),
        };
        let id = UpstreamId(self.id_base + self.peer.next_id());
        let mut state = self.state.lock();
        if let Some(cause) = state.end.as_ref().filter(|_| self.closed.is_cancelled()) {
            return Err(Fault::Closed(cause.to_string()));
        }
        state.has_run_tools |= call.request.method == Method::CallTool;
        for ask in state.held_asks.extract_if(.., |ask| {
            ask.is_withdrawn() || pending.asks.carry(ask.needs())
        }) {
            if !ask.is_withdrawn() {
                let _ = pending.sink.ask(ask);
            }
        }
        state.pending.insert(id, pending);
        Ok((
            InFlight {
                link: self,
                id,
                cancel_on_drop: false,
            },
            response,
        ))
    }

    /// A request of the gateway's own, made as the client that the link was opened for.
    pub fn own_call(&self, method: Method, params: impl AsRef<[u8]>) -> Call {
        let client = Client {
            info: None,
            level: None,
            ..self.client.clone()
        };
        Call::new(
            Request::new(method, params),
            client,
            Sink::new(self.peer.context.limits.buffered_bytes.0),
        )
    }

    /// Has a legacy server send messages down to `level`. The gateway filters for each caller, so
    /// a link that serves many is asked for everything: some of them never set a level.
    pub async fn ensure_level(&self, level: Level) {
        let is_owned = matches!(self.audience, Audience::Owner(_));
        let level = if is_owned { level } else { Level::DEBUG };
        let exact = is_owned && self.client.era() == Era::Legacy;
        let known = self.state.lock().level;
        let enough = known
            .is_some_and(|known| known == level || known < level && !(exact && self.is_quiet()));
        if !enough && self.era == Era::Legacy && self.description().logs {
            let call = self.own_call(
                Method::SetLevel,
                format!(r#"{{"level":"{}"}}"#, level.as_str()),
            );
            let _ = timeout(Duration::from_secs(5), self.exchange(&call)).await;
            self.state.lock().level = Some(level);
        }
    }

    fn is_quiet(&self) -> bool {
        self.state.lock().pending.is_empty()
    }

    /// Sends a notification or a response.
    pub async fn post(&self, message: &Message) -> Result<(), Fault> {
        let patience = self.peer.config.request_timeout.0;
        let sent = timeout(
            patience,
            self.transport.send(
                Outgoing {
                    message,
                    call: None,
                },
                self,
            ),
        );
        match self.closed.run_until_cancelled(sent).await {
            Some(Ok(sent)) => sent.map(drop),
            Some(Err(_)) => Err(Fault::Timeout(patience, "requestTimeout")),
            None => Err(self.cause_of_loss()),
        }
    }

    /// The link stays open, and `held` is held, until the message is out.
    pub fn post_later(&self, message: Message, held: impl Send + 'static) {
        if let (Some(link), Ok(runtime)) =
            (self.me.upgrade(), tokio::runtime::Handle::try_current())
        {
            let pinned = link.pin();
            runtime.spawn(async move {
                let _ = timeout(Duration::from_secs(10), link.post(&message)).await;
                drop((pinned, held));
            });
        }
    }
}
