//! The servers and the policy of one configuration. A reload makes a new one.

use std::sync::Arc;

use foldhash::HashMap;

use super::{
    Backend,
    listing::Views,
    lock::{Lock, LockError},
    policy::{Profile, Rule},
};
use crate::{
    config::{Config, GatewayConfig, RateLimit, ServerConfig},
    observe::Observer,
    upstream::Server,
};

#[derive(Debug, thiserror::Error)]
pub(crate) enum PolicyError {
    #[error(transparent)]
    Glob(#[from] globset::Error),
    #[error(transparent)]
    Lock(#[from] LockError),
}

#[derive(Default)]
pub(crate) struct Topology {
    pub backends: Vec<Arc<Backend>>,
    pub(super) profiles: HashMap<String, Profile>,
    pub(super) rules: Vec<Rule>,
    pub(super) rate_limit: Option<RateLimit>,
    pub(super) views: Views,
    lock: Option<Arc<Lock>>,
    settings: GatewayConfig,
}

impl Topology {
    /// Builds on `self`, whose servers are kept wherever their way of running is unchanged.
    pub fn succeed(
        &self,
        config: &Config,
        observer: &Arc<Observer>,
        mut start: impl FnMut(&str, &ServerConfig) -> Arc<Server>,
    ) -> Result<Self, PolicyError> {
        let settings = &config.gateway;
        let lock = settings
            .lock_file
            .as_deref()
            .map(Lock::load)
            .transpose()?
            .map(Arc::new);
        let profiles = settings
            .profiles
            .iter()
            .map(|(name, profile)| Ok((name.clone(), Profile::new(profile)?)));
        let profiles = profiles.collect::<Result<_, PolicyError>>()?;
        let rules = settings
            .rules
            .iter()
            .map(Rule::new)
            .collect::<Result<_, _>>()?;
        let same_naming =
            lock == self.lock && settings.max_name_length == self.settings.max_name_length;
        let mut backends = Vec::new();
        for (name, entry) in config
            .mcp_servers
            .iter()
            .filter(|(_, entry)| !entry.disabled)
        {
            let server = match self.backend(name) {
                Some(old) if old.config == *entry && same_naming => {
                    backends.push(old.clone());
                    continue;
                }
                Some(old) if way_of_running(&old.config) == way_of_running(entry) => {
                    old.server.clone()
                }
                _ => start(name, entry),
            };
            let backend = Backend::new(
                server,
                entry.clone(),
                settings.max_name_length,
                lock.clone(),
                observer.clone(),
            )?;
            backends.push(Arc::new(backend));
        }
        let rate_limit = settings.rate_limit;
        let views = Views::default();
        Ok(Self {
            backends,
            profiles,
            rules,
            rate_limit,
            views,
            lock,
            settings: settings.clone(),
        })
    }

    pub fn backend(&self, name: &str) -> Option<&Arc<Backend>> {
        self.backends
            .iter()
            .find(|backend| **backend.name() == *name)
    }

    /// Whether callers' lists may differ between this one and `other`.
    pub fn lists_differ(&self, other: &Self) -> bool {
        let addresses = |topology: &Self| {
            topology
                .backends
                .iter()
                .map(Arc::as_ptr)
                .collect::<Vec<_>>()
        };
        let ours = &self.settings;
        let theirs = &other.settings;
        addresses(self) != addresses(other)
            || ours.rules != theirs.rules
            || ours.profiles != theirs.profiles
    }
}

/// An entry without the parts that only routing reads.
fn way_of_running(config: &ServerConfig) -> ServerConfig {
    ServerConfig {
        tools: Default::default(),
        prompts: Default::default(),
        resources: Default::default(),
        prefix: None,
        rate_limit: None,
        required: false,
        ..config.clone()
    }
}
