//! Tasks: sealing their ids for a caller that takes them, and running them out for one that can't.

use std::time::Duration;

use foldhash::HashSet;

use super::{Answer, retry::ask_client};
use crate::{
    route::{Caller, Destination, Router},
    upstream::{Affinity, Call, Origin},
    wire::{
        Abilities, Failure, Field, Json, Kind, Message, Method, Request, code, extension, meta,
        quote,
    },
};

/// Gives the caller ids that route back, in a response that creates a task or is about one.
pub(super) fn seal_ids(router: &Router, caller: &Caller, call: &Call, answer: &mut Answer) {
    if answer.message.kind() != Kind::Result {
        return;
    }
    let origin = answer.origin();
    let result = answer.message.body();
    let is_modern_task = result.get("resultType").is_some_and(|kind| kind.is("task"));
    let is_legacy_task = call.request.get(Field::Task).is_some();
    let created = if is_modern_task {
        Some(result)
    } else {
        result.get("task").filter(|_| is_legacy_task)
    };
    if let Some(task) = created {
        answer.hold_task(task, &caller.owner, call);
    }

    let (result, edits) = answer.message.edit();
    let holders = [
        is_modern_task.then_some(result),
        result.get("task").filter(|_| is_legacy_task),
        result.path(&["_meta", meta::RELATED_TASK]),
    ];
    match call
        .request
        .get(Field::TaskId)
        .filter(|_| call.request.method.naming_field() == Some(Field::TaskId))
    {
        // The id that the caller holds stays right when the link or the secret has changed.
        Some(presented) => {
            let about = (call.request.method != Method::TaskResult).then_some(result);
            let ids = holders
                .into_iter()
                .chain([about])
                .flatten()
                .filter_map(|holder| holder.get("taskId"));
            for id in ids {
                edits.replace(id, presented.raw());
            }
        }
        None => holders
            .into_iter()
            .flatten()
            .for_each(|holder| router.seal_task(&caller.owner, &origin, holder, edits)),
    }
}

/// Whether a modern server refused a call, unrun, because the caller doesn't take tasks.
pub(super) fn is_demanded(answer: &Answer) -> bool {
    let path = [
        "data",
        "requiredCapabilities",
        "extensions",
        extension::TASKS,
    ];
    answer.message.error_code() == Some(code::MISSING_CAPABILITY)
        && answer.message.body().path(&path).is_some()
}

/// A task that the gateway runs on a caller's behalf. Dropped unfinished, it is cancelled.
struct Errand<'a> {
    destination: &'a Destination,
    call: &'a Call,
    origin: Origin,
    id: String,
    finished: bool,
}

impl<'a> Errand<'a> {
    fn new(
        destination: &'a Destination,
        call: &'a Call,
        created: &Answer,
        task: Option<Json>,
    ) -> Option<Self> {
        let id = task?.get_str("taskId")?.into_owned();
        Some(Self {
            destination,
            call,
            origin: created.origin(),
            id,
            finished: false,
        })
    }

    fn request(&self, method: Method, more: &str) -> Call {
        let mut call = self.call.follow_up(Request::new(
            method,
            format!(r#"{{"taskId":{}{more}}}"#, quote(&self.id)),
        ));
        call.client.capabilities.abilities |= Abilities::TASKS;
        call.target = Some(self.id.as_str().into());
        call
    }

    async fn send(&self, method: Method, more: &str) -> Result<Answer, Failure> {
        let link = Affinity::Require(self.origin.link);
        self.destination
            .follow(&self.request(method, more), link)
            .await
    }
}

impl Drop for Errand<'_> {
    fn drop(&mut self) {
        if let (false, Ok(runtime)) = (self.finished, tokio::runtime::Handle::try_current()) {
            let destination = self.destination.clone();
            let link = Affinity::Require(self.origin.link);
            let cancel = Call {
                started: tokio::time::Instant::now(),
                ..self.request(Method::CancelTask, "")
            };
            runtime.spawn(async move { destination.follow(&cancel, link).await.map(drop) });
        }
    }
}

/// Calls a legacy server's task-only tool, and waits for the task's result.
pub(super) async fn run_legacy_task(
    destination: &Destination,
    call: &mut Call,
) -> Result<Answer, Failure> {
    call.request.set(Field::Task, "{}");
    let created = destination.send(call, destination.affinity).await?;
    let Some(mut errand) = Errand::new(
        destination,
        call,
        &created,
        created.message.body().get("task"),
    ) else {
        return Ok(created);
    };
    let mut answer = errand.send(Method::TaskResult, "").await?;
    errand.finished = true;
    let (result, edits) = answer.message.edit();
    if let Some(meta) = result.get("_meta") {
        edits.remove(meta, &[meta::RELATED_TASK]);
    }
    answer.message.commit();
    Ok(answer)
}

/// Polls a modern server's task to its end, putting its questions to the client.
pub(super) async fn finish_modern_task(
    destination: &Destination,
    call: &Call,
    created: Answer,
) -> Result<Answer, Failure> {
    let failed = |cause: &str| {
        Failure::internal(
            "lost",
            format!("Server \"{}\": {cause}", destination.backend.name()),
        )
    };
    let mut errand = Errand::new(destination, call, &created, Some(created.message.body()))
        .ok_or_else(|| failed("its task has no id"))?;
    let mut answered = HashSet::default();
    loop {
        let mut answer = errand.send(Method::GetTask, "").await?;
        let task = answer.message.body();
        let object = |key| {
            task.get(key)
                .filter(|value| value.is_object())
                .map(Json::raw)
        };
        let end = match task.get_str("status").as_deref() {
            _ if answer.message.kind() == Kind::Error => Ok(answer.message.clone()),
            Some("completed") => object("result")
                .map(Message::result)
                .ok_or_else(|| failed("its task has no result")),
            Some("failed") => object("error")
                .map(|error| Message::error(b"0", error))
                .ok_or_else(|| failed("its task failed")),
            Some("cancelled") => Err(failed("its task was cancelled. The call may have run")),
            _ => {
                let is_new = |key: &str| answered.insert(key.to_owned());
                if let Some(responses) = ask_client(
                    destination,
                    call,
                    &errand.origin,
                    task.get("inputRequests"),
                    is_new,
                )
                .await?
                {
                    errand
                        .send(
                            Method::UpdateTask,
                            &format!(r#","inputResponses":{responses}"#),
                        )
                        .await?;
                }
                if call.started.elapsed() > destination.backend.config.max_request_time.0 {
                    return Err(failed(
                        "timed out: its task did not end within maxRequestTime. The call may have run",
                    ));
                }
                let interval = task
                    .get("pollIntervalMs")
                    .and_then(Json::as_i64)
                    .unwrap_or(500);
                tokio::time::sleep(Duration::from_millis(interval.clamp(20, 30_000) as u64)).await;
                continue;
            }
        };
        errand.finished = true;
        answer.message = end?;
        return Ok(answer);
    }
}
