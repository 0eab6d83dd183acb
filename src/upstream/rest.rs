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

use bytes::Bytes;
use http::HeaderMap;
use tokio::task::{JoinError, spawn_blocking};

use self::{catalog::Catalog, document::Source, exchange::Client};
use super::{Fault, peer::Peer};
use crate::wire::{Failure, Message};

/// Why an API could not be loaded. No message holds a credential.
#[derive(Debug, thiserror::Error)]
pub(super) enum RestError {
    #[error("cannot use the OpenAPI description: {0}")]
    Description(String),
    #[error("{0}")]
    Config(String),
    #[error(transparent)]
    Interrupted(#[from] JoinError),
}

/// The operations of one REST API.
pub(super) struct Api {
    catalog: Catalog,
    client: Client,
    max_bytes: usize,
}

impl Api {
    /// Reads `openapi` and `operations`.
    pub async fn load(peer: &Peer) -> Result<Self, RestError> {
        let client = Client::new(peer.context.clone());
        let source = Source::read(&peer.config, &client).await?;
        let config = peer.config.clone();
        let catalog = spawn_blocking(move || Catalog::new(&config, source)).await??;
        Ok(Self {
            catalog,
            client,
            max_bytes: peer.context.message_limits().bytes,
        })
    }

    /// The JSON array of tool definitions.
    pub fn tools(&self) -> Bytes {
        self.catalog.tools.clone()
    }

    pub fn close_idle_connections(&self) {
        self.client.close_idle_connections();
    }

    /// Runs one operation. `arguments` is a raw JSON object. Invalid arguments and HTTP errors are
    /// tool errors, which a model can act on.
    pub async fn call(
        &self,
        name: &str,
        arguments: Bytes,
        headers: &HeaderMap,
    ) -> Result<Message, Fault> {
        let Some(operation) = self.catalog.operations.get(name).cloned() else {
            let unknown = Failure::invalid_params(format!("there is no tool named `{name}`"));
            return Ok(unknown.into_message(b"0"));
        };
        let is_quick = operation.schema.is_quick(arguments.len());
        let supplied = headers.clone();
        let build = move || request::build(&operation, &arguments, supplied);
        let built = if is_quick {
            build()
        } else {
            let interrupted = |error: JoinError| Fault::Unreachable(error.to_string());
            spawn_blocking(build).await.map_err(interrupted)?
        };
        let request = match built {
            Ok(request) => request,
            Err(invalid) => return Ok(result::failure(&format!("Invalid arguments: {invalid}"))),
        };
        let reply = self.client.send(request, self.max_bytes).await?;
        Ok(result::of_reply(&reply, &self.catalog.credentials, headers))
    }
}

#[cfg(test)]
mod tests;
