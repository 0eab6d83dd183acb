//! Rate limits. A bucket holds `requests` calls, and refills evenly over `per`.

use std::{
    num::NonZeroU32,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::{Duration, Instant},
};

use dashmap::DashMap;
use futures_util::future::BoxFuture;
use governor::{
    Quota, RateLimiter, clock::Clock, middleware::NoOpMiddleware, state::keyed::DashMapStateStore,
};

use crate::{
    config::RateLimit,
    route::{Bucket, Throttle},
};

/// Buckets that have refilled are dropped after this many calls, or one for each bucket if more.
const SWEEP_INTERVAL: usize = 4096;

type Limiter =
    RateLimiter<String, DashMapStateStore<String>, RuntimeClock, NoOpMiddleware<Instant>>;

/// The counts. They outlive a reload, unless it changes their limit.
#[derive(Default)]
pub(crate) struct Rates {
    limiters: DashMap<(NonZeroU32, Duration), Limiter>,
    calls_until_sweep: AtomicUsize,
}

impl Rates {
    /// Counts one call, or says how long until there is room for it.
    fn count(&self, bucket: Bucket<'_>, limit: RateLimit) -> Result<(), Duration> {
        let period = limit.period();
        let requests = NonZeroU32::new(limit.requests).ok_or(period)?;
        let Some(quota) = Quota::with_period(period / requests.get()) else {
            return Ok(());
        };
        if self.calls_until_sweep.fetch_sub(1, Relaxed) == 0 {
            self.sweep();
        }
        let limiter = self.limiters.entry((requests, period)).or_insert_with(|| {
            RateLimiter::dashmap_with_clock(quota.allow_burst(requests), RuntimeClock)
        });
        let verdict = limiter.check_key(&bucket.key());
        verdict.map_err(|refusal| refusal.wait_time_from(RuntimeClock.now()))
    }

    fn sweep(&self) {
        let mut buckets = 0;
        self.limiters.retain(|_, limiter| {
            limiter.retain_recent();
            limiter.shrink_to_fit();
            buckets += limiter.len();
            !limiter.is_empty()
        });
        self.calls_until_sweep
            .store(buckets.max(SWEEP_INTERVAL), Relaxed);
    }
}

impl Throttle for Rates {
    fn admit<'a>(
        &'a self,
        bucket: Bucket<'a>,
        limit: RateLimit,
    ) -> BoxFuture<'a, Result<(), Duration>> {
        Box::pin(async move { self.count(bucket, limit) })
    }
}

/// Tokio's clock, which a test can pause.
struct RuntimeClock;

impl Clock for RuntimeClock {
    type Instant = Instant;

    fn now(&self) -> Instant {
        tokio::time::Instant::now().into_std()
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;
    use crate::config::Period;

    const ANN: Bucket<'_> = Bucket::Principal("ann");

    fn a_minute(requests: u32) -> RateLimit {
        RateLimit {
            requests,
            per: Period::seconds(60),
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_burst_is_admitted_and_the_wait_is_exact() {
        let rates = Rates::default();
        let limit = a_minute(3);
        for _ in 0..3 {
            assert_eq!(rates.admit(ANN, limit).await, Ok(()));
        }
        assert_eq!(rates.admit(ANN, limit).await, Err(Duration::from_secs(20)));
        advance(Duration::from_secs(19)).await;
        assert_eq!(rates.admit(ANN, limit).await, Err(Duration::from_secs(1)));
        advance(Duration::from_secs(1)).await;
        assert_eq!(rates.admit(ANN, limit).await, Ok(()));
    }

    #[tokio::test(start_paused = true)]
    async fn buckets_are_apart() {
        let rates = Rates::default();
        for bucket in [ANN, Bucket::Principal("bob"), Bucket::Server("ann")] {
            assert!(rates.admit(bucket, a_minute(1)).await.is_ok());
            assert!(rates.admit(bucket, a_minute(1)).await.is_err());
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_sweep_drops_only_buckets_that_have_refilled() {
        let rates = Rates::default();
        let limit = a_minute(1);
        for caller in 0..100 {
            rates
                .admit(Bucket::Principal(&caller.to_string()), limit)
                .await
                .unwrap();
        }
        advance(Duration::from_secs(300)).await;
        rates.admit(ANN, limit).await.unwrap();
        for _ in 0..SWEEP_INTERVAL {
            assert!(rates.admit(ANN, limit).await.is_err());
        }
        assert_eq!(
            rates
                .limiters
                .iter()
                .map(|limiter| limiter.len())
                .sum::<usize>(),
            1
        );
    }

    #[tokio::test(start_paused = true)]
    async fn extreme_limits_are_served() {
        let rates = Rates::default();
        assert!(rates.admit(ANN, a_minute(0)).await.is_err());
        for (requests, per) in [
            (1, Duration::ZERO),
            (1, Duration::MAX),
            (u32::MAX, Duration::MAX),
        ] {
            assert!(
                rates
                    .admit(
                        ANN,
                        RateLimit {
                            requests,
                            per: Period(per)
                        }
                    )
                    .await
                    .is_ok()
            );
        }
    }
}
