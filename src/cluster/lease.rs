//! The one lease that stands for all that a replica holds.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use tokio::time::{Instant, sleep, timeout};

use super::{Cluster, Unavailable, store::key};

const LEASE: Duration = Duration::from_secs(5);
const RENEWAL: Duration = Duration::from_secs(1);
const RECONNECTION: Duration = Duration::from_millis(250);
/// How long replicas get to register again with a store that has come back.
const SETTLING: Duration = Duration::from_secs(3);
/// A contact outlives its lease, since a replica that has lost only the store is still asked.
const CONTACT: Duration = Duration::from_secs(24 * 60 * 60);

/// The lease holds the number of the renewal that was granted it, so a lapse always shows. The
/// list of members expires with the last lease, so its absence shows that the store was away.
pub(super) const RENEW: &str = "
local lease, contact, members, settling = unpack(KEYS)
local id, number, card, life, card_life, settle_time, is_recovering = unpack(ARGV)
local term = redis.call('GET', lease)
local was_away = redis.call('EXISTS', members) == 0
local is_back = number ~= '1' and (not term or is_recovering == '1')
if was_away or is_back and redis.call('EXISTS', settling) == 1 then
  redis.call('SET', settling, is_back and 'back' or 'new', 'PX', settle_time)
end
term = term or number
redis.call('SET', lease, term, 'PX', life)
redis.call('SET', contact, card, 'PX', card_life)
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call('ZADD', members, now + life, id)
redis.call('ZREMRANGEBYSCORE', members, 0, now)
redis.call('PEXPIRE', members, life)
return {term, redis.call('ZRANGE', members, 0, -1)}";

pub(super) const RESIGN: &str = "
redis.call('DEL', KEYS[1], KEYS[2])
return redis.call('ZREM', KEYS[3], ARGV[1])";

/// What the latest renewal showed.
#[derive(Default)]
pub(super) struct Standing {
    /// Changes whenever the lease has lapsed.
    term: u64,
    /// After this the process must have been paused, and knows nothing until it renews again.
    fresh_until: Option<Instant>,
    is_store_down: bool,
    members: Vec<String>,
}

impl Standing {
    fn is_fresh(&self) -> bool {
        self.fresh_until.is_some_and(|until| Instant::now() < until)
    }
}

impl Cluster {
    /// The unbroken run of this replica's lease. A record written in another may have been taken.
    /// It waits only at the start, and after a pause.
    pub async fn term(&self) -> u64 {
        if let Some(term) = self.term_at_once() {
            return term;
        }
        let mut standing = self.standing.subscribe();
        let _ = timeout(LEASE, standing.wait_for(Standing::is_fresh)).await;
        self.standing.borrow().term
    }

    pub fn term_at_once(&self) -> Option<u64> {
        let standing = self.standing.borrow();
        standing.is_fresh().then_some(standing.term)
    }

    pub fn is_store_down(&self) -> bool {
        self.standing.borrow().is_store_down
    }

    /// One of the other replicas that held a lease a moment ago. Successive numbers go round them.
    pub fn other(&self, number: usize) -> Option<String> {
        let members = &self.standing.borrow().members;
        let others: Vec<_> = members.iter().filter(|id| **id != self.id).collect();
        Some(others[number.checked_rem(others.len())?].clone())
    }

    pub(super) async fn keep_lease(self: Arc<Self>) {
        let mut number = 1;
        let mut card = None;
        while !self.left.is_cancelled() {
            let began = Instant::now();
            let was_connected = self.store.is_connected();
            let renewed = self.renew(number, &mut card).await;
            match &renewed {
                // Only a new connection shows whether it is the store that failed.
                Err(_) if was_connected => {
                    number += 1;
                    continue;
                }
                Err(cause) if !self.is_store_down() => tracing::warn!(
                    "the cluster's store is unavailable: {cause}. Until it is back, this replica \
                     serves only its own sessions and stateless calls"
                ),
                Err(_) => {}
                Ok((_, members)) => {
                    if self.is_store_down() {
                        tracing::info!("the cluster's store is back");
                    }
                    number += 1;
                    self.look_for_missing(members);
                }
            }
            self.standing.send_modify(|standing| {
                standing.fresh_until = Some(began + LEASE - RENEWAL / 2);
                standing.is_store_down = renewed.is_err();
                if let Ok(granted) = renewed {
                    (standing.term, standing.members) = granted;
                }
            });
            sleep(RECONNECTION).await;
            if !self.is_store_down() {
                let _ = timeout(RENEWAL - RECONNECTION, self.store.broke.notified()).await;
            }
            if Arc::strong_count(&self) == 1 {
                return;
            }
        }
    }

    async fn renew(
        &self,
        number: u64,
        card: &mut Option<String>,
    ) -> Result<(u64, Vec<String>), Unavailable> {
        if card.is_none() {
            *card = Some(self.sealed_contact().await?);
        }
        self.store.connect().await?;
        let mut script = self.store.scripts.renew.key(&self.own_keys());
        script.key(key("settling", "all"));
        script.arg((&self.id, number, &*card));
        script.arg(&[LEASE, CONTACT, SETTLING].map(|time| time.as_millis() as u64));
        self.store
            .run(script.arg(self.is_recovering.load(Relaxed)))
            .await
    }

    fn own_keys(&self) -> [String; 3] {
        let id = &self.id;
        [key("lease", id), key("contact", id), key("members", "all")]
    }

    /// Gives up the lease, so that whatever still names this replica is free at once.
    pub async fn resign(&self) {
        self.left.cancel();
        let mut script = self.store.scripts.resign.key(&self.own_keys());
        let _: Result<u64, _> = self.store.run(script.arg(&self.id)).await;
    }
}
