//! What the gateway reports about itself.

mod admin;
mod audit;
mod logs;
mod metrics;
mod traces;

use serde_json::{Value, json};

use crate::support::Mock;

/// A configuration with the mock as the server `a`, and these gateway settings.
fn config(mock: &Mock, gateway: Value) -> Value {
    json!({"mcpServers": {"a": mock.entry()}, "gateway": gateway})
}

/// The arguments with which the mock's `reply` tool reports a failure of its own.
fn tool_error() -> Value {
    json!({"result": r#"{"content": [], "isError": true}"#})
}

/// Parses the lines that are whole.
fn json_lines(text: &str) -> Vec<Value> {
    let lines = text
        .split_inclusive('\n')
        .filter(|line| line.ends_with('\n'));
    lines
        .map(|line| serde_json::from_str(line).expect(line))
        .collect()
}
