//! Whether a server is working, and when to try a failing one again.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

use super::{Fault, backoff::Backoff};
use crate::observe::{ServerMetrics, ServerState};

pub(super) struct Health {
    server: Arc<str>,
    metrics: Arc<ServerMetrics>,
    condition: Mutex<Condition>,
    /// Asks the supervisor to look at the server.
    pub doubt: Notify,
}

#[derive(Clone)]
pub(crate) struct Condition {
    pub state: ServerState,
    pub last_fault: Option<Fault>,
    /// How long the latest link took to open.
    pub startup: Option<Duration>,
    pub(super) retry_at: Instant,
    pub(super) outages: u64,
    backoff: Backoff,
    /// It has failed more than once in a row. A single failure holds up no call.
    keeps_failing: bool,
}

impl Health {
    pub fn new(server: Arc<str>, metrics: Arc<ServerMetrics>) -> Self {
        let condition = Condition {
            state: ServerState::Starting,
            last_fault: None,
            startup: None,
            retry_at: Instant::now(),
            outages: 0,
            backoff: Backoff::default(),
            keeps_failing: false,
        };
        metrics.set_up(false);
        Self {
            server,
            metrics,
            condition: condition.into(),
            doubt: Notify::new(),
        }
    }

    pub fn condition(&self) -> Condition {
        self.condition.lock().clone()
    }

    /// A handshake doesn't clear a server whose process has been dying: it has to list as well.
    pub fn opened(&self, startup: Duration) {
        let mut condition = self.condition.lock();
        condition.startup = Some(startup);
        if condition.state != ServerState::Down
            || !matches!(condition.last_fault, Some(Fault::Lost(_)))
        {
            drop(condition);
            self.worked();
        }
    }

    pub fn worked(&self) {
        let mut condition = self.condition.lock();
        if condition.state == ServerState::Down {
            tracing::info!(server = %self.server, "the server is back");
        }
        condition.state = ServerState::Up;
        condition.backoff = Backoff::default();
        condition.keeps_failing = false;

        self.metrics.set_up(true);
    }

    /// Records trouble that doesn't make the server unusable.
    pub fn note(&self, fault: &Fault) {
        self.condition.lock().last_fault = Some(fault.clone());
    }

    pub fn failed(&self, fault: &Fault) {
        let mut condition = self.condition.lock();
        if condition.state != ServerState::Down {
            tracing::warn!(server = %self.server, "the server is down: {fault}");
            condition.outages += 1;
        }
        condition.keeps_failing = condition.state == ServerState::Down;
        // Callers that fail together count once.
        if condition.state != ServerState::Down || condition.retry_at <= Instant::now() {
            condition.retry_at = Instant::now() + condition.backoff.fail();
        }
        condition.state = ServerState::Down;
        condition.last_fault = Some(fault.clone());
        self.metrics.set_up(false);
        self.doubt.notify_one();
    }

    /// Fails at once while a server that keeps failing is being left alone.
    pub fn admit(&self) -> Result<(), Fault> {
        let condition = self.condition.lock();
        match &condition.last_fault {
            Some(fault) if condition.keeps_failing && Instant::now() < condition.retry_at => {
                let wait = (condition.retry_at - Instant::now()).as_secs_f64();
                Err(match fault {
                    Fault::Unauthorized(_) => fault.clone(),
                    _ => Fault::Unreachable(format!("{fault}; next attempt in {wait:.1}s")),
                })
            }
            _ => Ok(()),
        }
    }
}
