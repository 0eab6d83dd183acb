//! Deciding whose each message from the server is. What can't be tied to an owner is only logged.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use futures_util::FutureExt;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::{Audience, Link, State, Topic, exchange::Pending};
use crate::{
    upstream::{
        Ask,
        feed::Feed,
        peer::Peer,
        transport::{Receiver, UpstreamId},
    },
    wire::{Abilities, Era, Failure, Kind, Level, ListKind, Message, Method, code, meta, notice},
};

/// The most unanswered questions from one link, beyond one for each call in flight.
const MAX_OPEN_ASKS: usize = 256;
/// How long the error for an unanswered question waits for its call's cancellation to go first.
const CANCELLATION_WAIT: Duration = Duration::from_secs(1);

impl Receiver for Link {
    fn peer(&self) -> &Peer {
        &self.peer
    }

    fn receive(&self, message: Message, via: Option<UpstreamId>) {
        match message.kind() {
            Kind::Result | Kind::Error => {
                self.complete(message.id().and_then(UpstreamId::read), message)
            }
            Kind::Notification => self.notified(message, via),
            Kind::Request => self.asked(message, via),
        }
    }

    fn set_watching(&self, watching: bool) {
        // A list from before the gap may have missed a change.
        if self.watching.swap(watching, Relaxed) && !watching {
            for changes in &self.changes {
                changes.fetch_add(1, Relaxed);
            }
        }
    }
}

impl Link {
    fn complete(&self, id: Option<UpstreamId>, response: Message) {
        let reply = id.and_then(|id| self.state.lock().pending.get_mut(&id)?.reply.take());
        match reply {
            Some(reply) => drop(reply.send(response)),
            None => {
                tracing::debug!(server = %self.peer.name, "a response came that nothing waits for")
            }
        }
    }

    fn notified(&self, message: Message, via: Option<UpstreamId>) {
        let params = message.body();
        match &*message.method() {
            notice::PROGRESS => self.progressed(message),
            notice::CANCELLED if self.era == Era::Modern => {
                // This is how a modern server ends a subscription, and nothing else.
                let is_listen = |id: &UpstreamId| {
                    self.state
                        .lock()
                        .pending
                        .get(id)
                        .is_some_and(|call| call.method == Method::Listen)
                };
                self.complete(
                    params
                        .get("requestId")
                        .and_then(UpstreamId::read)
                        .filter(is_listen),
                    Message::result("{}"),
                );
            }
            notice::CANCELLED => {
                let open = params
                    .get("requestId")
                    .and_then(|id| self.state.lock().open_asks.remove(id.raw()));
                if let Some(withdrawn) = open {
                    withdrawn.cancel();
                }
            }
            notice::ACKNOWLEDGED => {
                let id =
                    via.or_else(|| UpstreamId::read(params.path(&["_meta", meta::SUBSCRIPTION])?));
                let sink = id.and_then(|id| Some(self.state.lock().pending.get(&id)?.sink.clone()));
                if let Some(sink) = sink {
                    sink.notice(message);
                }
            }
            notice::RESOURCE_UPDATED => {
                let uri = params.get_str("uri").unwrap_or_default();
                self.tell_watchers(&Topic::Resource(uri.into()), &message);
            }
            notice::TASK_STATUS => {
                let task = params.get_str("taskId").unwrap_or_default();
                self.tell_watchers(&Topic::Task(task.into()), &message);
            }
            notice::LEGACY_TASK_STATUS => {
                let feed = self.feed_for(&self.state.lock(), params.get_str("taskId").as_deref());
                if let Some(feed) = feed {
                    feed.notice(&self.origin(), &message);
                }
            }
            method => match ListKind::ANNOUNCED
                .into_iter()
                .find(|kind| kind.changed_notice() == method)
            {
                Some(kind) => self.list_changed(kind),
                None => self.pass_on(message, via),
            },
        }
    }

    fn progressed(&self, mut message: Message) {
        let (params, edits) = message.edit();
        let Some((token, id)) = params
            .get("progressToken")
            .and_then(|token| Some((token, UpstreamId::read(token)?)))
        else {
            return;
        };
        let state = self.state.lock();
        if let Some(pending) = state.pending.get(&id) {
            pending.sink.note_progress();
            if let Some(clients) = &pending.token {
                edits.replace(token, clients);
                pending.sink.progress(message);
            }
        } else if let Some((clients, feed)) =
            state.tasks.values().find_map(|task| task.progress_for(id))
        {
            drop(state);
            edits.replace(token, clients);
            feed.notice(&self.origin(), &message);
        }
    }

    pub fn list_changed(&self, kind: ListKind) {
        self.changes[kind as usize].fetch_add(1, Relaxed);
        match &self.audience {
            Audience::Owner(feed) => feed.announce(&self.peer.name, kind),
            Audience::Shared | Audience::Catalog => {
                self.peer.context.everyone.announce(&self.peer.name, kind)
            }
            Audience::Lease => {}
        }
    }

    /// Passes on a log message, or a notice that the gateway doesn't know.
    fn pass_on(&self, message: Message, via: Option<UpstreamId>) {
        let level = Level::of(&message);
        let listens =
            |pending: &Pending| pending.log_threshold.is_some() || level.is_none() && via.is_some();
        let task = related_task(&message);
        let state = self.state.lock();
        let call = self.call_for(&state, via, task.as_deref(), listens);
        if let Some(call) = call {
            if level.is_none_or(|level| call.log_threshold.is_some_and(|least| least <= level)) {
                call.sink.notice(message);
            }
        } else if let Some(feed) = self.feed_for(&state, task.as_deref()) {
            drop(state);
            feed.notice(&self.origin(), &message);
        } else if via.is_none() {
            drop(state);
            let params = self.peer.excerpt(message.body().raw(), 1000);
            self.peer.log_noise(format_args!(
                "{:.100} for no one client: {params}",
                message.method()
            ));
        }
    }

    /// The call that a message belongs to: the one whose stream carried it, or else the oldest
    /// that suits, where every call on the link has one owner. Unattended calls come last, or one
    /// that was abandoned would swallow the questions of all later calls.
    fn call_for<'a>(
        &self,
        state: &'a State,
        via: Option<UpstreamId>,
        task: Option<&str>,
        suits: impl Fn(&Pending) -> bool,
    ) -> Option<&'a Pending> {
        let mut calls = state
            .pending
            .values()
            .filter(|call| call.reply.is_some() && suits(call));
        match (via, task, &self.audience) {
            (Some(id), ..) => state.pending.get(&id).filter(|call| suits(call)),
            (_, Some(_), _) => calls.find(|call| call.task.as_deref() == task),
            (_, _, Audience::Owner(_)) => (calls.clone())
                .find(|call| !call.sink.is_unattended())
                .or_else(|| calls.next()),
            (_, _, Audience::Lease) => calls.find(|call| call.task.is_none()),
            (_, _, Audience::Shared | Audience::Catalog) => None,
        }
    }

    fn feed_for(&self, state: &State, task: Option<&str>) -> Option<Arc<Feed>> {
        match &self.audience {
            Audience::Owner(feed) => Some(feed.clone()),
            _ => state.tasks.get(task?)?.feed.upgrade(),
        }
    }

    fn asked(&self, question: Message, via: Option<UpstreamId>) {
        let (Some(link), Some(id)) = (self.me.upgrade(), question.id()) else {
            return;
        };
        let id: Box<[u8]> = id.raw().into();
        let mut state = self.state.lock();
        if state.open_asks.len() >= MAX_OPEN_ASKS + state.pending.len()
            || state.open_asks.contains_key(&id)
        {
            drop(state);
            return self.peer.log_noise(format_args!(
                "a request was dropped: too many are open, or its id is"
            ));
        }
        let needs = Abilities::needed_for(&question);
        let task = related_task(&question);
        let is_ping = question.method() == "ping";
        let for_roots = needs == Some(Abilities::ROOTS);
        if for_roots {
            self.roots_answered.notified().now_or_never();
            self.roots_asked.notify_one();
            self.peer
                .asks_for_roots
                .fetch_or(via.is_none() && !state.has_run_tools, Relaxed);
        }
        let (ask, answer) = Ask::new(question, self.origin());
        let call = self.call_for(&state, via, task.as_deref(), |call| {
            !is_ping && call.asks.carry(needs)
        });
        let sink = call.map(|call| call.sink.clone());
        let settled = call.map(|call| {
            call.settled
                .get_or_init(|| CancellationToken::new().drop_guard())
                .token()
                .clone()
        });
        let feed = self.feed_for(&state, task.as_deref());
        state.open_asks.insert(id.clone(), ask.withdrawn.clone());
        if let Some(call) = via.and_then(|id| state.pending.get_mut(&id)) {
            call.tied_asks.retain(|withdrawn| !withdrawn.is_cancelled());
            call.tied_asks.push(ask.withdrawn.clone());
        }
        drop(state);
        let pause = sink.as_ref().map(|sink| sink.pause());
        tokio::spawn(async move {
            let response = answer.wait().await;
            drop(pause);
            link.respond(&id, response, settled, for_roots).await;
        });

        if is_ping {
            return ask.answer(Message::result("{}"));
        }
        let carried = match sink {
            Some(sink) => sink.ask(ask),
            None => Err(ask),
        };
        // On a pooled link only roots can wait: any other question was for a holder that has left.
        let can_wait = via.is_none() && (for_roots || !matches!(self.audience, Audience::Lease));
        if let Err(ask) = carried {
            self.place_outside_calls(ask, feed, can_wait);
        }
    }

    /// Gives the server the client's answer to its question `id`, or says that none will come.
    async fn respond(
        &self,
        id: &[u8],
        response: Option<Message>,
        settled: Option<CancellationToken>,
        for_roots: bool,
    ) {
        let is_open = || self.state.lock().open_asks.contains_key(id);
        // Told of the error before the cancellation, a tool might go on with a default.
        if let (None, Some(settled)) = (&response, settled)
            && is_open()
        {
            let _ = timeout(CANCELLATION_WAIT, settled.cancelled()).await;
        }
        let is_given = response
            .as_ref()
            .is_some_and(|it| it.kind() == Kind::Result);
        if is_open() {
            let response =
                response.ok_or_else(|| Failure::internal("lost", "The client did not answer"));
            let _ = self.post(&Failure::respond(response, id)).await;
        }
        let mut state = self.state.lock();
        state.open_asks.remove(id);
        if for_roots {
            state.roots.was_given = is_given;
            self.roots_answered.notify_one();
        }
    }

    /// Finds a home for a question that no call can carry.
    fn place_outside_calls(&self, mut ask: Ask, feed: Option<Arc<Feed>>, can_wait: bool) {
        let needs = ask.needs();
        if let Some(feed) = feed {
            match feed.ask(ask) {
                Ok(()) => return,
                Err(refused) => ask = refused,
            }
        }
        let offered = needs.is_some_and(|needs| self.client.capabilities.abilities.covers(needs));
        match &self.audience {
            Audience::Owner(_) | Audience::Lease if offered && can_wait => {
                self.state.lock().held_asks.push(ask)
            }
            Audience::Catalog if needs == Some(Abilities::ROOTS) => {
                ask.answer(Message::result(r#"{"roots":[]}"#))
            }
            _ => {
                let method = format!("{:.100}", ask.question.method());
                tracing::warn!(server = %self.peer.name, "it asked for {method}, which no client can be asked here");
                let refusal = Failure::new(
                    code::METHOD_NOT_FOUND,
                    format!("{method} is not available: no client can be asked"),
                );
                ask.answer(refusal.into_message(b"0"));
            }
        }
    }
}

fn related_task(message: &Message) -> Option<String> {
    message
        .body()
        .path(&["_meta", meta::RELATED_TASK])?
        .get_str("taskId")
        .map(Into::into)
}
