//! `trunkline lock`.

use std::sync::Arc;

use clap::Args;

use super::{
    Failure, Outcome,
    setup::{self, Servers},
    terminal::{self, counted},
};
use crate::{
    config::Files,
    observe::Observer,
    route::lock::{Lock, LockError},
};

#[derive(Args)]
pub(super) struct Options {
    #[command(flatten)]
    servers: Servers,
    /// Write nothing, and fail if a tool differs from the lock file
    #[arg(long)]
    check: bool,
}

impl From<LockError> for Failure {
    fn from(error: LockError) -> Self {
        Self::Explained(error.to_string())
    }
}

pub(super) async fn run(options: Options, observer: &Arc<Observer>) -> Outcome {
    let setup = options.servers.setup()?;
    let mut config = setup.load(&mut Files::default())?;
    let path = config.gateway.lock_file.take().ok_or_else(|| {
        Failure::Explained(
            "no lock file is configured; set `gateway.lockFile: trunkline.lock`".into(),
        )
    })?;
    let mut lock = match Lock::load(&path) {
        Err(LockError::Missing(_)) if !options.check => Lock::default(),
        loaded => loaded?,
    };
    // A disabled server keeps its entries.
    let mut known: Vec<_> = config.mcp_servers.keys().cloned().collect();
    let listing = setup.briefly(config, observer, async |gateway| {
        setup::settle(gateway).await;
        Ok(gateway.tool_definitions().await)
    });

    let mut changes = Vec::new();
    let mut failures = Vec::new();
    for (server, definitions) in listing.await? {
        match definitions {
            Ok(tools) => changes.extend(
                lock.record(&server, tools)
                    .iter()
                    .map(|change| format!("{server}/{change}")),
            ),
            Err(cause) => failures.push(format!(
                "{server} keeps its entries, since it gave no list: {cause}"
            )),
        }
        known.push(server);
    }
    changes.extend(
        lock.prune(&known)
            .iter()
            .map(|server| format!("{server}: it is no longer configured")),
    );
    for change in &changes {
        terminal::print(&observer.mask(change))?;
    }

    let summary = counted(changes.len(), "change");
    if !options.check {
        lock.save(&path)?;
        terminal::note(&format!("Wrote {}, with {summary}.", path.display()));
    } else if !changes.is_empty() {
        failures.push(format!("{summary} to review; then run `trunkline lock`"));
    }
    if failures.is_empty() {
        return Ok(());
    }
    Err(Failure::Explained(failures.join("\n")))
}
