//! The gateway as a whole: built from a configuration, served, reloaded and shut down.

mod builder;
mod error;
mod lifecycle;
mod listener;
mod report;

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};

pub(crate) use self::builder::sealer_and_cluster;
pub use self::{builder::Builder, error::Error, listener::Listener};
use crate::{
    config::{Config, GatewayConfig},
    front::Front,
    route::Router,
    upstream::{Embedded, Server},
};

/// One MCP endpoint in front of many servers. Clones share one gateway.
///
/// Call [`shutdown`](Self::shutdown) before the runtime ends, so that calls finish and children
/// end in good order.
#[derive(Clone)]
pub struct Gateway(Arc<Inner>);

struct Inner {
    front: Arc<Front>,
    /// The settings at the start, some of which a reload can't change.
    initial: GatewayConfig,
    mounted: indexmap::IndexMap<String, Embedded>,
    /// The listener's address, and whether only this machine can reach it.
    bound: OnceLock<(String, bool)>,
    was_ready: OnceLock<()>,
    /// Held for the length of a reload.
    reload_error: Mutex<Option<String>>,
    /// Servers that a reload removed, whose calls are still finishing.
    draining: Mutex<Vec<Arc<Server>>>,
}

impl Gateway {
    /// Begins a gateway for `config`.
    pub fn builder(config: Config) -> Builder {
        Builder::new(config)
    }

    /// Serves the merged endpoint to one client on a pair of pipes, until its input ends.
    pub async fn serve_stdio(&self, input: impl AsyncRead, output: impl AsyncWrite) {
        self.0.front.clone().serve_stdio(input, output).await;
    }

    fn core(&self) -> &Arc<Router> {
        &self.0.front.bridge.router
    }
}
