//! Alternating rounds of load, so that whatever disturbs the machine disturbs every subject.

use std::time::Duration;

use super::{median, quantile};
use crate::{
    Result,
    load::Load,
    setup::Setup,
    stage::Stage,
    subject::{Running, Subject},
};

/// Medians over the rounds. Times are in seconds, and memory is in bytes.
pub struct Figures {
    /// For one unit of work.
    pub cpu: f64,
    /// Units of work in a second.
    pub throughput: f64,
    pub p50: f64,
    pub p99: f64,
    pub peak_memory: f64,
    pub ready: f64,
}

struct Entrant {
    // Dropped first, so that the gateway's side of each connection is the one that lingers.
    running: Running,
    load: Load,
    rounds: Vec<Figures>,
}

/// The figures of each entrant, in order. One that fails leaves the others running.
pub async fn alternate(
    stage: &Stage<'_>,
    entrants: impl IntoIterator<Item = (Subject, Setup)>,
) -> Vec<Result<Figures>> {
    let mut field = Vec::new();
    for (subject, setup) in entrants {
        field.push(Entrant::start(stage, subject, setup).await);
    }
    for _ in 0..stage.options.rounds {
        for slot in &mut field {
            if let Ok(entrant) = slot
                && let Err(error) = entrant.round(stage).await
            {
                *slot = Err(entrant.running.process.explain(error).into());
            }
        }
    }
    field
        .into_iter()
        .map(|entrant| Ok(entrant?.medians()))
        .collect()
}

impl Entrant {
    async fn start(stage: &Stage<'_>, subject: Subject, setup: Setup) -> Result<Self> {
        let running = subject.start(stage, setup).await?;
        let load = Load::start(stage, &running.endpoint, &running.setup, running.prefix).await;
        let load = load.map_err(|error| running.process.explain(error))?;
        Ok(Self {
            running,
            load,
            rounds: Vec::new(),
        })
    }

    async fn round(&mut self, stage: &Stage<'_>) -> Result<()> {
        self.load.prepare().await?;
        let process = &self.running.process;
        let before = process.cpu_times()?;
        let round = self.load.round(stage).await?;
        let cpu = process.cpu_since(&before)?;

        let count = round.latencies.len() as f64;
        let latencies = || round.latencies.iter().map(Duration::as_secs_f64);
        self.rounds.push(Figures {
            cpu: cpu.as_secs_f64() / count,
            throughput: count / round.elapsed.as_secs_f64(),
            p50: median(latencies()),
            p99: quantile(latencies(), 0.99),
            peak_memory: process.peak_memory()?,
            ready: self.running.ready.as_secs_f64(),
        });
        Ok(())
    }

    fn medians(&self) -> Figures {
        let over_rounds = |figure: fn(&Figures) -> f64| median(self.rounds.iter().map(figure));
        Figures {
            cpu: over_rounds(|round| round.cpu),
            throughput: over_rounds(|round| round.throughput),
            p50: over_rounds(|round| round.p50),
            p99: over_rounds(|round| round.p99),
            peak_memory: self
                .rounds
                .iter()
                .map(|round| round.peak_memory)
                .fold(0.0, f64::max),
            ready: over_rounds(|round| round.ready),
        }
    }
}
