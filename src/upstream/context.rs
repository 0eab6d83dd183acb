//! What all servers of one gateway share.

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use tokio_util::task::TaskTracker;

use super::feed::Feed;
use crate::{
    config::{GatewayConfig, Limits, Sessions},
    observe::Observer,
    os::Spawner,
    wire::MessageLimits,
};

pub(crate) struct Context {
    pub observer: Arc<Observer>,
    pub limits: Limits,
    pub sessions: Sessions,
    /// Changes that concern every owner.
    pub everyone: Arc<Feed>,
    /// Work that shutdown waits for: ending processes and upstream sessions.
    pub cleanup: TaskTracker,
    pub(super) token_file: Option<PathBuf>,
    pub(super) spawner: Spawner,
    /// Made at the first HTTPS connection, since reading the system's roots takes a while.
    pub(super) tls: OnceLock<Result<Arc<rustls::ClientConfig>, rustls::Error>>,
}

impl Context {
    pub fn new(config: &GatewayConfig, observer: Arc<Observer>) -> Self {
        Self {
            observer,
            limits: config.limits,
            sessions: config.sessions,
            everyone: Arc::default(),
            cleanup: TaskTracker::new(),
            token_file: config.token_file.clone(),
            spawner: Spawner::default(),
            tls: OnceLock::new(),
        }
    }

    pub fn message_limits(&self) -> MessageLimits {
        MessageLimits {
            bytes: self.limits.message_bytes.0,
            nesting: self.limits.nesting,
        }
    }
}
