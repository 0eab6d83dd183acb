//! `trunkline tools`.

use std::sync::Arc;

use clap::Args;

use super::{Outcome, client::Target, terminal};
use crate::{
    observe::Observer,
    wire::{Json, ListKind},
};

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
    let listing = options.target.converse(observer, None, async |gateway| {
        Ok(gateway.list(ListKind::Tools).await?)
    });
    let items = listing.await?;
    let tools = items.0.root();
    if options.json {
        return Ok(terminal::print_json(&tools)?);
    }
    let row = |tool: Json| {
        let text = |key| tool.get_str(key).unwrap_or_default();
        [text("name").into(), summary(&text("description"))]
    };
    let rows: Vec<_> = tools.elements().map(row).collect();
    if rows.is_empty() {
        terminal::note("There are no tools.");
        return Ok(());
    }
    Ok(terminal::print(&terminal::table(&rows))?)
}

fn summary(description: &str) -> String {
    let line = description.trim().lines().next().unwrap_or_default();
    match line.char_indices().nth(SUMMARY_LENGTH) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line.into(),
    }
}
