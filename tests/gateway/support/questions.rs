//! Questions for the mock's `ask` tool.

use serde_json::{Value, json};

pub fn form(message: &str) -> Value {
    let schema = json!({"type": "object", "properties": {"name": {"type": "string"}}});
    let params = json!({"message": message, "requestedSchema": schema});
    json!({"method": "elicitation/create", "params": params})
}

pub fn sampling() -> Value {
    let message = json!({"role": "user", "content": {"type": "text", "text": "Who are you?"}});
    json!({"method": "sampling/createMessage", "params": {"messages": [message], "maxTokens": 9}})
}

pub fn roots() -> Value {
    json!({"method": "roots/list"})
}

/// The arguments that make the tool ask this one question.
pub fn asking(question: Value) -> Value {
    json!({"questions": [question]})
}
