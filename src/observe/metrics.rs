//! Prometheus metrics. Counters and histograms live in a recorder; gauges are read at each scrape.

mod exposition;
mod held;
mod operation;
mod process;
mod series;
mod server;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use metrics::{Counter, Label};

use self::{exposition::Exposition, held::Level, series::Series, server::Servers};
pub(crate) use self::{held::Held, operation::Operation, server::ServerMetrics};
use super::{activity::Activity, secrets::Secrets};

pub(crate) struct Metrics {
    series: Arc<Series>,
    pub(super) activity: Arc<Activity>,
    servers: Servers,
    sessions: Level,
    streams: Level,
    calls: Level,
    parked_calls: Level,
    last_reload_failed: AtomicBool,
    started: jiff::Timestamp,
}

impl Metrics {
    pub(super) fn new(secrets: Arc<Secrets>) -> Self {
        let series = Arc::new(Series::new(secrets));
        let metrics = Self {
            sessions: Level::timed(series.histogram(series::SERVED_SESSIONS, Vec::new())),
            series,
            activity: Arc::new(Activity::new()),
            servers: Servers::default(),
            streams: Level::default(),
            calls: Level::default(),
            parked_calls: Level::default(),
            last_reload_failed: AtomicBool::new(false),
            started: jiff::Timestamp::now(),
        };
        // `increase()` misses the first step of a counter that was never seen at zero.
        for counter in [
            metrics.reloads(true),
            metrics.reloads(false),
            metrics.lost_audit_lines(),
        ] {
            counter.absolute(0);
        }
        metrics
    }

    /// The timings of one kind of request. `tool` must come from the catalog, never from a caller.
    pub(crate) fn operation(
        &self,
        method: &'static str,
        server: Option<&str>,
        tool: Option<&str>,
    ) -> Arc<Operation> {
        Arc::new(Operation::new(self, method, server, tool))
    }

    pub(crate) fn server(&self, name: &str) -> ServerMetrics {
        self.servers.add(&self.series, name)
    }

    pub(crate) fn session(&self) -> Held {
        self.sessions.hold()
    }

    pub(crate) fn stream(&self) -> Held {
        self.streams.hold()
    }

    pub(crate) fn call(&self) -> Held {
        self.calls.hold()
    }

    pub(crate) fn parked_call(&self) -> Held {
        self.parked_calls.hold()
    }

    pub(crate) fn refused(&self, reason: &'static str) {
        self.series
            .counter(series::REFUSALS, vec![Label::new("reason", reason)])
            .increment(1);
    }

    pub(crate) fn clustered(&self, event: &'static str) {
        self.series
            .counter(series::CLUSTER_EVENTS, vec![Label::new("event", event)])
            .increment(1);
    }

    pub(crate) fn reloaded(&self, ok: bool) {
        self.reloads(ok).increment(1);
        self.last_reload_failed.store(!ok, Relaxed);
    }

    fn reloads(&self, ok: bool) -> Counter {
        let result = Label::new("result", if ok { "ok" } else { "failed" });
        self.series.counter(series::RELOADS, vec![result])
    }

    pub(super) fn lost_audit_lines(&self) -> Counter {
        self.series.counter(series::LOST_AUDIT_LINES, Vec::new())
    }

    pub(super) fn upkeep(&self) {
        self.series.upkeep();
        self.activity.take_sample();
    }

    /// Everything, in Prometheus's text format.
    pub(super) fn render(&self) -> String {
        let mut text = Exposition(self.series.render());
        let version = Label::new("version", env!("CARGO_PKG_VERSION"));
        text.gauges(
            "trunkline_build_info",
            "The running version.",
            [(version, 1)],
        );
        for (name, help, value) in [
            (
                "trunkline_sessions",
                "Client sessions.",
                self.sessions.count(),
            ),
            (
                "trunkline_streams",
                "Open streams to clients.",
                self.streams.count(),
            ),
            (
                "trunkline_calls_in_flight",
                "Calls that have not ended.",
                self.calls.count(),
            ),
            (
                "trunkline_parked_calls",
                "Calls that wait for a client to return with answers.",
                self.parked_calls.count(),
            ),
            (
                "trunkline_last_reload_failed",
                "1 while the configuration on disk is refused and an earlier one runs.",
                self.last_reload_failed.load(Relaxed).into(),
            ),
        ] {
            text.single(name, help, value as f64);
        }
        self.servers.write(&mut text);
        process::write(&mut text, self.started);
        text.0
    }
}

#[cfg(test)]
mod tests;
