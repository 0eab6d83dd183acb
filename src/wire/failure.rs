//! Errors that the gateway itself reports to a peer.

use std::{fmt::Display, time::Duration};

use serde_json::{Value, json};

use super::Message;

pub(crate) mod code {
    pub const PARSE_ERROR: i64 = -32700;
    pub const INVALID_REQUEST: i64 = -32600;
    pub const METHOD_NOT_FOUND: i64 = -32601;
    pub const INVALID_PARAMS: i64 = -32602;
    pub const INTERNAL_ERROR: i64 = -32603;
    pub const RESOURCE_NOT_FOUND: i64 = -32002;
    pub const HEADER_MISMATCH: i64 = -32020;
    pub const MISSING_CAPABILITY: i64 = -32021;
    pub const UNSUPPORTED_VERSION: i64 = -32022;
    pub const URL_ELICITATION_REQUIRED: i64 = -32042;

    /// A code as a metric label. Servers make up codes, so only the defined ones have their own.
    pub fn label(code: i64) -> &'static str {
        match code {
            PARSE_ERROR => "-32700",
            INVALID_REQUEST => "-32600",
            METHOD_NOT_FOUND => "-32601",
            INVALID_PARAMS => "-32602",
            INTERNAL_ERROR => "-32603",
            RESOURCE_NOT_FOUND => "-32002",
            HEADER_MISMATCH => "-32020",
            MISSING_CAPABILITY => "-32021",
            UNSUPPORTED_VERSION => "-32022",
            URL_ELICITATION_REQUIRED => "-32042",
            _ => "_OTHER",
        }
    }
}

/// How a request ended: with the peer's response, which may be an error, or with a failure of ours.
pub(crate) type Outcome = Result<Message, Failure>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", .0.message)]
pub(crate) struct Failure(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    code: i64,
    message: String,
    data: Option<Value>,
    label: &'static str,
    retry_after: Option<Duration>,
}

impl Failure {
    pub fn new(code: i64, message: impl Into<String>) -> Self {
        let message = message.into();
        let label = code::label(code);
        Self(Box::new(Details {
            code,
            message,
            data: None,
            label,
            retry_after: None,
        }))
    }

    pub fn invalid_request(cause: impl Display) -> Self {
        Self::new(code::INVALID_REQUEST, format!("Invalid request: {cause}"))
    }

    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(code::INVALID_PARAMS, message)
    }

    pub fn unknown_method(method: &str) -> Self {
        Self::new(
            code::METHOD_NOT_FOUND,
            format!("Method not found: {method:.200}"),
        )
    }

    /// Something that went wrong in or behind the gateway. `label` names its kind in metrics.
    pub fn internal(label: &'static str, message: impl Into<String>) -> Self {
        let mut failure = Self::new(code::INTERNAL_ERROR, message);
        failure.0.label = label;
        failure
    }

    pub fn with_code(mut self, code: i64) -> Self {
        self.0.code = code;
        self.0.label = code::label(code);
        self
    }

    pub fn with_data(mut self, data: Value) -> Self {
        self.0.data = Some(data);
        self
    }

    /// Marks a refusal that the caller may try again after a wait.
    pub fn with_retry_after(mut self, wait: Duration) -> Self {
        self.0.retry_after = Some(wait);
        self.with_data(json!({ "retryAfterMs": wait.as_millis() as u64 }))
    }

    pub fn code(&self) -> i64 {
        self.0.code
    }

    pub fn label(&self) -> &'static str {
        self.0.label
    }

    pub fn retry_after(&self) -> Option<Duration> {
        self.0.retry_after
    }

    pub fn into_message(self, id: &[u8]) -> Message {
        let Details {
            code,
            message,
            data,
            ..
        } = *self.0;
        let error = match data {
            Some(data) => json!({ "code": code, "message": message, "data": data }),
            None => json!({ "code": code, "message": message }),
        };
        Message::error(id, error.to_string())
    }

    /// The response that reports `outcome` under `id`.
    pub fn respond(outcome: Outcome, id: &[u8]) -> Message {
        match outcome {
            Ok(mut message) => {
                message.set_id(id);
                message
            }
            Err(failure) => failure.into_message(id),
        }
    }
}
