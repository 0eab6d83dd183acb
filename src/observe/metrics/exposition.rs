//! Writes the figures that are read at scrape time, which a recorder could never forget again.

use metrics::{Key, Label};
use metrics_exporter_prometheus::{
    LabelSet,
    formatting::{write_help_line, write_metric_line, write_type_line},
};

pub(super) struct Exposition(pub(super) String);

impl Exposition {
    /// A figure without labels: a counter if its name says so, and otherwise a gauge.
    pub(super) fn single(&mut self, name: &str, help: &str, value: f64) {
        self.head(name, help);
        self.sample(name, Vec::new(), value);
    }

    pub(super) fn gauges(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = (Label, usize)>,
    ) {
        self.head(name, help);
        for (label, value) in samples {
            self.sample(name, vec![label], value as f64);
        }
    }

    fn head(&mut self, name: &str, help: &str) {
        let kind = if name.ends_with("_total") {
            "counter"
        } else {
            "gauge"
        };
        write_help_line(&mut self.0, name, None, None, help);
        write_type_line(&mut self.0, name, None, None, kind);
    }

    fn sample(&mut self, name: &str, labels: Vec<Label>, value: f64) {
        let labels =
            LabelSet::from_key_and_global(&Key::from_parts("", labels), &Default::default());
        write_metric_line::<&str, _>(&mut self.0, name, None, &labels, None, value, None);
    }
}
