//! Gauges of things that are open. Each counts its guards, so it can't drift.

use std::{sync::Arc, time::Instant};

use metrics::Histogram;

/// A number of open things, and where their lifetimes are recorded, if anywhere.
#[derive(Default)]
pub(super) struct Level(Arc<Option<Histogram>>);

/// Counts in a gauge until it is dropped.
#[must_use]
pub(crate) struct Held {
    lifetimes: Arc<Option<Histogram>>,
    since: Option<Instant>,
}

impl Level {
    pub(super) fn timed(lifetimes: Histogram) -> Self {
        Self(Arc::new(Some(lifetimes)))
    }

    pub(super) fn hold(&self) -> Held {
        Held {
            lifetimes: self.0.clone(),
            since: self.0.is_some().then(Instant::now),
        }
    }

    pub(super) fn count(&self) -> usize {
        Arc::strong_count(&self.0) - 1
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if let (Some(lifetimes), Some(since)) = (&*self.lifetimes, self.since) {
            lifetimes.record(since.elapsed());
        }
    }
}
