//! Subscriptions on a link, counted so that the server sees one however many clients read it.

use std::{sync::Arc, time::Duration};

use foldhash::HashMap;
use tokio::{
    sync::{OwnedMutexGuard, oneshot},
    time::{Instant, sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use super::Link;
use crate::{
    upstream::{Event, Events, Fault, Origin, backoff::Backoff},
    wire::{Abilities, Era, Failure, Kind, ListKind, Message, Method, code, notice, quote},
};

/// How long a new link waits for its stream of list changes.
const ACKNOWLEDGEMENT_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Topic {
    Resource(String),
    Task(String),
}

/// Gets the notices about a topic.
pub(crate) trait Watcher: Send + Sync {
    fn updated(&self, origin: &Origin, message: &Message);
}

#[derive(Default)]
pub(super) struct Watched {
    watchers: HashMap<u64, Arc<dyn Watcher>>,
    /// The server has agreed. A first watcher that left before then doesn't count.
    is_granted: bool,
    /// A modern server's stream for this topic.
    _stream: Option<AbortOnDropHandle<()>>,
}

/// One watcher's place on a link.
pub(in crate::upstream) struct Watch {
    link: Arc<Link>,
    topic: Topic,
    id: u64,
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut state = self.link.state.lock();
        let Some(watched) = state.watched.get_mut(&self.topic) else {
            return;
        };
        let _watcher = watched.watchers.remove(&self.id);
        let unwatched = watched.watchers.is_empty();
        drop(state);
        if let (true, Ok(runtime)) = (unwatched, tokio::runtime::Handle::try_current()) {
            runtime.spawn(self.link.clone().unwatch(self.topic.clone()));
        }
    }
}

impl Link {
    /// Adds a watcher. The inner error is the server's refusal.
    pub async fn watch(
        self: &Arc<Self>,
        topic: &Topic,
        watcher: Arc<dyn Watcher>,
    ) -> Result<Result<Watch, Message>, Fault> {
        let _in_turn = self.turn_for(topic).await;
        let id = self.peer.next_id();
        let is_granted = {
            let mut state = self.state.lock();
            let watched = state.watched.entry(topic.clone()).or_default();
            watched.watchers.insert(id, watcher);
            watched.is_granted
        };
        let watch = Watch {
            link: self.clone(),
            topic: topic.clone(),
            id,
        };
        if !is_granted {
            let refusal = self.subscribe(topic).await;
            if !matches!(refusal, Ok(None)) {
                let _watched = self.state.lock().watched.remove(topic);
            }
            if let Some(refusal) = refusal? {
                return Ok(Err(refusal));
            }
            self.state
                .lock()
                .watched
                .entry(topic.clone())
                .and_modify(|watched| watched.is_granted = true);
        }
        Ok(Ok(watch))
    }

    /// Keeps the subscribing and unsubscribing of one topic in order.
    async fn turn_for(&self, topic: &Topic) -> OwnedMutexGuard<()> {
        let turn = {
            let turns = &mut self.state.lock().subscribing;
            if turns.len() == turns.capacity() {
                turns.retain(|_, turn| Arc::strong_count(turn) > 1);
            }
            turns.entry(topic.clone()).or_default().clone()
        };
        turn.lock_owned().await
    }

    async fn subscribe(self: &Arc<Self>, topic: &Topic) -> Result<Option<Message>, Fault> {
        let (key, name) = match (self.era, topic) {
            (Era::Legacy, Topic::Resource(uri)) => {
                let response = self
                    .call(&self.own_call(Method::Subscribe, format!(r#"{{"uri":{}}}"#, quote(uri))))
                    .await?;
                return Ok((response.kind() == Kind::Error).then_some(response));
            }
            (Era::Legacy, Topic::Task(_)) => return Ok(Some(unsupported())),
            (Era::Modern, Topic::Resource(uri)) => ("resourceSubscriptions", uri),
            (Era::Modern, Topic::Task(id)) => ("taskIds", id),
        };
        let (first, answer) = oneshot::channel();
        let filter = format!(r#"{{"{key}":[{}]}}"#, quote(name));
        let stream =
            AbortOnDropHandle::new(tokio::spawn(self.clone().listen(filter, first, false)));
        let patience = self.peer.config.request_timeout.0;
        let answer = timeout(patience, answer)
            .await
            .map_err(|_| Fault::Timeout(patience, "requestTimeout"))?;
        let answer =
            answer.map_err(|_| Fault::Unreachable("it ended the subscription at once".into()))?;
        if answer.kind() == Kind::Error {
            return Ok(Some(answer));
        }
        if answer
            .body()
            .path(&["notifications", key])
            .is_none_or(|granted| granted.elements().next().is_none())
        {
            return Ok(Some(unsupported()));
        }
        if let Some(watched) = self.state.lock().watched.get_mut(topic) {
            watched._stream = Some(stream);
        }
        Ok(None)
    }

    async fn unwatch(self: Arc<Self>, topic: Topic) {
        let _in_turn = self.turn_for(&topic).await;
        let unwatched = {
            let watched = &mut self.state.lock().watched;
            watched.get(&topic).is_some_and(|it| it.watchers.is_empty())
                && watched.remove(&topic).is_some()
        };
        if let (true, Era::Legacy, Topic::Resource(uri)) = (unwatched, self.era, &topic) {
            let _ = self
                .call(&self.own_call(Method::Unsubscribe, format!(r#"{{"uri":{}}}"#, quote(uri))))
                .await;
        }
    }

    /// An update may name a part of the resource that was subscribed to.
    pub(super) fn tell_watchers(&self, topic: &Topic, message: &Message) {
        let mut topics = vec![topic.clone()];
        if let Topic::Resource(uri) = topic {
            let ends = uri
                .match_indices(['/', '#', '?'])
                .take(64)
                .flat_map(|(at, _)| [at, at + 1]);
            topics.extend(
                ends.filter_map(|end| uri.get(..end))
                    .map(|whole| Topic::Resource(whole.into())),
            );
        }
        let state = self.state.lock();
        let watchers = topics
            .iter()
            .filter_map(|topic| state.watched.get(topic))
            .flat_map(|it| it.watchers.values());
        let once_each: HashMap<_, _> = watchers
            .map(|it| (Arc::as_ptr(it).addr(), it.clone()))
            .collect();
        drop(state);
        let origin = self.origin();
        for watcher in once_each.values() {
            watcher.updated(&origin, message);
        }
    }

    pub(super) async fn listen_for_list_changes(&self) {
        let announced = ListKind::ANNOUNCED
            .into_iter()
            .filter(|kind| self.description().announces(*kind));
        let flags: Vec<_> = announced
            .map(|kind| format!(r#""{}":true"#, kind.listen_flag()))
            .collect();
        if let Some(link) = self.me.upgrade().filter(|_| !flags.is_empty()) {
            let (first, acknowledged) = oneshot::channel();
            tokio::spawn(link.listen(format!("{{{}}}", flags.join(",")), first, true));
            let _ = timeout(ACKNOWLEDGEMENT_WAIT, acknowledged).await;
        }
    }

    /// Keeps one `subscriptions/listen` open while the link lives. `first` gets the first
    /// acknowledgement, or the refusal that ends the attempts.
    async fn listen(
        self: Arc<Self>,
        filter: String,
        first: oneshot::Sender<Message>,
        for_lists: bool,
    ) {
        let mut first = Some(first);
        let mut backoff = Backoff::default();
        while !self.closed.is_cancelled() {
            let mut call =
                self.own_call(Method::Listen, format!(r#"{{"notifications":{filter}}}"#));
            call.client
                .capabilities
                .abilities
                .set(Abilities::TASKS, filter.contains("taskIds"));
            let link = self.clone();
            let opened = Instant::now();
            let mut events =
                Events::new(
                    call.sink.clone(),
                    async move { Ok(link.exchange(&call).await?) },
                );
            while let Some(event) = events.next().await {
                match event {
                    Event::Notice(message) if message.method() == notice::ACKNOWLEDGED => {
                        match first.take() {
                            Some(first) => drop(first.send(message)),
                            // Changes during the gap went unheard.
                            None if for_lists => ListKind::ANNOUNCED
                                .into_iter()
                                .for_each(|kind| self.list_changed(kind)),
                            None => {}
                        }
                    }
                    Event::Outcome(Ok(refusal))
                        if first.is_some()
                            && refusal.kind() == Kind::Error
                            && (!for_lists || is_unsupported(&refusal)) =>
                    {
                        if let Some(first) = first {
                            let _ = first.send(refusal);
                        }
                        return;
                    }
                    Event::Outcome(Err(_)) if !self.closed.is_cancelled() => {
                        self.peer.health.doubt.notify_one()
                    }
                    _ => {}
                }
            }
            first = None;
            self.closed
                .run_until_cancelled(sleep(backoff.after(opened.elapsed())))
                .await;
        }
    }
}

/// Nobody waits to be told that a stream of list changes failed, so any other error is tried again.
fn is_unsupported(refusal: &Message) -> bool {
    matches!(
        refusal.error_code(),
        Some(code::METHOD_NOT_FOUND | code::INVALID_PARAMS | code::INVALID_REQUEST)
    )
}

fn unsupported() -> Message {
    Failure::unknown_method("the server does not offer this subscription").into_message(b"0")
}
