//! `pooled` isolation: a few links, each leased for one call.

use std::sync::Arc;

use tokio::sync::{Mutex, Semaphore};

use super::{Affinity, Placement, Server, placement::Lease};
use crate::upstream::{Call, Fault, Profile, link::Audience, slot::Slot};

pub(super) struct Pool {
    pub members: Vec<(Slot, Arc<Mutex<()>>)>,
    turns: Arc<Semaphore>,
}

impl Server {
    pub(super) async fn lease_from_pool(
        self: &Arc<Self>,
        placement: &Placement,
        profile: &Profile,
        affinity: Affinity,
        call: &Call,
    ) -> Result<Lease, Fault> {
        let size = self
            .peer
            .config
            .pool_size
            .min(self.peer.config.max_processes)
            .max(1);
        let new = || {
            Arc::new(Pool {
                members: (0..size).map(|_| Default::default()).collect(),
                turns: Semaphore::new(size).into(),
            })
        };
        let pool = self
            .pools
            .lock()
            .entry(profile.clone())
            .or_insert_with(new)
            .clone();
        let claim = async {
            let place = pool.turns.clone().acquire_owned().await.ok()?;
            let issued = |slot: &Slot| matches!((affinity, slot.current()), (Affinity::Prefer(id), Some(link)) if link.id == id);
            if let Some((slot, lease)) = pool.members.iter().find(|(slot, _)| issued(slot)) {
                return Some((slot, (lease.clone().lock_owned().await, place)));
            }
            // A place means that a member is free. Open ones go first.
            let by_readiness = [true, false].into_iter().flat_map(|open| {
                pool.members
                    .iter()
                    .filter(move |(slot, _)| !open || slot.current().is_some())
            });
            let free = by_readiness
                .filter_map(|(slot, lease)| Some((slot, lease.clone().try_lock_owned().ok()?)))
                .next();
            let (slot, lease) = match free {
                Some(free) => free,
                None => {
                    pool.members
                        .first()
                        .map(async |(slot, lease)| (slot, lease.clone().lock_owned().await))?
                        .await
                }
            };
            Some((slot, (lease, place)))
        };
        let (slot, turn) = self
            .peer
            .wait_for(("poolSize", size), claim)
            .await?
            .ok_or(Fault::Starting)?;
        let link = loop {
            let open =
                async { Box::pin(self.open(profile, self.plan(profile, Audience::Lease))).await };
            let link = slot.fill(open).await?;
            if link.settle_roots(&placement.owner, call).await {
                break link;
            }
            link.retire("it may have kept another caller's roots");
        };
        Ok(Lease {
            link,
            holding: None,
            turn: Some(turn),
        })
    }
}
