//! Handing everything over at shutdown, without failing a call.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use futures_util::{StreamExt, stream};
use tokio::time::{Instant, sleep};

use super::{
    LINGER, Replica,
    tenant::Tenant,
    tenants::{WRITES_AT_ONCE, record_life},
};
use crate::{cluster::Tenure, front::Front};

const PACE: Duration = Duration::from_millis(10);

impl Replica {
    pub(super) fn can_hand_over(&self, tenant: &Tenant) -> bool {
        !self.cluster.is_store_down() && !tenant.is_unwanted.load(Relaxed) && tenant.can_move()
    }

    /// Hands over each tenant as it falls idle. The listener closes once no call may need it, apart
    /// from the `abandoned` ones. Returns when the last connections have been served.
    pub async fn drain(&self, front: &Front, deadline: Instant, abandoned: impl Fn() -> usize) {
        let mut closed_at = None;
        while Instant::now() < deadline {
            let movable = self.tenants_where(|tenant| self.can_hand_over(tenant));
            self.hand_over(front, movable.clone(), false).await;
            let awaited = movable.iter().map(|it| it.business()).sum::<usize>();
            let awaited = awaited.max(front.bridge.flights.begun_before_drain());
            let is_quiet = |closed_at: Instant| {
                front.connections.is_empty() || closed_at.elapsed() > LINGER + PACE
            };
            match closed_at {
                None if awaited <= abandoned() => {
                    self.is_closed.store(true, Relaxed);
                    front.closing.cancel();
                    closed_at = Some(Instant::now());
                }
                Some(closed_at) if is_quiet(closed_at) && self.requests.is_empty() => return,
                _ => {}
            }
            sleep(PACE).await;
        }
    }

    /// Lets go of whatever is left, and of the lease.
    pub async fn leave(&self, front: &Front) {
        self.hand_over(front, self.tenants_where(|_| true), true)
            .await;
        self.cluster.resign().await;
    }

    async fn hand_over(&self, front: &Front, tenants: Vec<Arc<Tenant>>, regardless: bool) {
        let release = |tenant: Arc<Tenant>| async move {
            let _turn = self.turn(&tenant.name).await;
            if !tenant.begin_leaving(regardless) {
                return;
            }
            let is_lost = tenant.is_session() && !tenant.can_move();
            let record = tenant.record().filter(|_| !is_lost);
            // A session that is lost is left to end as on a lone gateway, with its upstream ones.
            if !is_lost {
                if let Some(owner) = tenant.owner().filter(|_| tenant.calls() > 0) {
                    // Lets the calls that this cuts off pass their errors to their clients.
                    owner.hand_over();
                    sleep(PACE).await;
                }
                tenant.evict(&front.registry);
                front.context().observer.metrics.clustered("handed_over");
            }
            let tenure = record.as_deref().map_or(Tenure::Ended, Tenure::HandedOver);
            let life = record_life(front, tenant.is_session());
            // If this fails, the entry is free all the same once the lease is gone.
            let _ = (self.cluster)
                .write((&tenant.name, tenant.epoch), tenure, life)
                .await;
            self.forget(&tenant);
        };
        stream::iter(tenants)
            .for_each_concurrent(WRITES_AT_ONCE, release)
            .await;
    }
}
