//! The two timings of a request: as the client saw it, and as the server served it.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use metrics::{Histogram, Label};
use parking_lot::Mutex;

use super::{
    Metrics,
    series::{self, Series, text_label},
};
use crate::observe::activity::Activity;

/// One method on one server and tool. It has no series until something is recorded.
pub(crate) struct Operation {
    series: Arc<Series>,
    activity: Arc<Activity>,
    method: &'static str,
    server: Option<Box<str>>,
    tool: Option<Box<str>>,
    served: Outcomes,
    forwarded: Outcomes,
}

#[derive(Default)]
struct Outcomes {
    success: OnceLock<Histogram>,
    failures: Mutex<Vec<(&'static str, Histogram)>>,
}

impl Operation {
    pub(super) fn new(
        metrics: &Metrics,
        method: &'static str,
        server: Option<&str>,
        tool: Option<&str>,
    ) -> Self {
        Self {
            series: metrics.series.clone(),
            activity: metrics.activity.clone(),
            method,
            server: server.map(Into::into),
            tool: tool.map(Into::into),
            served: Outcomes::default(),
            forwarded: Outcomes::default(),
        }
    }

    /// A client's request has its outcome.
    pub(crate) fn served(&self, duration: Duration, error: Option<&'static str>) {
        self.record(series::SERVED, &self.served, duration, error);
        self.activity.record(duration, error.is_some());
    }

    /// A request to the server has its outcome.
    pub(crate) fn forwarded(&self, duration: Duration, error: Option<&'static str>) {
        self.record(series::FORWARDED, &self.forwarded, duration, error);
    }

    fn record(
        &self,
        name: &'static str,
        outcomes: &Outcomes,
        duration: Duration,
        error: Option<&'static str>,
    ) {
        let register = || self.series.histogram(name, self.labels(error));
        let Some(error) = error else {
            return outcomes.success.get_or_init(register).record(duration);
        };
        let mut failures = outcomes.failures.lock();
        let index = failures
            .iter()
            .position(|(known, _)| *known == error)
            .unwrap_or_else(|| {
                failures.push((error, register()));
                failures.len() - 1
            });
        failures[index].1.record(duration);
    }

    fn labels(&self, error: Option<&'static str>) -> Vec<Label> {
        let server = self.server.as_deref();
        let key = if self.method == "prompts/get" {
            "gen_ai_prompt_name"
        } else {
            "gen_ai_tool_name"
        };
        let mut labels = vec![Label::new("mcp_method_name", self.method)];
        labels.extend(server.map(|server| text_label("server", server)));
        labels.extend(
            self.tool
                .as_ref()
                .map(|tool| self.series.tool_label(key, server, tool)),
        );
        labels.extend(error.map(|error| Label::new("error_type", error)));
        labels
    }
}
