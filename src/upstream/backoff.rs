//! Pacing for things that keep failing.

use std::time::Duration;

const FIRST: Duration = Duration::from_millis(250);
const LONGEST: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Backoff {
    pub failures: u32,
}

impl Backoff {
    /// Counts a failure, and returns a wait that doubles each time. Jitter keeps replicas apart.
    pub fn fail(&mut self) -> Duration {
        let full = FIRST
            .saturating_mul(1 << self.failures.min(16))
            .min(LONGEST);
        self.failures = self.failures.saturating_add(1);
        full.mul_f64(0.6 + 0.4 * fastrand::f64())
    }

    /// The wait before reopening something that ended after `lasted`. Lasting a while forgives.
    pub fn after(&mut self, lasted: Duration) -> Duration {
        if lasted > Duration::from_secs(5) {
            self.failures = 0;
        }
        self.fail()
    }
}
