//! Keeping the store's entries in step with what this replica holds.

use std::{
    hash::BuildHasher,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use futures_util::{FutureExt, StreamExt, stream};
use tokio::sync::MutexGuard;

use super::{
    Replica, TURNS,
    tenant::{Occupant, Tenant},
};
use crate::{cluster::Tenure, front::Front};

/// How long another replica is remembered as a holder after the last request for it.
const HOLDER_MEMORY: Duration = Duration::from_secs(5 * 60);
const SHORTEST_IDLE: Duration = Duration::from_secs(10);
const LONGEST_IDLE: Duration = Duration::from_secs(365 * 24 * 60 * 60);
pub(super) const WRITES_AT_ONCE: usize = 64;

/// A record lasts half as long again as its owner may idle, and is written again after that half.
/// So calls never have to touch it.
pub(super) fn record_life(front: &Front, is_session: bool) -> Duration {
    let lifetimes = front.context().sessions;
    let idle = match is_session {
        true => lifetimes.idle_timeout,
        false => lifetimes.sessionless_idle_timeout,
    };
    idle.0.clamp(SHORTEST_IDLE, LONGEST_IDLE) * 3 / 2
}

impl Replica {
    pub(super) fn tenant(&self, name: &str) -> Option<Arc<Tenant>> {
        self.tenants.get(name).map(|tenant| tenant.clone())
    }

    pub(super) fn tenants_where(&self, test: impl Fn(&Tenant) -> bool) -> Vec<Arc<Tenant>> {
        let chosen = self.tenants.iter().filter(|tenant| test(tenant));
        chosen.map(|tenant| tenant.clone()).collect()
    }

    pub(super) async fn turn(&self, name: &str) -> MutexGuard<'_, ()> {
        self.turns[self.hasher.hash_one(name) as usize % TURNS]
            .lock()
            .await
    }

    /// Enters a new tenant, whose every change is then written before it has any effect.
    pub(super) fn house(
        self: &Arc<Self>,
        front: &Arc<Front>,
        name: Arc<str>,
        epoch: u64,
        occupant: Occupant,
    ) -> Arc<Tenant> {
        let term = self.cluster.term_at_once();
        let tenant = Arc::new(Tenant::new(name.clone(), epoch, occupant, term));
        let weak = (Arc::downgrade(front), Arc::downgrade(&tenant));
        let save = move || {
            let strong = weak.0.upgrade().zip(weak.1.upgrade());
            let saving = async move {
                if let Some((front, tenant)) = strong
                    && let Some(replica) = &front.replica
                {
                    replica.save(&front, &tenant).await;
                }
            };
            // In a task, so that it is done even if the request that made the change is dropped.
            tokio::spawn(saving).map(drop).boxed()
        };
        if let Some(owner) = tenant.owner() {
            owner.on_change(Box::new(save));
        }
        self.holders.remove(&name);
        self.tenants.insert(name, tenant.clone());
        tenant
    }

    pub(super) fn forget(&self, tenant: &Tenant) {
        self.tenants.remove(&tenant.name);
        tenant.mark_gone();
    }

    fn is_current(front: &Front, tenant: &Tenant, term: u64) -> Option<u64> {
        let (at, hash) = tenant.written()?;
        let is_young = at.elapsed() < record_life(front, tenant.is_session()) / 3;
        (is_young && tenant.is_confirmed_in(term)).then_some(hash)
    }

    /// Writes the tenant's record, or its end, and finds out whether another replica has taken it.
    /// What fails is tried again by the next sweep.
    pub(super) async fn save(&self, front: &Front, tenant: &Tenant) {
        let term = self.cluster.term().await;
        let _turn = self.turn(&tenant.name).await;
        if !tenant.is_open() {
            return;
        }
        let record = tenant.record();
        let hash = self.hasher.hash_one(&record);
        if Self::is_current(front, tenant, term) == Some(hash) {
            return;
        }
        tenant.owe_write();
        let tenure = record.as_deref().map_or(Tenure::Ended, Tenure::Held);
        let entry = (&*tenant.name, tenant.epoch);
        let life = record_life(front, tenant.is_session());
        match self.cluster.write(entry, tenure, life).await {
            Ok(true) if record.is_some() => tenant.note_written(term, hash),
            Ok(_) => {
                if record.is_some() {
                    front.context().observer.metrics.clustered("lost");
                }
                tenant.evict(&front.registry);
                self.forget(tenant);
            }
            Err(_) => {}
        }
    }

    /// Called every second. Returns whether idle sessions may be ended, which they may not while
    /// another replica could be using their upstream sessions.
    pub fn sweep(self: &Arc<Self>, front: &Arc<Front>) -> bool {
        self.holders
            .retain(|_, (peer, used)| used.elapsed() < HOLDER_MEMORY && !peer.gone.is_cancelled());
        let Some(term) = self.cluster.term_at_once() else {
            return self.tenants.is_empty();
        };
        let due = self.tenants_where(|tenant| {
            Self::is_current(front, tenant, term).is_none() || tenant.has_ended()
        });
        let is_recovering = due.iter().any(|tenant| !tenant.is_confirmed_in(term));
        self.cluster.is_recovering.store(is_recovering, Relaxed);
        if self.cluster.is_store_down() {
            front.context().observer.metrics.clustered("store_down");
            return true;
        }
        if !due.is_empty() && !self.is_syncing.swap(true, Relaxed) {
            let replica = self.clone();
            let front = front.clone();
            tokio::spawn(async move {
                let save = |tenant: Arc<Tenant>| {
                    let replica = &replica;
                    let front = &front;
                    async move { replica.save(front, &tenant).await }
                };
                stream::iter(due)
                    .for_each_concurrent(WRITES_AT_ONCE, save)
                    .await;
                replica.is_syncing.store(false, Relaxed);
            });
        }
        !is_recovering
    }
}
