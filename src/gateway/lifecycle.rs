//! Reloading, housekeeping and shutting down.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use tokio::time::{Instant, sleep, timeout};

use super::{Error, Gateway, Inner};
use crate::{config::Config, front::Settings, route::Topology, upstream::Server};

/// How long a drain waits for the client of a parked call, which may never come back.
const PARKED_GRACE: Duration = Duration::from_secs(5);
/// How long the last responses get to be written.
const LAST_WRITES: Duration = Duration::from_secs(1);

impl Gateway {
    /// Takes a new configuration. Unchanged servers keep their links, and removed ones drain.
    ///
    /// # Errors
    ///
    /// Fails if a setting can't be used; the running configuration then stays in place.
    pub fn reload(&self, config: Config) -> Result<(), Error> {
        let mut reload_error = self.0.reload_error.lock();
        self.apply(config)?;
        *reload_error = None;
        self.core().context.observer.metrics.reloaded(true);
        Ok(())
    }

    /// Shows, in the metrics and the status, that a new configuration could not be taken.
    pub fn reload_failed(&self, message: String) {
        self.core().context.observer.metrics.reloaded(false);
        *self.0.reload_error.lock() = Some(message);
    }

    pub(super) fn apply(&self, mut config: Config) -> Result<(), Error> {
        let front = &self.0.front;
        let router = self.core();
        let context = &router.context;
        context.observer.learn_secrets(config.secrets());
        if let (Some((url, false)), None) = (self.0.bound.get(), &config.gateway.auth) {
            return Err(Error::Unprotected(url.clone()));
        }
        for name in self.0.mounted.keys() {
            config.mcp_servers.entry(name.clone()).or_default();
        }
        let settings = Settings::new(&config.gateway, Some(&front.settings.load()))
            .map_err(Error::about("gateway.auth"))?;
        let old = router.topology.load_full();
        let mut started = Vec::new();
        let new = old.succeed(&config, &context.observer, |name, entry| {
            let server = Server::start(
                name,
                entry.clone(),
                self.0.mounted.get(name).cloned(),
                context.clone(),
            );
            started.push(server.clone());
            server
        });
        let new = Arc::new(
            new.map_err(Error::about("gateway"))
                .inspect_err(|_| started.iter().for_each(|server| server.shut_down()))?,
        );
        front.settings.store(Arc::new(settings));
        router.topology.store(new.clone());
        self.retire_replaced(&old, &new);
        if new.lists_differ(&old) {
            context.everyone.announce_all(&Arc::default());
        }
        Ok(())
    }

    fn retire_replaced(&self, old: &Topology, new: &Topology) {
        for backend in &old.backends {
            let successor = new.backend(backend.name());
            if successor.is_none() {
                backend.server.metrics().retire();
            }
            if !successor.is_some_and(|successor| Arc::ptr_eq(&successor.server, &backend.server)) {
                backend.server.drain();
                self.0.draining.lock().push(backend.server.clone());
            }
        }
    }

    /// Fails readiness, lets the calls in flight finish within `gateway.drainTimeout`, closes the
    /// streams, and ends every child and upstream session.
    pub async fn shutdown(&self) {
        let front = &self.0.front;
        let began = Instant::now();
        let bridge = &front.bridge;
        let deadline = began + self.0.initial.drain_timeout.0;
        let abandoned = || {
            if began.elapsed() > PARKED_GRACE {
                bridge.parked()
            } else {
                0
            }
        };
        // The door stays open meanwhile, since a call may need its client's answer to finish.
        bridge.flights.begin_drain();
        if let Some(replica) = &front.replica {
            replica.drain(front, deadline, abandoned).await;
        }
        wait_until(deadline, || {
            bridge.flights.begun_before_drain() <= abandoned()
        })
        .await;
        front.closing.cancel();
        wait_until(deadline, || bridge.flights.total() <= abandoned()).await;
        if let Some(replica) = &front.replica {
            replica.leave(front).await;
        }

        if bridge.flights.total() > 0 {
            self.0.shut_down_servers();
            wait_until(Instant::now() + LAST_WRITES, || {
                bridge.flights.total() <= bridge.parked()
            })
            .await;
        }
        // Lets the tasks that hold final responses pass them to their streams.
        sleep(Duration::from_millis(10)).await;
        front.registry.end_all();
        front.connections.close();
        let _ = timeout(LAST_WRITES, front.connections.wait()).await;
        self.0.shut_down_servers();
        let context = &self.core().context;
        context.cleanup.close();
        context.cleanup.wait().await;
        context.observer.flush();
    }
}

impl Inner {
    fn shut_down_servers(&self) {
        for server in self.servers() {
            server.shut_down();
        }
    }

    fn servers(&self) -> Vec<Arc<Server>> {
        let current = self.front.bridge.router.topology.load();
        current
            .backends
            .iter()
            .map(|backend| backend.server.clone())
            .chain(self.draining.lock().clone())
            .collect()
    }
}

/// A gateway that is dropped without a shutdown still leaves nothing running.
impl Drop for Inner {
    fn drop(&mut self) {
        self.front.closing.cancel();
        self.front.registry.end_all();
        self.shut_down_servers();
    }
}

async fn wait_until(deadline: Instant, condition: impl Fn() -> bool) {
    while !condition() && Instant::now() < deadline {
        sleep(Duration::from_millis(10)).await;
    }
}

/// The one timer behind every expiry.
pub(super) async fn keep_house(gateway: Weak<Inner>) {
    loop {
        sleep(Duration::from_secs(1)).await;
        let Some(gateway) = gateway.upgrade().map(Gateway) else {
            return;
        };
        gateway.0.front.sweep();
        for server in gateway.0.servers() {
            server.sweep();
        }
        gateway
            .0
            .draining
            .lock()
            .retain(|server| !server.has_drained());
        gateway.core().context.observer.upkeep();
    }
}
