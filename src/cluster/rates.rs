//! Rate limits that hold across replicas, counted on the store's clock.

use std::time::Duration;

use super::{Cluster, Unavailable, store::hidden_key};
use crate::config::RateLimit;

/// The key holds the time at which the bucket is full again. Returns the wait, in microseconds.
pub(super) const COUNT: &str = "
local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]
local full_at = math.max(redis.call('GET', KEYS[1]) or 0, now) + ARGV[1]
local wait = full_at - now - ARGV[1] * ARGV[2]
if wait > 0 then return wait end
redis.call('SET', KEYS[1], full_at, 'PX', math.floor((full_at - now) / 1000) + 1)
return 0";

impl Cluster {
    /// Counts one call, or says how long until there is room for it.
    pub async fn count(
        &self,
        bucket: &str,
        limit: RateLimit,
    ) -> Result<Result<(), Duration>, Unavailable> {
        let period = limit.period();
        let Some(interval) = period.checked_div(limit.requests) else {
            return Ok(Err(period));
        };
        let interval = interval.as_micros() as u64;
        let requests = limit.requests;
        let key = hidden_key("rate", &format!("{requests}/{interval}/{bucket}"));
        let mut script = self.store.scripts.count.key(key);
        Ok(
            match self.store.run(script.arg((interval, requests))).await? {
                0 => Ok(()),
                wait => Err(Duration::from_micros(wait)),
            },
        )
    }
}
