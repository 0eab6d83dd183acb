//! Metrics, logs, traces, the audit log and the status report.

mod activity;
pub(crate) mod admin;
mod audit;
pub(crate) mod logs;
mod metrics;
mod outlet;
mod page;
mod secrets;
mod snippets;
mod status;
mod traces;

use std::{
    borrow::Cow,
    sync::{Arc, OnceLock, Weak},
};

use parking_lot::Mutex;

pub use self::status::{ServerState, ServerStatus, Status};
pub(crate) use self::{
    audit::{Audit, AuditRecord},
    metrics::{Held, Metrics, Operation, ServerMetrics},
    snippets::snippets,
    traces::{Trace, Tracer},
};
use self::{outlet::Outlet, secrets::Secrets};

/// All that one gateway reports about itself.
pub(crate) struct Observer {
    pub(crate) metrics: Metrics,
    pub(crate) tracer: Tracer,
    secrets: Arc<Secrets>,
    log: OnceLock<Arc<Outlet>>,
    audits: Mutex<Vec<Weak<Outlet>>>,
}

impl Observer {
    pub(crate) fn new() -> Self {
        let secrets = Arc::new(Secrets::default());
        Self {
            metrics: Metrics::new(secrets.clone()),
            tracer: Tracer::from_environment(secrets.clone()),
            secrets,
            log: OnceLock::new(),
            audits: Mutex::default(),
        }
    }

    /// The text, with `***` in place of each secret.
    pub(crate) fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.secrets.mask(text)
    }

    /// Masks these values from now on, beside those already known.
    pub(crate) fn learn_secrets(&self, secrets: impl IntoIterator<Item = String>) {
        self.secrets.learn(secrets);
    }

    /// Folds recent samples into their totals. Call it every second.
    pub(crate) fn upkeep(&self) {
        self.metrics.upkeep();
        self.tracer.report_misconfiguration();
    }

    /// Blocks, for a bounded time, until spans, audit lines and log lines have left the process.
    pub(crate) fn flush(&self) {
        let audits = self.audits.lock().clone();
        for audit in audits.iter().filter_map(Weak::upgrade) {
            audit.flush();
        }
        self.tracer.flush();
        if let Some(log) = self.log.get() {
            log.flush();
        }
    }
}
