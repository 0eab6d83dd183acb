//! Park: a legacy server asks in the middle of a modern client's call.
//!
//! The upstream call stays open while the client is sent `input_required`. Its retry, which works
//! once, brings the answers and takes over whatever the call has yielded meanwhile.

use std::{sync::Arc, time::Duration};

use aws_lc_rs::digest::{Context, Digest, SHA256};
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};

use super::{Bridge, flight::Flight, retry::label_of, revise::input_request};
use crate::{
    observe::Held,
    route::{Caller, Destination, Purpose, Ticket},
    upstream::{Affinity, Answer, Ask, Call, Event, Events, Origin, Sink},
    wire::{Abilities, Era, Failure, Field, Level, Message, Outcome, notice, quote},
};

/// Questions that follow one another this closely go to the client together.
const GATHERING: Duration = Duration::from_millis(30);
/// How long to wait for the rest of a set whose size is known.
const GATHERING_A_SET: Duration = Duration::from_secs(1);
/// How long a modern server's own state is let back in. The server may allow less.
const STATE_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Default)]
pub(super) struct Lot(Mutex<HashMap<u64, Parked>>);

struct Parked {
    conversation: Conversation,
    expires: Instant,
    _counted: (Flight, Held),
}

/// An upstream call, and its questions that are still open, by their keys.
struct Conversation {
    events: Events,
    asks: Vec<(String, Ask)>,
    asked: usize,
    /// An outcome that came before the client had seen every question.
    outcome: Option<Outcome>,
}

impl Lot {
    pub fn sweep(&self) {
        let now = Instant::now();
        let _abandoned: Vec<_> = self
            .0
            .lock()
            .extract_if(|_, parked| parked.expires <= now)
            .collect();
    }

    pub fn len(&self) -> usize {
        self.0.lock().len()
    }
}

/// What a retry has to repeat: the method, its target and its arguments.
fn digest(request: &Message) -> Digest {
    let mut digest = Context::new(&SHA256);
    digest.update(request.method().as_bytes());
    for key in ["name", "uri", "arguments"] {
        digest.update(key.as_bytes());
        let value = request.body().get(key).filter(|value| {
            !value.is_null() && (!value.is_object() || value.members().next().is_some())
        });
        if let Some(value) = value {
            value.write_canonical(&mut |bytes| digest.update(bytes));
        }
    }
    digest.finish()
}

fn invalid_state() -> Failure {
    Failure::invalid_params(
        "Invalid requestState: it is altered, expired, already used, or from another caller or request. \
         Send the request again without it",
    )
}

impl Bridge {
    /// Forwards a modern client's request, which may be the retry of an earlier one.
    pub(super) async fn forward_askable(
        self: &Arc<Self>,
        caller: &Caller,
        mut destination: Destination,
        call: &mut Call,
        asked: &Message,
    ) -> Outcome {
        if let Some(state) = call.request.get(Field::RequestState) {
            let ticket = state.as_str().and_then(|text| {
                self.router
                    .open(&caller.owner, Purpose::Retry(digest(asked).as_ref()), &text)
            });
            let ticket = ticket
                .filter(|ticket| ticket.server == *destination.backend.name())
                .ok_or_else(invalid_state)?;
            if let Some(id) = ticket.parked {
                return Box::pin(self.attend(self.unpark(id, call)?, caller, call, asked)).await;
            }
            call.request.set(Field::RequestState, quote(&ticket.inner));
            destination.affinity = Affinity::Prefer(ticket.link);
        }
        let may_be_asked = call
            .client
            .capabilities
            .abilities
            .intersects(Abilities::BASIC_ASKS);
        if !may_be_asked || destination.era() == Some(Era::Modern) {
            return self.forward(caller, &destination, call, Some(asked)).await;
        }
        let sink = Sink::new(self.router.context.limits.buffered_bytes.0);
        let mut inner = Call {
            sink: sink.clone(),
            target: call.target.take(),
            headers: std::mem::take(&mut call.headers),
            ..call.follow_up(call.request.clone())
        };
        let bridge = self.clone();
        let own_caller = caller.clone();
        let own_asked = asked.clone();
        let events = Events::new(sink, async move {
            bridge
                .forward(&own_caller, &destination, &mut inner, Some(&own_asked))
                .await
        });
        Box::pin(self.attend(
            Conversation {
                events,
                asks: Vec::new(),
                asked: 0,
                outcome: None,
            },
            caller,
            call,
            asked,
        ))
        .await
    }

    /// Wraps a modern server's state, so that only this caller can bring it back, with this request.
    pub(super) fn seal_state(&self, caller: &Caller, asked: &Message, answer: &mut Answer) {
        let origin = answer.origin();
        let (result, edits) = answer.message.edit();
        if let Some(state) = result.get_str("requestState") {
            let ticket = Ticket::new(&origin, &state, Some(STATE_LIFETIME));
            edits.set(
                result,
                "requestState",
                self.router.seal(
                    &caller.owner,
                    Purpose::Retry(digest(asked).as_ref()),
                    &ticket,
                ),
            );
        }
    }

    /// Takes a parked call and gives it its answers. A malformed retry leaves it where it is.
    fn unpark(&self, id: u64, retry: &Call) -> Result<Conversation, Failure> {
        let responses = retry.request.get(Field::InputResponses);
        if responses
            .is_some_and(|all| !all.is_object() || all.members().any(|one| !one.value.is_object()))
        {
            return Err(Failure::invalid_params(
                "\"inputResponses\" must map each key to a result object",
            ));
        }
        let mut conversation = self
            .lot
            .0
            .lock()
            .remove(&id)
            .ok_or_else(invalid_state)?
            .conversation;
        conversation.events.sink().set_unattended(false);
        for (key, ask) in std::mem::take(&mut conversation.asks) {
            match responses.and_then(|responses| responses.get(&key)) {
                Some(response) => ask.answer(Message::result(response.raw())),
                None => conversation.asks.push((key, ask)),
            }
        }
        Ok(conversation)
    }

    /// Relays the upstream call to the client's current request, until it ends or asks.
    async fn attend(
        &self,
        mut conversation: Conversation,
        caller: &Caller,
        call: &Call,
        asked: &Message,
    ) -> Outcome {
        if let Some(outcome) = conversation.outcome.take() {
            return outcome;
        }
        let mut gathered_by = Instant::now() + GATHERING;
        loop {
            conversation.asks.retain(|(_, ask)| !ask.is_withdrawn());
            let next = conversation.events.next();
            let event = if conversation.asks.is_empty() {
                Ok(next.await)
            } else {
                timeout_at(gathered_by, next).await
            };
            match event {
                Ok(Some(Event::Notice(notice))) => relay(notice, call),
                Ok(Some(Event::Ask(ask))) => gathered_by = Instant::now() + conversation.add(ask),
                Ok(Some(Event::Outcome(outcome @ Ok(_))))
                    if conversation.asks.iter().any(|(_, ask)| !ask.is_withdrawn()) =>
                {
                    conversation.outcome = Some(outcome);
                    return Ok(self.park(conversation, caller, asked));
                }
                Ok(Some(Event::Outcome(outcome))) => return outcome,
                Ok(None) => return Err(Failure::internal("cancelled", "The call was cancelled")),
                Err(_) if conversation.asks.iter().all(|(_, ask)| ask.is_withdrawn()) => {}
                Err(_) => return Ok(self.park(conversation, caller, asked)),
            }
        }
    }

    fn park(&self, mut conversation: Conversation, caller: &Caller, asked: &Message) -> Message {
        let requests = conversation
            .asks
            .iter()
            .map(|(key, ask)| input_request(key, &ask.question.method(), ask.question.body()));
        let requests = requests.collect::<Vec<_>>().join(",");
        let id = fastrand::u64(..);
        let context = &self.router.context;
        let lifetime = context.sessions.park_timeout.0;
        let server = conversation
            .asks
            .first()
            .map(|(_, ask)| ask.origin.server.clone())
            .unwrap_or_default();
        let mut ticket = Ticket::new(&Origin { server, link: 0 }, "", Some(lifetime));
        ticket.parked = Some(id);
        let state = self.router.seal(
            &caller.owner,
            Purpose::Retry(digest(asked).as_ref()),
            &ticket,
        );
        conversation.events.sink().set_unattended(true);
        conversation.events.detach();
        let _counted = (
            self.flights.board_regardless(&caller.owner),
            context.observer.metrics.parked_call(),
        );
        self.lot.0.lock().insert(
            id,
            Parked {
                conversation,
                expires: Instant::now() + lifetime,
                _counted,
            },
        );
        Message::result(format!(
            r#"{{"resultType":"input_required","inputRequests":{{{requests}}},"requestState":{state}}}"#
        ))
    }
}

impl Conversation {
    /// Files a question under a key, and returns how long to wait for more.
    fn add(&mut self, ask: Ask) -> Duration {
        self.asked += 1;
        let label = label_of(&ask.question)
            .filter(|label| self.asks.iter().all(|(key, _)| *key != label.key));
        let more_to_come = label
            .as_ref()
            .is_some_and(|label| self.asks.len() + 1 < label.set_size);
        self.asks.push((
            label.map_or_else(|| format!("input-{}", self.asked), |label| label.key),
            ask,
        ));
        if more_to_come {
            GATHERING_A_SET
        } else {
            GATHERING
        }
    }
}

/// Each round is a request of its own, with its own progress token and log level.
fn relay(mut message: Message, call: &Call) {
    let wanted = match &*message.method() {
        notice::PROGRESS => call.request.get(Field::ProgressToken).is_some(),
        _ => Level::of(&message)
            .is_none_or(|level| call.client.level.is_some_and(|least| least <= level)),
    };
    let (params, edits) = message.edit();
    if let Some((old, new)) = params
        .get("progressToken")
        .zip(call.request.get(Field::ProgressToken))
    {
        edits.replace(old, new.raw());
    }
    if wanted {
        call.sink.notice(message);
    }
}
