//! Applies changed files to a running gateway.

use std::{sync::Arc, time::Duration};

use tokio::{task, time::sleep};

use super::{Outcome, setup::Setup};
use crate::{
    Gateway,
    config::{Config, Files, GatewayConfig},
    observe::Observer,
};

const POLL: Duration = Duration::from_secs(1);
/// A file must hold still this long, so that a half-written one is not taken.
const STILL: Duration = Duration::from_millis(200);

pub(super) struct Reloader {
    setup: Setup,
    /// The files as they were last read, whether or not they loaded.
    files: Files,
    /// The settings that the gateway started with.
    first: GatewayConfig,
    gateway: Gateway,
    observer: Arc<Observer>,
}

impl Reloader {
    pub fn new(
        setup: Setup,
        files: Files,
        first: GatewayConfig,
        gateway: Gateway,
        observer: Arc<Observer>,
    ) -> Self {
        Self {
            setup,
            files,
            first,
            gateway,
            observer,
        }
    }

    /// Resolves once the files differ from those last read.
    pub async fn changed(&self) {
        let mut seen = self.files.clone();
        loop {
            sleep(if seen == self.files { POLL } else { STILL }).await;
            let files = self.files.clone();
            let Ok(current) = task::spawn_blocking(move || files.current()).await else {
                continue;
            };
            if current != self.files && current == seen {
                return;
            }
            seen = current;
        }
    }

    /// Loads the files again. If they are broken, the running configuration stays.
    pub async fn reload(&mut self) {
        let setup = self.setup.clone();
        let loading = task::spawn_blocking(move || {
            let mut files = Files::default();
            (setup.load(&mut files), files)
        });
        let Ok((loaded, files)) = loading.await else {
            return;
        };
        self.files = files;
        match loaded.and_then(|config| self.apply(config)) {
            Ok(()) => tracing::info!("reloaded the configuration"),
            Err(failure) => {
                let message = self.observer.mask(&failure.to_string()).into_owned();
                tracing::error!(
                    "the reload failed, and the running configuration stays: {message}"
                );
                self.gateway.reload_failed(message);
            }
        }
    }

    fn apply(&self, config: Config) -> Outcome {
        self.observer.learn_secrets(config.secrets());
        let first = &self.first;
        let next = &config.gateway;
        let fixed = [
            ("listen", first.listen != next.listen),
            ("admin", first.admin != next.admin),
            ("tls", first.tls != next.tls),
            ("secret", first.secret != next.secret),
            (
                "previousSecrets",
                first.previous_secrets != next.previous_secrets,
            ),
            ("cluster", first.cluster != next.cluster),
            ("sessions", first.sessions != next.sessions),
            ("limits", first.limits != next.limits),
            ("audit", first.audit != next.audit),
            ("drainTimeout", first.drain_timeout != next.drain_timeout),
        ];
        self.gateway.reload(config)?;
        for (key, _) in fixed.iter().filter(|(_, changed)| *changed) {
            tracing::warn!("the change to gateway.{key} takes effect only after a restart");
        }
        Ok(())
    }
}
