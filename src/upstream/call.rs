//! A request on its way to a server.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderName, HeaderValue};
use tokio::time::Instant;

use super::Sink;
use crate::wire::{Capabilities, Era, Level, Request, Revision};

pub(crate) struct Call {
    pub request: Request,
    pub client: Client,
    pub sink: Sink,
    /// The target as the server names it, where the request arrived with another name.
    pub target: Option<Arc<str>>,
    /// Headers of this call alone: mirrored arguments and trace context.
    pub headers: Vec<(HeaderName, HeaderValue)>,
    pub started: Instant,
}

impl Call {
    pub fn new(request: Request, client: Client, sink: Sink) -> Self {
        Self {
            request,
            client,
            sink,
            target: None,
            headers: Vec::new(),
            started: Instant::now(),
        }
    }

    /// Another request for the same client, within the same time limit.
    pub fn follow_up(&self, request: Request) -> Self {
        Self {
            started: self.started,
            ..Self::new(request, self.client.clone(), self.sink.clone())
        }
    }
}

/// What a client has said about itself.
#[derive(Clone, Debug)]
pub(crate) struct Client {
    pub revision: Revision,
    /// Those of its capabilities that the path to it can carry.
    pub capabilities: Capabilities,
    /// Its `clientInfo`.
    pub info: Option<Bytes>,
    pub level: Option<Level>,
}

impl Client {
    /// The gateway, speaking for itself.
    pub fn gateway(era: Era, capabilities: Capabilities) -> Self {
        Self {
            revision: era.latest(),
            capabilities,
            info: None,
            level: None,
        }
    }

    pub fn era(&self) -> Era {
        self.revision.era()
    }

    /// The least severe log message that it wants. A modern client wants none unless it says so.
    pub fn log_threshold(&self) -> Option<Level> {
        self.level
            .or((self.era() == Era::Legacy).then_some(Level::DEBUG))
    }
}

/// Values taken from a caller for one server.
#[derive(Default, PartialEq, Eq, Hash)]
pub(crate) struct Credentials {
    pub headers: Vec<(HeaderName, HeaderValue)>,
    pub env: Vec<(String, String)>,
}

/// What makes two callers alike to a server, so that they can share lists or a link.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Profile {
    pub era: Era,
    pub capabilities: Capabilities,
    pub credentials: Option<Arc<Credentials>>,
}

impl Profile {
    pub fn new(client: &Client, credentials: Option<Arc<Credentials>>) -> Self {
        Self {
            era: client.era(),
            capabilities: client.capabilities.normalized(),
            credentials,
        }
    }

    /// The gateway's own, for starting and checking a server.
    pub(super) fn plain() -> Self {
        Self {
            era: Era::Modern,
            capabilities: Capabilities::default(),
            credentials: None,
        }
    }

    pub(super) fn client(&self) -> Client {
        Client::gateway(self.era, self.capabilities.clone())
    }
}
