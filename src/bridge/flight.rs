//! Counting the calls in flight, for their limits and for draining.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
};

use crate::{
    observe::Held,
    upstream::{Context, Owner},
    wire::Failure,
};

pub(crate) struct Flights {
    context: Arc<Context>,
    /// Calls that began before the drain, and after it began.
    counts: [AtomicUsize; 2],
    draining: AtomicBool,
}

/// One call's place.
pub(super) struct Flight {
    flights: Arc<Flights>,
    owner: Arc<Owner>,
    is_late: bool,
    _counted: Held,
}

impl Flights {
    pub(super) fn new(context: Arc<Context>) -> Self {
        Self {
            context,
            counts: Default::default(),
            draining: AtomicBool::new(false),
        }
    }

    pub(super) fn board(self: &Arc<Self>, owner: &Arc<Owner>) -> Result<Flight, Failure> {
        let limits = &self.context.limits;
        let metrics = &self.context.observer.metrics;
        let (setting, limit) = if owner.calls.load(Relaxed) >= limits.calls_per_owner {
            ("callsPerOwner", limits.calls_per_owner)
        } else if self.total() >= limits.calls_in_flight {
            ("callsInFlight", limits.calls_in_flight)
        } else {
            return Ok(self.board_regardless(owner));
        };
        metrics.refused("calls_in_flight");
        let message = format!(
            "Too many calls in flight: the limit is {limit} (gateway.limits.{setting}); not run"
        );
        Err(Failure::internal("busy", message))
    }

    /// For a call that is already running.
    pub(super) fn board_regardless(self: &Arc<Self>, owner: &Arc<Owner>) -> Flight {
        let is_late = self.is_draining();
        self.counts[usize::from(is_late)].fetch_add(1, Relaxed);
        owner.calls.fetch_add(1, Relaxed);
        Flight {
            flights: self.clone(),
            owner: owner.clone(),
            is_late,
            _counted: self.context.observer.metrics.call(),
        }
    }

    pub fn begin_drain(&self) {
        self.draining.store(true, Relaxed);
    }

    pub fn is_draining(&self) -> bool {
        self.draining.load(Relaxed)
    }

    pub fn begun_before_drain(&self) -> usize {
        self.counts[0].load(Relaxed)
    }

    pub fn total(&self) -> usize {
        self.counts.iter().map(|count| count.load(Relaxed)).sum()
    }
}

impl Drop for Flight {
    fn drop(&mut self) {
        self.owner.touch();
        self.owner.calls.fetch_sub(1, Relaxed);
        self.flights.counts[usize::from(self.is_late)].fetch_sub(1, Relaxed);
    }
}
