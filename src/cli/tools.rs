//! `trunkline tools`.

use std::sync::Arc;

use clap::Args;

use super::{Outcome, client::Target, terminal};
use crate::observe::Observer;

const SUMMARY_LENGTH: usize = 100;

#[derive(Args)]
pub(super) struct Options {
    /// Print the whole definitions as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: Target,
}

pub(super) async fn run(options: Options, observer: &Arc<Observer>) -> Outcome {
    let listing = options.target.converse(observer, None, async |client| {
        Ok(client.list_all_tools().await?)
    });
    let tools = listing.await?;
    if options.json {
        return Ok(terminal::print_json(&tools)?);
    }
    if tools.is_empty() {
        terminal::note("There are no tools.");
        return Ok(());
    }
    let rows = tools.iter().map(|tool| {
        let description = tool.description.as_deref().unwrap_or_default();
        [tool.name.to_string(), summary(description)]
    });
    Ok(terminal::print(&terminal::table(
        &rows.collect::<Vec<_>>(),
    ))?)
}

fn summary(description: &str) -> String {
    let line = description.trim().lines().next().unwrap_or_default();
    match line.char_indices().nth(SUMMARY_LENGTH) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line.into(),
    }
}
