//! The figures that are not a cost for each call.

use std::time::Duration;

use tokio::time::sleep;

use super::{median, rounds};
use crate::{
    Result,
    client::Endpoint,
    load::{Load, hold_streams},
    rows::Probe,
    setup::Setup,
    stage::Stage,
    subject::Subject,
};

/// Long enough for what a start or a handshake set off to have finished.
const SETTLING: Duration = Duration::from_millis(500);
/// Sessions opened before the first reading, which pay for whatever is allocated once.
const FIRST_SESSIONS: usize = 100;
const MEASURED_SESSIONS: usize = 2000;

/// The figure of each subject, in order.
pub async fn measure(
    probe: Probe,
    stage: &Stage<'_>,
    subjects: &[Subject],
    setup: Setup,
) -> Result<Vec<Result<f64>>> {
    Ok(match probe {
        Probe::AddedLatency => added_latency(stage, subjects, setup).await?,
        Probe::Ready => each(subjects, |subject| ready(stage, subject, setup)).await,
        Probe::IdleMemory => each(subjects, |subject| idle_memory(stage, subject, setup)).await,
        Probe::SessionMemory => {
            each(subjects, |subject| session_memory(stage, subject, setup)).await
        }
    })
}

async fn each(
    subjects: &[Subject],
    probe: impl AsyncFn(Subject) -> Result<f64>,
) -> Vec<Result<f64>> {
    let mut outcomes = Vec::new();
    for &subject in subjects {
        outcomes.push(probe(subject).await);
    }
    outcomes
}

async fn added_latency(
    stage: &Stage<'_>,
    subjects: &[Subject],
    setup: Setup,
) -> Result<Vec<Result<f64>>> {
    let upstream = Endpoint::Http {
        port: stage.port(&setup),
        path: Stage::path(&setup, 0),
        token: None,
    };
    let mut load = Load::start(stage, &upstream, &setup, "").await?;
    let mut medians = Vec::new();
    for _ in 0..stage.options.rounds {
        let latencies = load.round(stage).await?.latencies;
        medians.push(median(latencies.iter().map(Duration::as_secs_f64)));
    }
    let direct = median(medians);
    let outcomes = rounds::alternate(stage, subjects.iter().map(|&subject| (subject, setup))).await;
    Ok(outcomes
        .into_iter()
        .map(|figures| Ok(figures?.p50 - direct))
        .collect())
}

async fn ready(stage: &Stage<'_>, subject: Subject, setup: Setup) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..=stage.options.rounds {
        let mut running = subject.start(stage, setup).await?;
        times.push(running.ready.as_secs_f64());
        running.process.child.kill().await?;
    }
    // The first start is the warm-up.
    Ok(median(times.into_iter().skip(1)))
}

async fn idle_memory(stage: &Stage<'_>, subject: Subject, setup: Setup) -> Result<f64> {
    let running = subject.start(stage, setup).await?;
    sleep(SETTLING).await;
    running.process.memory()
}

async fn session_memory(stage: &Stage<'_>, subject: Subject, setup: Setup) -> Result<f64> {
    let running = subject.start(stage, setup).await?;
    let hold = async |count| -> Result<_> {
        let streams = hold_streams(&running.endpoint, &running.setup, count).await;
        let streams = streams.map_err(|error| running.process.explain(error))?;
        sleep(SETTLING).await;
        Ok((streams, running.process.memory()?))
    };
    let (_first, before) = hold(FIRST_SESSIONS).await?;
    let (_measured, after) = hold(MEASURED_SESSIONS).await?;
    Ok((after - before) / MEASURED_SESSIONS as f64)
}
