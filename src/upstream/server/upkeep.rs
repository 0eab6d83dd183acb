//! Looking after a server: starting it, bringing it back, and closing what has fallen idle.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::Server;
use crate::{
    config::Forward,
    observe::ServerState,
    upstream::{
        Fault, Profile,
        backoff::Backoff,
        dial::Address,
        health::Condition,
        link::{Audience, Link},
        lists::PATIENCE,
    },
    wire::{Era, ListKind, Method, Revision, code},
};

/// How long a catalog process outlives its use once another has been used since.
const SUPERSEDED: Duration = Duration::from_secs(60);
const MAX_CATALOG_PROCESSES: usize = 4;
/// The most kinds of caller whose links and lists are kept.
const MAX_PROFILES: usize = 1024;

/// A server's state, for the status page.
pub(crate) struct Report {
    pub condition: Condition,
    pub transport: Option<&'static str>,
    pub revision: Option<Revision>,
    pub links: usize,
    pub processes: usize,
    pub last_words: Vec<String>,
}

impl Server {
    /// Checks the server at its start, whenever something casts doubt on it, and until it is back.
    pub(super) async fn supervise(self: Arc<Self>) {
        let health = &self.peer.health;
        // Without a caller's credentials a check proves nothing, and a broken entry stays broken.
        let can_recheck = self.peer.config.forward == Forward::default()
            && !matches!(self.address, Address::Unusable(_));
        let watch = async {
            let mut announced = 0;
            let mut pace = Backoff::default();
            loop {
                let since = Instant::now();
                let outages = self.check().await.ok().map(|()| health.condition().outages);
                let _ = self.settled.set(());
                match outages {
                    _ if !can_recheck => return,
                    None => sleep_until(health.condition().retry_at).await,
                    Some(outages) => {
                        if std::mem::replace(&mut announced, outages) != outages {
                            self.peer.context.everyone.announce_all(self.name());
                        }
                        health.doubt.notified().await;
                        sleep(pace.after(since.elapsed()).min(PATIENCE) / 2).await;
                    }
                }
            }
        };
        self.draining.run_until_cancelled(watch).await;
        let _ = self.settled.set(());
    }

    async fn check(self: &Arc<Self>) -> Result<(), Fault> {
        let profile = Profile::plain();
        let since = Instant::now();
        let link = match self.catalog_link(&profile, false).await {
            // Every process is working for somebody.
            Err(Fault::Busy(_)) => return Ok(()),
            link => link?,
        };
        if link.opened < since {
            self.note_opening(&profile, self.ping(&link).await)?;
            let was_up = self.peer.health.condition().state == ServerState::Up;
            self.peer.health.worked();
            if was_up && self.settled.initialized() {
                return Ok(());
            }
        }
        self.shelves(&profile).description.put(link.description());
        // One after another, since some servers lose replies to concurrent requests.
        for kind in ListKind::ALL {
            match self.catalog_list(&profile, kind, true).await {
                Err(fault @ Fault::Unauthorized(_)) => {
                    return self.note_opening(&profile, Err(fault));
                }
                Err(fault @ Fault::Refused(..)) => self.peer.health.note(&fault),
                _ => {}
            }
            let condition = self.peer.health.condition();
            if let (ServerState::Down, Some(fault)) = (condition.state, condition.last_fault) {
                return Err(fault);
            }
        }
        Ok(())
    }

    /// Any answer, or a slow one, shows that the server is there. A link that it refuses is
    /// replaced, since the server may have come back speaking another era.
    async fn ping(&self, link: &Link) -> Result<(), Fault> {
        let method = if link.era == Era::Legacy {
            Method::Ping
        } else {
            Method::Discover
        };
        let fault = match timeout(PATIENCE, link.call(&link.own_call(method, "{}"))).await {
            Ok(Ok(answer))
                if answer
                    .error_code()
                    .is_some_and(|code| code == code::UNSUPPORTED_VERSION) =>
            {
                Fault::Refused(method.name(), answer.describe_error())
            }
            Ok(Err(fault)) if !matches!(fault, Fault::Busy(_) | Fault::Timeout(..)) => fault,
            _ => return Ok(()),
        };
        if !link.is_stateful() || !link.has_run_tools() {
            link.retire(&fault.to_string());
        }
        if fault.wants_new_link() {
            self.peer.health.doubt.notify_one();
            return Ok(());
        }
        Err(fault)
    }

    /// Waits until the first start has succeeded or failed.
    pub async fn settled(&self) {
        self.settled.wait().await;
    }

    /// Whether readiness no longer waits for this server to start.
    pub fn is_ready(&self) -> bool {
        self.settled.initialized() || self.started.elapsed() >= PATIENCE
    }

    /// Ends each link once its calls have finished. Calls that are on their way here still run.
    pub fn drain(&self) {
        self.draining.cancel();
        self.census.retire("the server was removed or changed");
    }

    /// Ends every link now.
    pub fn shut_down(&self) {
        let cause = "the gateway is shutting down";
        self.stopped.cancel();
        self.census.retire(cause);
        for link in self.census.links() {
            link.close(Fault::Lost(cause.into()));
        }
    }

    /// Whether nothing runs on the server, and nothing could start to.
    pub fn has_drained(self: &Arc<Self>) -> bool {
        Arc::strong_count(self) == 1 && self.census.links().is_empty()
    }

    /// Closes and forgets what has fallen idle. Called every second.
    pub fn sweep(self: &Arc<Self>) {
        self.retry_owed_tools();
        self.address.close_idle_connections();
        let sessions = self.peer.context.sessions;
        self.sweep_common_links();
        self.common
            .write()
            .retain(|_, slot| Arc::strong_count(slot) > 1 || slot.current().is_some());
        self.pools.lock().retain(|_, pool| {
            let links: Vec<_> = pool
                .members
                .iter()
                .filter_map(|(slot, _)| slot.current())
                .collect();
            let idle = links.iter().filter(|link| {
                link.idle_for()
                    .is_some_and(|idle| idle > sessions.idle_timeout.0)
            });
            for link in idle {
                _ = link.close_if_idle("it was idle");
            }
            Arc::strong_count(pool) > 1 || !links.is_empty()
        });
        let mut catalog = self.catalog.write();
        let kept = if catalog.len() > MAX_PROFILES {
            SUPERSEDED / 10
        } else {
            sessions.sessionless_idle_timeout.0
        };
        catalog.retain(|profile, shelves| {
            *profile == Profile::plain()
                || shelves
                    .last_used
                    .lock()
                    .is_some_and(|used| used.elapsed() < kept)
        });
    }

    fn sweep_common_links(&self) {
        let sessions = self.peer.context.sessions;
        let links: Vec<_> = self
            .common
            .read()
            .values()
            .filter_map(|slot| slot.current())
            .collect();
        let mut idle: Vec<_> = links
            .iter()
            .filter_map(|link| Some((link.idle_for()?, link)))
            .collect();
        idle.sort_by_key(|(idle_for, _)| *idle_for);
        let is_process = matches!(self.address, Address::Process);
        for (rank, (idle_for, link)) in idle.into_iter().enumerate() {
            let lifetime = match rank {
                _ if matches!(link.audience, Audience::Shared)
                    && link.is_stateful()
                    && link.has_run_tools() =>
                {
                    sessions.sessionless_idle_timeout.0
                }
                // It is how changes reach the clients that listen.
                0 if self.peer.context.everyone.has_readers() => Duration::MAX,
                1..MAX_CATALOG_PROCESSES if is_process => SUPERSEDED,
                MAX_CATALOG_PROCESSES.. if is_process => Duration::ZERO,
                MAX_PROFILES.. => Duration::ZERO,
                _ => sessions.idle_timeout.0.max(SUPERSEDED),
            };
            if idle_for >= lifetime {
                link.close_if_idle("it was idle");
            }
        }
    }

    pub fn report(&self) -> Report {
        let description = self
            .catalog
            .read()
            .get(&Profile::plain())
            .and_then(|shelves| shelves.description.last());
        let links = self.census.links();
        Report {
            condition: self.peer.health.condition(),
            transport: self.address.name(description.is_some()),
            revision: description.map(|description| description.revision),
            links: links
                .iter()
                .filter(|link| link.cause_of_end().is_none())
                .count(),
            processes: self.census.processes(),
            last_words: self.peer.last_words.lock().iter().cloned().collect(),
        }
    }
}
