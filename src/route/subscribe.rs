//! Subscriptions and the notices that come of them, in the caller's terms.

use std::sync::Arc;

use super::{Caller, Destination, Purpose, Reach, Router, resolve::require_tasks};
use crate::{
    upstream::{Affinity, Call, Client, Origin, Subscription, Topic, Watcher},
    wire::{Failure, Json, ListKind, Message, Method, Outcome, Request, notice, quote},
};

impl Reach<'_> {
    /// Subscribes to a topic as the caller names it. `deliver` gets each notice in those terms.
    /// The error is the response to give.
    pub async fn subscribe(
        &self,
        topic: &Topic,
        client: &Client,
        deliver: impl Fn(Message) + Send + Sync + 'static,
    ) -> Result<Subscription, Outcome> {
        let (backend, own, link) = match topic {
            Topic::Resource(uri) => {
                let (backend, original) = self.find_uri(uri, client).await.map_err(Err)?;
                (backend, Topic::Resource(original), 0)
            }
            Topic::Task(id) => {
                require_tasks(client).map_err(Err)?;
                let ticket = self.router.open(&self.caller.owner, Purpose::Task, id);
                let found = ticket.and_then(|ticket| {
                    Some((
                        self.backend(&ticket.server)?,
                        Topic::Task(ticket.inner),
                        ticket.link,
                    ))
                });
                found.ok_or(Err(Failure::invalid_params("Unknown task")))?
            }
        };
        let placement = self
            .destination(backend, None, client)
            .map_err(Err)?
            .placement;
        let router = Arc::downgrade(self.router);
        let name = backend.name().clone();
        let relay = Relay {
            router: self.router.clone(),
            caller: self.caller.without_headers(),
            qualifies: own != *topic,
            deliver,
        };
        let renewed = move || {
            Some(
                router
                    .upgrade()?
                    .topology
                    .load()
                    .backend(&name)?
                    .server
                    .clone(),
            )
        };
        match backend
            .server
            .subscribe(
                (placement, client.clone()),
                (own, link),
                Arc::new(relay),
                renewed,
            )
            .await
        {
            Ok(subscribed) => subscribed.map_err(Ok),
            Err(fault) => Err(Err(backend.failure(&fault))),
        }
    }

    /// Connects the streams over which the servers announce changes to their lists.
    pub async fn hear_changes(&self, client: &Client) {
        self.parts(ListKind::Tools, client).await;
    }

    /// Answers `tasks/list` with the owner's tasks on every server.
    pub async fn list_tasks(&self, call: &Call) -> Outcome {
        let mut tasks = Vec::new();
        for backend in self.backends() {
            for (link, ids) in backend.server.tasks_of(&self.caller.owner) {
                let destination = self.destination(backend, None, &call.client)?;
                self.collect_tasks(&destination, link, call, |id| ids.contains(id), &mut tasks)
                    .await?;
            }
        }
        Ok(Message::result(
            [&b"{\"tasks\":["[..], &tasks.join(&b','), b"]}"].concat(),
        ))
    }

    async fn collect_tasks(
        &self,
        destination: &Destination,
        link: u64,
        call: &Call,
        is_own: impl Fn(&str) -> bool,
        tasks: &mut Vec<Vec<u8>>,
    ) -> Result<(), Failure> {
        let mut params = "{}".to_owned();
        let mut cursors = foldhash::HashSet::default();
        while cursors.len() < 1000 && cursors.insert(params.clone()) {
            let page = call.follow_up(Request::new(Method::ListTasks, &params));
            let answer = destination.send(&page, Affinity::Require(link)).await?;
            let listed = answer
                .message
                .body()
                .get("tasks")
                .into_iter()
                .flat_map(Json::elements);
            for task in listed.filter(|task| task.get_str("taskId").is_some_and(|id| is_own(&id))) {
                let mut edits = Default::default();
                self.router
                    .seal_task(&self.caller.owner, &answer.origin(), task, &mut edits);
                tasks.push(edits.apply(task).into());
            }
            if let Some(cursor) = answer
                .message
                .body()
                .get("nextCursor")
                .filter(|cursor| cursor.is_string())
            {
                params = format!(r#"{{"cursor":{}}}"#, cursor.text());
            }
        }
        Ok(())
    }
}

struct Relay<F> {
    router: Arc<Router>,
    caller: Caller,
    qualifies: bool,
    deliver: F,
}

impl<F: Fn(Message) + Send + Sync> Watcher for Relay<F> {
    fn updated(&self, origin: &Origin, message: &Message) {
        // Policy may have changed since the subscription, and the update may name a hidden part.
        let reach = self.router.reach(&self.caller);
        let Some(backend) = reach.backend(&origin.server) else {
            return;
        };
        let mut message = message.clone();
        if message.method() == notice::RESOURCE_UPDATED {
            let (params, edits) = message.edit();
            let Some(uri) = params
                .get_str("uri")
                .filter(|uri| reach.permits_uri(backend, uri))
            else {
                return;
            };
            if let Some(mark) = backend.mark.as_ref().filter(|_| self.qualifies) {
                edits.set(params, "uri", quote(&mark.qualify(&uri)));
            }
        } else {
            self.router
                .seal_tasks_in(&self.caller.owner, origin, &mut message);
        }
        (self.deliver)(message);
    }
}
