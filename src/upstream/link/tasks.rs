//! The tasks that live on a link: they pin it, and say whose its messages about them are.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use bytes::Bytes;
use tokio::time::Instant;

use super::Link;
use crate::{
    upstream::{feed::Feed, transport::UpstreamId},
    wire::Json,
};

/// How long a task with no stated lifetime pins its link.
const UNLIMITED: Duration = Duration::from_secs(24 * 60 * 60);
const MAX_TASKS: usize = 100_000;

pub(super) struct TaskHold {
    pub feed: Weak<Feed>,
    expires: Instant,
    /// A legacy task goes on using the progress token of its request: ours, and the client's.
    tokens: Option<(UpstreamId, Bytes)>,
}

impl TaskHold {
    pub fn progress_for(&self, id: UpstreamId) -> Option<(Bytes, Arc<Feed>)> {
        let (_, clients) = self.tokens.as_ref().filter(|(ours, _)| *ours == id)?;
        Some((clients.clone(), self.feed.upgrade()?))
    }

    pub fn has_expired(&self) -> bool {
        self.expires <= Instant::now() || self.feed.strong_count() == 0
    }
}

impl Link {
    /// Records a task that the server has created for the owner of `feed`.
    pub fn hold_task(&self, task: Json, feed: &Arc<Feed>, tokens: Option<(UpstreamId, Bytes)>) {
        let Some(id) = task.get_str("taskId") else {
            return;
        };
        let millis = task
            .get("ttlMs")
            .or_else(|| task.get("ttl"))
            .and_then(Json::as_i64);
        let lifetime = millis.map_or(UNLIMITED, |millis| {
            Duration::from_millis(millis.max(0) as u64).min(UNLIMITED)
        });
        let tasks = &mut self.state.lock().tasks;
        if tasks.len() == tasks.capacity() {
            tasks.retain(|_, task| !task.has_expired());
        }
        if tasks.len() < MAX_TASKS {
            tasks.insert(
                id.into(),
                TaskHold {
                    feed: Arc::downgrade(feed),
                    expires: Instant::now() + lifetime,
                    tokens,
                },
            );
        }
    }

    /// The ids of the tasks that belong to the owner of `feed`.
    pub fn tasks_of(&self, feed: &Arc<Feed>) -> foldhash::HashSet<Box<str>> {
        let state = self.state.lock();
        let own = state
            .tasks
            .iter()
            .filter(|(_, task)| task.feed.as_ptr() == Arc::as_ptr(feed));
        own.map(|(id, _)| id.clone()).collect()
    }
}
