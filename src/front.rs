//! Client transports and sessions: HTTP or stdio becomes a call, and its events become bytes.

mod body;
mod cluster;
mod exchange;
mod guard;
mod http;
mod listen;
mod listener;
mod modern;
mod questions;
mod registry;
mod reply;
mod session;
mod sessionless;
mod sse;
mod stdio;
mod stream;
mod streamable;

use std::{sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub(crate) use self::{
    cluster::{Replica, SharedRates},
    listener::tls_acceptor,
};
use self::{guard::Guard, registry::Registry};
use crate::{
    access::{Authenticator, SetupError},
    bridge::Bridge,
    config::{Auth, GatewayConfig},
    route::Router,
    upstream::{Context, Sink},
};

pub(crate) struct Front {
    pub bridge: Arc<Bridge>,
    pub settings: ArcSwap<Settings>,
    pub registry: Registry,
    /// Cancelled when the gateway stops taking connections and ends its standing streams.
    pub closing: CancellationToken,
    pub connections: TaskTracker,
    /// Present when the gateway is one of several.
    pub replica: Option<Arc<Replica>>,
}

/// What a reload can change about the front.
pub(crate) struct Settings {
    authenticator: Arc<Authenticator>,
    guard: Guard,
    auth: Option<Auth>,
    public_url: Option<String>,
    stateless: bool,
    keep_alive: Duration,
}

impl Settings {
    /// Keeps the `previous` authenticator, with its keys and verified tokens, where it still applies.
    pub fn new(config: &GatewayConfig, previous: Option<&Self>) -> Result<Self, SetupError> {
        let public_url = config
            .public_url
            .as_ref()
            .map(|url| url.trim_end_matches('/').to_owned());
        let authenticator =
            match previous.filter(|old| old.auth == config.auth && old.public_url == public_url) {
                Some(old) => old.authenticator.clone(),
                None => Authenticator::new(config.auth.as_ref(), public_url.as_deref())?.into(),
            };
        let auth = config.auth.clone();
        let stateless = config.stateless;
        let keep_alive = config.keep_alive.0;
        Ok(Self {
            authenticator,
            guard: Guard::new(config),
            auth,
            public_url,
            stateless,
            keep_alive,
        })
    }
}

/// How a connection reached the gateway.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entrance {
    /// The listener can be reached only from this machine.
    pub is_loopback: bool,
    pub is_tls: bool,
}

/// The path under which an embedding application has nested the gateway, as a request extension.
#[derive(Clone)]
pub(crate) struct Mount(pub Box<str>);

impl Front {
    pub fn new(bridge: Arc<Bridge>, settings: Settings, replica: Option<Arc<Replica>>) -> Self {
        let registry = Registry::new(bridge.router.context.clone());
        let settings = ArcSwap::from_pointee(settings);
        let closing = CancellationToken::new();
        Self {
            bridge,
            settings,
            registry,
            closing,
            connections: TaskTracker::new(),
            replica,
        }
    }

    /// Ends what has expired. Called every second.
    pub fn sweep(self: &Arc<Self>) {
        self.bridge.sweep();
        if self.replica.as_ref().is_some_and(|it| !it.sweep(self)) {
            return;
        }
        let authenticator = self.settings.load().authenticator.clone();
        // A token's session outlives the token, since the client will come back with a new one.
        self.registry
            .sweep(|principal| principal.key.is_some() && !authenticator.still_admits(principal));
    }

    fn router(&self) -> &Arc<Router> {
        &self.bridge.router
    }

    fn context(&self) -> &Arc<Context> {
        &self.router().context
    }

    fn new_sink(&self) -> Sink {
        Sink::new(self.context().limits.buffered_bytes.0)
    }
}
