//! `subscriptions/listen`: a modern client's stream of changes.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::Front;
use crate::{
    route::{Caller, Router},
    upstream::{Call, Events, Reader, Sink, Topic},
    wire::{Failure, Json, ListKind, Message, Outcome, code, meta, notice},
};

type Subject = (&'static str, fn(String) -> Topic);

const SUBJECTS: [Subject; 2] = [
    ("resourceSubscriptions", Topic::Resource),
    ("taskIds", Topic::Task),
];

struct Listener {
    /// The id of the request, which every notice carries.
    id: Bytes,
    sink: Sink,
    lists: Vec<ListKind>,
    router: Arc<Router>,
    caller: Caller,
    /// Notices that came before the acknowledgement, which has to be first.
    early: Mutex<Option<Vec<Message>>>,
}

impl Listener {
    fn tagged(&self, mut message: Message) -> Message {
        let (body, edits) = message.edit();
        match body.path(&["_meta", meta::SUBSCRIPTION]) {
            Some(upstreams) => edits.replace(upstreams, &self.id),
            None => edits.add_meta(body, meta::SUBSCRIPTION, &self.id),
        }
        message
    }

    fn send(&self, message: Message) {
        match &mut *self.early.lock() {
            Some(early) if early.len() < 1024 => early.push(message),
            Some(_) => {}
            None => self.sink.notice(self.tagged(message)),
        }
    }

    fn acknowledge(&self, granted: Map<String, Value>) {
        let mut early = self.early.lock();
        let acknowledgement = Message::notification(
            notice::ACKNOWLEDGED,
            format!(r#"{{"notifications":{}}}"#, Value::Object(granted)),
        );
        let messages = [acknowledgement]
            .into_iter()
            .chain(early.take().into_iter().flatten());
        for message in messages {
            self.sink.notice(self.tagged(message));
        }
    }
}

impl Reader for Listener {
    fn list_changed(&self, server: &str, kind: ListKind) {
        if self.lists.contains(&kind)
            && (server.is_empty() || self.router.reach(&self.caller).sees(server))
        {
            self.send(Message::notification(kind.changed_notice(), "{}"));
        }
    }
}

pub(super) fn too_many_subscriptions(limit: usize) -> Failure {
    Failure::invalid_params(format!(
        "Too many subscriptions: the limit is {limit} (gateway.limits.subscriptions)"
    ))
}

impl Front {
    pub(super) fn listen(self: &Arc<Self>, caller: Caller, call: Call) -> Events {
        let front = self.clone();
        Events::new(call.sink.clone(), async move {
            let _place = front
                .registry
                .place_for_listener()
                .map_err(|full| Failure::internal("busy", full.to_string()))?;
            let (listener, _subscriptions) = Box::pin(front.open_listener(caller, call)).await?;
            let moved = listener.caller.owner.moved();
            front.closing.child_token().run_until_cancelled(moved).await;
            Ok(listener.tagged(Message::result(r#"{"resultType":"complete"}"#)))
        })
    }

    /// Subscribes to all that the servers grant, and acknowledges just that.
    async fn open_listener(
        &self,
        caller: Caller,
        call: Call,
    ) -> Result<(Arc<Listener>, impl Send + use<>), Failure> {
        let filter = call
            .request
            .message
            .body()
            .get("notifications")
            .filter(|filter| filter.is_object());
        let filter = filter.ok_or_else(|| {
            Failure::invalid_params("subscriptions/listen needs a \"notifications\" object")
        })?;
        let mut wanted = indexmap::IndexMap::new();
        for (key, topic) in SUBJECTS {
            let names = filter
                .get(key)
                .into_iter()
                .flat_map(Json::elements)
                .filter_map(Json::as_str);
            wanted.extend(names.map(|name| (topic(name.to_string()), (key, name))));
        }
        let limit = self.context().limits.subscriptions;
        if wanted.len() > limit {
            return Err(too_many_subscriptions(limit));
        }
        let is_wanted = |kind: &ListKind| filter.get(kind.listen_flag()).is_some_and(Json::is_true);
        let listener = Arc::new(Listener {
            id: Bytes::copy_from_slice(&call.request.id()),
            sink: call.sink.clone(),
            lists: ListKind::ANNOUNCED.into_iter().filter(is_wanted).collect(),
            router: self.router().clone(),
            caller: caller.without_headers(),
            early: Mutex::new(Some(Vec::new())),
        });
        let readings =
            [&caller.owner.feed, &self.context().everyone].map(|feed| feed.read(listener.clone()));
        let reach = self.router().reach(&caller);
        if !listener.lists.is_empty() {
            reach.hear_changes(&call.client).await;
        }
        let subscribe = |topic| {
            let listener = listener.clone();
            reach.subscribe(topic, &call.client, move |update| listener.send(update))
        };
        let subscribed: Vec<Result<_, Outcome>> =
            join_all(wanted.keys().map(subscribe).collect::<Vec<_>>()).await;
        let mut granted: Map<_, _> = listener
            .lists
            .iter()
            .map(|kind| (kind.listen_flag().into(), true.into()))
            .collect();
        for (subscription, (key, name)) in subscribed.iter().zip(wanted.values()) {
            match subscription {
                Ok(_) => {
                    if let Value::Array(names) =
                        granted.entry(*key).or_insert(Value::Array(Vec::new()))
                    {
                        names.push((**name).into());
                    }
                }
                Err(Err(failure)) if failure.code() == code::MISSING_CAPABILITY => {
                    return Err(failure.clone());
                }
                Err(_) => {}
            }
        }
        listener.acknowledge(granted);
        Ok((
            listener,
            (
                readings,
                subscribed.into_iter().flatten().collect::<Vec<_>>(),
            ),
        ))
    }
}
