//! REST APIs as tools.
//!
//! A description is read once into operations. A call's arguments are validated and encoded into
//! one HTTP request, and the response's body is the result.

mod catalog;
mod credentials;
mod document;
mod encode;
mod exchange;
mod inline;
mod operation;
mod request;
mod result;
mod schema;
mod template;

use std::sync::Arc;

use bytes::Bytes;
use http::HeaderMap;
use tokio::task::spawn_blocking;

use self::{catalog::Catalog, document::Source, exchange::Client};
use crate::config::ServerConfig;

/// Why an API could not be loaded or called. No message holds an address or a credential.
#[derive(Debug, thiserror::Error)]
pub(crate) enum RestError {
    #[error("there is no tool named `{0}`")]
    UnknownTool(String),
    /// The request provably was not sent.
    #[error("cannot connect: {0}")]
    Unreachable(String),
    /// The request may have run.
    #[error("the request failed: {0}")]
    Interrupted(String),
    #[error("the response is larger than the limit of {0} bytes")]
    TooLarge(usize),
    #[error("cannot use the OpenAPI description: {0}")]
    Description(String),
    #[error("{0}")]
    Config(String),
}

impl From<tokio::task::JoinError> for RestError {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::Interrupted(error.to_string())
    }
}

/// The operations of one REST API.
pub(crate) struct Api {
    catalog: Catalog,
    client: Client,
    max_bytes: usize,
}

impl Api {
    /// Reads `openapi` and `operations`. `max_bytes` bounds each response to a call.
    pub(crate) async fn load(config: &ServerConfig, max_bytes: usize) -> Result<Self, RestError> {
        // Building a client reads the system's certificates.
        let client = spawn_blocking(Client::new).await??;
        let source = Source::read(config, &client).await?;
        let config = config.clone();
        let catalog = spawn_blocking(move || Catalog::new(&config, source)).await??;
        Ok(Self {
            catalog,
            client,
            max_bytes,
        })
    }

    /// The JSON array of tool definitions.
    pub(crate) fn tools(&self) -> Bytes {
        self.catalog.tools.clone()
    }

    /// Runs one operation and returns its `CallToolResult`. `arguments` is a raw JSON object, or
    /// empty. Invalid arguments and HTTP errors are tool errors, which a model can act on.
    pub(crate) async fn call(
        &self,
        name: &str,
        arguments: &[u8],
        headers: &HeaderMap,
    ) -> Result<Vec<u8>, RestError> {
        let operation = self.catalog.operations.get(name);
        let operation = Arc::clone(operation.ok_or_else(|| RestError::UnknownTool(name.into()))?);
        let arguments = arguments.to_vec();
        let supplied = headers.clone();
        // The description and the caller together decide how long validation takes.
        let built = spawn_blocking(move || request::build(&operation, &arguments, supplied));
        let request = match built.await? {
            Ok(request) => request,
            Err(invalid) => return Ok(result::failure(&format!("Invalid arguments: {invalid}"))),
        };
        let reply = self.client.send(request, self.max_bytes).await?;
        let hide = |text: &str| self.catalog.credentials.hide(text, headers);
        Ok(result::of_reply(&reply, hide))
    }
}

#[cfg(test)]
mod tests;
