//! What every link to one server shares.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{sync::Semaphore, time::Instant};

use super::{Context, Fault, health::Health};
use crate::{config::ServerConfig, observe::ServerMetrics};

const NOISE_LINES_A_SECOND: u32 = 100;

pub(super) struct Peer {
    pub name: Arc<str>,
    pub config: ServerConfig,
    pub context: Arc<Context>,
    pub metrics: Arc<ServerMetrics>,
    pub health: Health,
    /// The server has been seen to ask for roots on starting.
    pub asks_for_roots: AtomicBool,
    /// The last lines of stderr from the latest process that failed.
    pub last_words: Mutex<VecDeque<String>>,
    next_id: AtomicU64,
    queue: Semaphore,
    noise: Mutex<(Instant, u32)>,
}

impl Peer {
    pub fn new(name: &str, config: ServerConfig, context: Arc<Context>) -> Self {
        let metrics = Arc::new(context.observer.metrics.server(name));
        Self {
            name: name.into(),
            health: Health::new(name.into(), metrics.clone()),
            metrics,
            asks_for_roots: AtomicBool::new(false),
            last_words: Mutex::default(),
            next_id: AtomicU64::new(fastrand::u64(1..1 << 30)),
            queue: Semaphore::new(config.max_queue.min(Semaphore::MAX_PERMITS)),
            noise: Mutex::new((Instant::now(), 0)),
            config,
            context,
        }
    }

    /// A server without sessions can't tell links or gateways apart, so ids are unique across links
    /// and start at random. They stay within 32 bits for as long as they can.
    pub fn next_id(&self) -> u64 {
        self.next_id.fetch_add(1, Relaxed)
    }

    /// Waits in the server's bounded queue for something that the named setting limits.
    pub async fn wait_for<T>(
        &self,
        (setting, value): (&str, usize),
        turn: impl Future<Output = T>,
    ) -> Result<T, Fault> {
        let busy = |how: String| {
            self.context.observer.metrics.refused("server_busy");
            Fault::Busy(format!(
                "it is at its limit of {setting}: {value}, and {how}"
            ))
        };
        let length = self.config.max_queue;
        let patience = self.config.queue_timeout.0;
        let full = |_| busy(format!("its queue is full (maxQueue: {length})"));
        let _place = self.queue.try_acquire().map_err(full)?;
        let patience = patience.min(self.config.request_timeout.0);
        let waited = tokio::time::timeout(patience, turn).await;
        waited.map_err(|_| {
            busy(format!(
                "nothing came free within {patience:?} (queueTimeout)"
            ))
        })
    }

    /// Logs a line that the server produced, unless it is flooding the log.
    pub fn log_noise(&self, line: std::fmt::Arguments) {
        let mut noise = self.noise.lock();
        if noise.0.elapsed() > Duration::from_secs(1) {
            *noise = (Instant::now(), 0);
        }
        noise.1 = noise.1.saturating_add(1);
        let count = noise.1;
        drop(noise);
        if count < NOISE_LINES_A_SECOND {
            let line = self.excerpt(line.to_string().as_bytes(), 2000);
            tracing::info!(target: "trunkline::child", server = %self.name, "{line}");
        } else if count == NOISE_LINES_A_SECOND {
            tracing::warn!(server = %self.name, "too much output; the rest of this second's is dropped");
        }
    }

    /// The start of a server's text. Secrets are masked before the cut, which could split one.
    pub fn excerpt(&self, text: &[u8], length: usize) -> String {
        let text = String::from_utf8_lossy(text.get(..length + 8192).unwrap_or(text));
        self.context
            .observer
            .mask(text.trim())
            .chars()
            .take(length)
            .collect()
    }
}
