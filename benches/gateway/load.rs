//! Clients on one running gateway, and one round of their work.

use std::{
    cell::Cell,
    collections::HashSet,
    time::{Duration, Instant},
};

use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream};
use memchr::memmem;
use tokio::{
    sync::mpsc,
    task::JoinSet,
    time::{sleep, timeout},
};

use crate::{
    Result,
    client::{Client, Endpoint, Events},
    setup::Setup,
    stage::Stage,
    work::{Job, Work},
};

/// How long a gateway may take beyond what is asked of it.
const PATIENCE: Duration = Duration::from_secs(60);

/// The time that each unit of work took, and that the round took.
pub struct Round {
    pub latencies: Vec<Duration>,
    pub elapsed: Duration,
}

pub struct Load {
    job: Job,
    clients: Vec<Client>,
    serial: Cell<u64>,
    audience: Option<Audience>,
}

impl Load {
    /// Connects, and warms up for one round with every answer parsed in full.
    pub async fn start(
        stage: &Stage<'_>,
        endpoint: &Endpoint,
        setup: &Setup,
        prefix: &'static str,
    ) -> Result<Self> {
        let mut load = Self {
            job: Job::new(setup, prefix),
            clients: Vec::new(),
            serial: Cell::new(0),
            audience: None,
        };
        for index in 0..setup.connections {
            let client = Client::connect(endpoint, setup.front, index);
            load.clients.push(patiently(Duration::ZERO, client).await?);
        }
        if let Work::Announce { streams } = setup.work {
            load.audience = Some(Audience::new(hold_streams(endpoint, setup, streams).await?));
        }
        load.prepare().await?;
        load.round(stage).await?;
        for client in &mut load.clients {
            client.validates = false;
        }
        Ok(load)
    }

    /// What comes before a round and is no part of its cost.
    pub async fn prepare(&mut self) -> Result<()> {
        if self.audience.is_some() {
            // A gateway need not announce a change to a list that nobody has read since the last.
            self.repeat(Duration::ZERO).await?;
            sleep(Duration::from_millis(500)).await;
        }
        Ok(())
    }

    pub async fn round(&mut self, stage: &Stage<'_>) -> Result<Round> {
        let started = Instant::now();
        let latencies = match &mut self.audience {
            Some(audience) => patiently(Duration::ZERO, audience.hear_change(stage)).await?,
            None => self.repeat(stage.options.round()).await?,
        };
        Ok(Round {
            latencies,
            elapsed: started.elapsed(),
        })
    }

    /// Each client does the job, at least once, until `length` has passed.
    async fn repeat(&mut self, length: Duration) -> Result<Vec<Duration>> {
        let job = &self.job;
        let serial = &self.serial;
        let deadline = Instant::now() + length;
        let workers = self.clients.iter_mut().map(|client| async move {
            let mut latencies = Vec::new();
            loop {
                let sent = Instant::now();
                job.run(client, serial.replace(serial.get() + 1)).await?;
                latencies.push(sent.elapsed());
                if Instant::now() >= deadline {
                    return Ok(latencies);
                }
            }
        });
        Ok(patiently(length, try_join_all(workers)).await?.concat())
    }
}

/// Streams that wait for `list_changed`.
struct Audience {
    /// The number of each stream that hears one.
    heard: mpsc::UnboundedReceiver<usize>,
    listeners: JoinSet<Result<()>>,
}

impl Audience {
    fn new(streams: Vec<Events>) -> Self {
        let (tell, heard) = mpsc::unbounded_channel();
        let mut listeners = JoinSet::new();
        for (number, mut events) in streams.into_iter().enumerate() {
            let tell = tell.clone();
            listeners.spawn(async move {
                while let Some(message) = events.next().await? {
                    if memmem::find(&message, b"notifications/tools/list_changed").is_some() {
                        tell.send(number)?;
                    }
                }
                Ok(())
            });
        }
        Self { heard, listeners }
    }

    async fn hear_change(&mut self, stage: &Stage<'_>) -> Result<Vec<Duration>> {
        while self.heard.try_recv().is_ok() {}
        let mut reached = HashSet::new();
        let mut latencies = Vec::new();
        let announced = Instant::now();
        stage.announce().await?;
        while reached.len() < self.listeners.len() {
            tokio::select! {
                Some(number) = self.heard.recv() => if reached.insert(number) {
                    latencies.push(announced.elapsed());
                },
                ended = self.listeners.join_next() => {
                    return Err(format!("a stream ended: {ended:?}").into());
                }
            }
        }
        Ok(latencies)
    }
}

/// Opens `count` sessions, each with its GET stream.
pub async fn hold_streams(endpoint: &Endpoint, setup: &Setup, count: usize) -> Result<Vec<Events>> {
    let open = |index| async move {
        Client::connect(endpoint, setup.front, index)
            .await?
            .listen()
            .await
    };
    let streams = stream::iter(0..count)
        .map(open)
        .buffer_unordered(setup.connections);
    patiently(Duration::ZERO, streams.try_collect()).await
}

async fn patiently<T>(expected: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    let outcome = timeout(expected + PATIENCE, work).await;
    outcome.map_err(|_| format!("still unanswered after {PATIENCE:?}"))?
}
