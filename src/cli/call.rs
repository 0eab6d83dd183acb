//! `trunkline call`.

use std::{io, sync::Arc};

use clap::Args;
use rmcp::model::{CallToolRequestParams, JsonObject};
use serde_json::Value;

use super::{Failure, Outcome, client::Target, terminal};
use crate::observe::Observer;

#[derive(Args)]
pub(super) struct Options {
    /// The tool, as `trunkline tools` lists it
    name: String,
    /// Its arguments as a JSON object, or - to read them from stdin
    #[arg(value_name = "JSON", default_value = "{}")]
    arguments: String,
    /// Print the whole result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: Target,
}

pub(super) async fn run(options: Options, observer: &Arc<Observer>) -> Outcome {
    let request = CallToolRequestParams::new(options.name.clone());
    let request = request.with_arguments(arguments(options.arguments)?);
    let calling = options
        .target
        .converse(observer, Some(&options.name), async |client| {
            Ok(client.call_tool(request).await?)
        });
    let result = serde_json::to_value(calling.await?).map_err(io::Error::from)?;
    let blocks = result["content"].as_array().map_or(&[][..], Vec::as_slice);
    if options.json {
        terminal::print_json(&result)?;
    } else if let ([], Some(structured)) = (blocks, result.get("structuredContent")) {
        terminal::print_json(structured)?;
    } else {
        blocks
            .iter()
            .try_for_each(|block| terminal::print(&readable(block)))?;
    }
    if result["isError"] == true {
        return Err(Failure::Explained(format!(
            "{} reported a failure",
            options.name
        )));
    }
    Ok(())
}

fn arguments(given: String) -> Outcome<JsonObject> {
    let text = if given == "-" {
        io::read_to_string(io::stdin())?
    } else {
        given
    };
    serde_json::from_str(&text).map_err(|error| {
        let example = r#"'{"path": "notes.txt"}'"#;
        Failure::Explained(format!(
            "the arguments must be a JSON object, such as {example}: {error}"
        ))
    })
}

/// A block's text, or a line that says what it is.
fn readable(block: &Value) -> String {
    let content = block.get("resource").unwrap_or(block);
    if let Some(text) = content["text"].as_str() {
        return text.into();
    }
    let facts = [&block["type"], &content["mimeType"], &content["uri"]];
    let facts: Vec<_> = facts.into_iter().filter_map(Value::as_str).collect();
    format!("[{}; --json shows it whole]", facts.join(" "))
}
