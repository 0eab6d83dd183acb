//! The last minutes of traffic, second by second, for the status page's plots.

use std::{
    collections::VecDeque,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use parking_lot::Mutex;
use serde::Serialize;

const SAMPLES_KEPT: usize = 300;
/// Each doubling of a duration spans 2³ bins, so a bin's middle is within 7% of what it holds.
const FINE_BITS: u32 = 3;
/// Enough for 2³² microseconds, which is over an hour.
const BINS: usize = 32 << FINE_BITS;
/// An `f32` without its lowest bits is a logarithmic bin number.
const COARSE: u32 = f32::MANTISSA_DIGITS - 1 - FINE_BITS;
const FIRST_BIN: u32 = 1f32.to_bits() >> COARSE;

pub(super) struct Activity {
    latencies: [AtomicU64; BINS],
    errors: AtomicU64,
    samples: Mutex<VecDeque<Sample>>,
}

/// The requests that ended since the sample before.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Sample {
    unix_ms: i64,
    requests: u64,
    errors: u64,
    p50_ms: Option<f32>,
    p99_ms: Option<f32>,
}

impl Activity {
    pub(super) fn new() -> Self {
        Self {
            latencies: [const { AtomicU64::new(0) }; BINS],
            errors: AtomicU64::new(0),
            samples: Mutex::default(),
        }
    }

    pub(super) fn record(&self, duration: Duration, failed: bool) {
        let micros = (duration.as_secs_f32() * 1e6).max(1.0);
        let bin = ((micros.to_bits() >> COARSE) - FIRST_BIN) as usize;
        self.latencies[bin.min(BINS - 1)].fetch_add(1, Relaxed);
        if failed {
            self.errors.fetch_add(1, Relaxed);
        }
    }

    pub(super) fn take_sample(&self) {
        let counts = self
            .latencies
            .each_ref()
            .map(|count| count.swap(0, Relaxed));
        let requests: u64 = counts.iter().sum();
        let percentile = |percent: u64| {
            let rank = (requests * percent).div_ceil(100).max(1);
            let mut seen = 0;
            let bin = counts.iter().position(|count| {
                seen += count;
                seen >= rank
            })?;
            let middle = ((bin as u32 + FIRST_BIN) << COARSE) | (1 << (COARSE - 1));
            Some(f32::from_bits(middle) / 1000.0)
        };
        let mut samples = self.samples.lock();
        if samples.len() == SAMPLES_KEPT {
            samples.pop_front();
        }
        samples.push_back(Sample {
            unix_ms: jiff::Timestamp::now().as_millisecond(),
            requests,
            errors: self.errors.swap(0, Relaxed),
            p50_ms: percentile(50),
            p99_ms: percentile(99),
        });
    }

    pub(super) fn samples(&self) -> VecDeque<Sample> {
        self.samples.lock().clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_within_a_bin_of_the_truth() {
        let activity = Activity::new();
        for millis in 1..=1000 {
            activity.record(Duration::from_millis(millis), millis % 100 == 0);
        }
        activity.take_sample();
        let sample = activity.samples()[0];
        assert_eq!((sample.requests, sample.errors), (1000, 10));
        assert!((sample.p50_ms.unwrap() / 500.0 - 1.0).abs() < 0.07);
        assert!((sample.p99_ms.unwrap() / 990.0 - 1.0).abs() < 0.07);
    }

    #[test]
    fn any_duration_counts_and_history_is_bounded() {
        let activity = Activity::new();
        activity.record(Duration::ZERO, false);
        activity.record(Duration::MAX, false);
        activity.take_sample();
        assert_eq!(activity.samples()[0].requests, 2);

        for _ in 0..SAMPLES_KEPT {
            activity.take_sample();
        }
        let samples = activity.samples();
        assert_eq!(samples.len(), SAMPLES_KEPT);
        assert!(samples.iter().all(|sample| sample.p50_ms.is_none()));
    }
}
