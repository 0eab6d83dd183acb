//! `trunkline call`.

use std::{io, sync::Arc};

use clap::Args;

use tokio::sync::Mutex;

use super::{
    Failure, Outcome,
    client::{DEEPEST_NESTING, Target},
    questions, terminal,
};
use crate::{
    observe::Observer,
    upstream::{Event, Events},
    wire::{Document, Json, Kind, Message, Method, Request, notice, quote},
};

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
    let name = quote(&options.name);
    let arguments = arguments(options.arguments)?;
    let arguments = arguments.root().text();
    let params =
        format!(r#"{{"name":{name},"arguments":{arguments},"_meta":{{"progressToken":0}}}}"#);
    let request = Request::new(Method::CallTool, params);
    let calling = options
        .target
        .converse(observer, Some(&options.name), async |gateway| {
            follow(gateway.start(request)).await
        });
    let response = calling.await?;
    if response.kind() == Kind::Error {
        return Err(Failure::Explained(response.describe_error()));
    }
    let result = response.body();
    if options.json {
        terminal::print_json(&result)?;
    } else {
        print_content(result)?;
    }
    if result.get("isError").is_some_and(Json::is_true) {
        return Err(Failure::Explained(format!(
            "{} reported a failure",
            options.name
        )));
    }
    Ok(())
}

fn arguments(given: String) -> Outcome<Document> {
    let text = if given == "-" {
        io::read_to_string(io::stdin())?
    } else {
        given
    };
    let cause = match Document::parse(text.into(), DEEPEST_NESTING) {
        Ok(arguments) if arguments.root().is_object() => return Ok(arguments),
        Ok(_) => String::new(),
        Err(error) => format!(": {error}"),
    };
    let example = r#"'{"path": "notes.txt"}'"#;
    Err(Failure::Explained(format!(
        "the arguments must be a JSON object, such as {example}{cause}"
    )))
}

/// Shows a call's progress and puts its questions, until its response comes.
async fn follow(mut events: Events) -> Outcome<Message> {
    // Questions may arrive together, and are asked one at a time.
    let turn = Arc::new(Mutex::new(()));
    while let Some(event) = events.next().await {
        match event {
            Event::Notice(step) if step.method() == notice::PROGRESS => show_progress(step.body()),
            Event::Notice(_) => {}
            Event::Ask(ask) => drop(tokio::spawn(questions::put(ask, turn.clone()))),
            Event::Outcome(outcome) => {
                return outcome
                    .map_err(|failure| Failure::Explained(format!("the gateway: {failure}")));
            }
        }
    }
    Err(Failure::Interrupted)
}

fn show_progress(step: Json) {
    let number = |key| step.get(key)?.text().parse::<f64>().ok();
    let progress = number("progress").unwrap_or_default();
    let total = number("total").map_or_else(String::new, |total| format!("/{total}"));
    let message = step.get_str("message").unwrap_or_default();
    terminal::note(format!("progress {progress}{total} {message}").trim_end());
}

fn print_content(result: Json) -> io::Result<()> {
    let mut blocks = result
        .get("content")
        .into_iter()
        .flat_map(Json::elements)
        .peekable();
    match (blocks.peek(), result.get("structuredContent")) {
        (None, Some(structured)) => terminal::print_json(&structured),
        _ => blocks.try_for_each(|block| terminal::print(&readable(block))),
    }
}

/// A block's text, or a line that says what it is.
fn readable(block: Json) -> String {
    let content = block.get("resource").unwrap_or(block);
    if let Some(text) = content.get_str("text") {
        return text.into();
    }
    let facts = [
        block.get_str("type"),
        content.get_str("mimeType"),
        content.get_str("uri"),
    ];
    let facts: Vec<_> = facts.into_iter().flatten().collect();
    format!("[{}; --json shows it whole]", facts.join(" "))
}
