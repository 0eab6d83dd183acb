//! The counters and histograms: their names, buckets and labels.

use std::{collections::HashSet, sync::Arc};

use metrics::{Counter, Histogram, Key, Label, Level, Metadata, Recorder};
use metrics_exporter_prometheus::{Matcher, PrometheusBuilder, PrometheusRecorder};
use parking_lot::Mutex;

use crate::observe::secrets::Secrets;

pub(super) const SERVED: &str = "mcp_server_operation_duration_seconds";
pub(super) const FORWARDED: &str = "mcp_client_operation_duration_seconds";
pub(super) const SERVED_SESSIONS: &str = "mcp_server_session_duration_seconds";
pub(super) const LINK_SESSIONS: &str = "mcp_client_session_duration_seconds";
pub(super) const REFUSALS: &str = "trunkline_refusals_total";
pub(super) const RELOADS: &str = "trunkline_reloads_total";
pub(super) const RESTARTS: &str = "trunkline_restarts_total";
pub(super) const CATALOG_LOOKUPS: &str = "trunkline_catalog_lookups_total";
pub(super) const CLUSTER_EVENTS: &str = "trunkline_cluster_events_total";
pub(super) const LOST_AUDIT_LINES: &str = "trunkline_audit_lines_lost_total";

const OPERATION_BUCKETS: &[f64] = &[
    0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0,
    10.0, 30.0, 60.0, 120.0, 300.0,
];
const SESSION_BUCKETS: &[f64] = &[
    0.1, 1.0, 10.0, 30.0, 60.0, 300.0, 900.0, 1800.0, 3600.0, 14400.0, 86400.0,
];

const HISTOGRAMS: [(&str, &[f64], &str); 4] = [
    (
        SERVED,
        OPERATION_BUCKETS,
        "The time from a client's request to its outcome.",
    ),
    (
        FORWARDED,
        OPERATION_BUCKETS,
        "The time from a request to a server to its outcome.",
    ),
    (
        SERVED_SESSIONS,
        SESSION_BUCKETS,
        "How long client sessions lasted.",
    ),
    (
        LINK_SESSIONS,
        SESSION_BUCKETS,
        "How long links to servers lasted.",
    ),
];
const COUNTERS: [(&str, &str); 6] = [
    (REFUSALS, "Requests that the gateway turned away."),
    (RELOADS, "Attempts to apply a changed configuration."),
    (
        RESTARTS,
        "Times that a server was started again after a failure.",
    ),
    (
        CATALOG_LOOKUPS,
        "Lists that came from the catalog (hit) or from the server (miss).",
    ),
    (
        CLUSTER_EVENTS,
        "Requests and owners that passed between replicas.",
    ),
    (LOST_AUDIT_LINES, "Audit lines that could not be written."),
];

/// Tools beyond this many share the label value [`OTHER`].
pub(super) const MOST_TOOLS: usize = 1000;
const OTHER: &str = "_OTHER";
const LONGEST_VALUE: usize = 128;
const METADATA: Metadata = Metadata::new(module_path!(), Level::INFO, None);

pub(super) struct Series {
    recorder: PrometheusRecorder,
    tools: Mutex<HashSet<(Option<String>, Label)>>,
    secrets: Arc<Secrets>,
}

impl Series {
    pub(super) fn new(secrets: Arc<Secrets>) -> Self {
        let builder =
            HISTOGRAMS
                .iter()
                .try_fold(PrometheusBuilder::new(), |builder, (name, buckets, _)| {
                    builder.set_buckets_for_metric(Matcher::Full((*name).into()), buckets)
                });
        // Only an empty list of buckets is refused.
        let recorder = builder.unwrap_or_default().build_recorder();
        for (name, _, help) in HISTOGRAMS {
            recorder.describe_histogram(name.into(), None, help.into());
        }
        for (name, help) in COUNTERS {
            recorder.describe_counter(name.into(), None, help.into());
        }
        Self {
            recorder,
            tools: Mutex::default(),
            secrets,
        }
    }

    pub(super) fn counter(&self, name: &'static str, labels: Vec<Label>) -> Counter {
        self.recorder
            .register_counter(&Key::from_parts(name, labels), &METADATA)
    }

    pub(super) fn histogram(&self, name: &'static str, labels: Vec<Label>) -> Histogram {
        self.recorder
            .register_histogram(&Key::from_parts(name, labels), &METADATA)
    }

    /// A label for a name that a server chose, within the bound on how many there are.
    pub(super) fn tool_label(&self, key: &'static str, server: Option<&str>, tool: &str) -> Label {
        let label = text_label(key, &self.secrets.mask(tool));
        let entry = (server.map(str::to_owned), label.clone());
        let mut tools = self.tools.lock();
        if tools.len() >= MOST_TOOLS && !tools.contains(&entry) {
            return Label::new(key, OTHER);
        }
        tools.insert(entry);
        label
    }

    pub(super) fn upkeep(&self) {
        self.recorder.handle().run_upkeep();
    }

    pub(super) fn render(&self) -> String {
        self.recorder.handle().render()
    }
}

pub(super) fn text_label(key: &'static str, text: &str) -> Label {
    // The exporter takes a pair of backslashes for one that is already escaped.
    Label::new(
        key,
        text[..text.floor_char_boundary(LONGEST_VALUE)].replace('\\', r"\\"),
    )
}
