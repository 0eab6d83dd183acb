//! Metrics, logs, traces and the status report.
