//! The one envelope in which request states and task ids leave the gateway.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize};

use super::Router;
use crate::{
    upstream::{Origin, Owner},
    wire::{Edits, Json, Message, meta, notice, quote},
};

/// What a ticket is good for. With its owner, which includes the principal, this is bound into
/// the seal.
#[derive(Clone, Copy)]
pub(crate) enum Purpose<'a> {
    Task,
    /// Retrying the request that has this digest.
    Retry(&'a [u8]),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Ticket {
    #[serde(rename = "s")]
    pub server: Arc<str>,
    #[serde(rename = "l")]
    pub link: u64,
    /// The server's own id or state.
    #[serde(rename = "i")]
    pub inner: String,
    /// The parked call that it resumes.
    #[serde(rename = "p", default, skip_serializing_if = "Option::is_none")]
    pub parked: Option<u64>,
    /// In Unix milliseconds. A task has none: its id must stay the same, and its server ends it.
    #[serde(rename = "e", default, skip_serializing_if = "Option::is_none")]
    expires: Option<u64>,
}

fn now_millis() -> u64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_millis() as u64
}

impl Ticket {
    pub fn new(origin: &Origin, inner: &str, lifetime: Option<Duration>) -> Self {
        let expires =
            lifetime.map(|lifetime| now_millis().saturating_add(lifetime.as_millis() as u64));
        Self {
            server: origin.server.clone(),
            link: origin.link,
            inner: inner.into(),
            parked: None,
            expires,
        }
    }
}

fn context<'a>(owner: &'a Owner, purpose: Purpose<'a>) -> [&'a [u8]; 3] {
    match purpose {
        Purpose::Task => [b"task", owner.key.as_bytes(), b""],
        Purpose::Retry(digest) => [b"retry", owner.key.as_bytes(), digest],
    }
}

impl Router {
    /// The ticket as a JSON string.
    pub fn seal(&self, owner: &Owner, purpose: Purpose, ticket: &Ticket) -> String {
        let plain = serde_json::to_vec(ticket).unwrap_or_default();
        quote(
            &self
                .sealer
                .seal(&context(owner, purpose), &plain)
                .unwrap_or_default(),
        )
    }

    /// `None` if it is altered, expired, another's, or for something else.
    pub fn open(&self, owner: &Owner, purpose: Purpose, text: &str) -> Option<Ticket> {
        let ticket: Ticket =
            serde_json::from_slice(&self.sealer.open(&context(owner, purpose), text)?).ok()?;
        ticket
            .expires
            .is_none_or(|expires| now_millis() < expires)
            .then_some(ticket)
    }

    /// Seals the `taskId` of `holder`.
    pub fn seal_task(&self, owner: &Owner, origin: &Origin, holder: Json, edits: &mut Edits) {
        if let Some((value, id)) = holder
            .get("taskId")
            .and_then(|value| Some((value, value.as_str()?)))
        {
            edits.replace(
                value,
                self.seal(owner, Purpose::Task, &Ticket::new(origin, &id, None)),
            );
        }
    }

    /// Seals the task that a message is about or relates to, if there is one.
    pub fn seal_tasks_in(&self, owner: &Owner, origin: &Origin, message: &mut Message) {
        let is_status =
            [notice::TASK_STATUS, notice::LEGACY_TASK_STATUS].contains(&&*message.method());
        let (body, edits) = message.edit();
        for holder in [
            is_status.then_some(body),
            body.path(&["_meta", meta::RELATED_TASK]),
        ]
        .into_iter()
        .flatten()
        {
            self.seal_task(owner, origin, holder, edits);
        }
    }
}
