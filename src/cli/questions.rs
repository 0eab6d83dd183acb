//! Puts a server's questions to the person at the terminal.

use std::{io, sync::Arc};

use serde_json::{Map, Value, json};
use tokio::{sync::Mutex, task};

use super::terminal;
use crate::{
    upstream::Ask,
    wire::{Failure, Message},
};

/// An answer, or the `action` with which the person refused to give one.
type Answer<T> = Result<T, &'static str>;

const DECLINE: &str = "decline";
const CANCEL: &str = "cancel";

pub(super) async fn put(ask: Ask, turn: Arc<Mutex<()>>) {
    if ask.needs().is_none() {
        let refusal = Failure::unknown_method(&ask.question.method());
        return ask.answer(refusal.into_message(b"0"));
    }
    let _turn = turn.lock().await;
    let request = serde_json::from_slice(ask.question.body().raw()).unwrap_or_default();
    let answer = task::spawn_blocking(move || interview(&request)).await;
    let result = answer
        .unwrap_or(Err(CANCEL))
        .unwrap_or_else(|action| json!({ "action": action }));
    ask.answer(Message::result(result.to_string()));
}

fn interview(request: &Value) -> Answer<Value> {
    terminal::note(&format!(
        "The server asks: {}",
        request["message"].as_str().unwrap_or_default()
    ));

    if let Some(url) = request["url"].as_str() {
        terminal::note(&format!("It wants you to open {url}"));
        return confirm().map(|()| json!({ "action": "accept" }));
    }
    let schema = &request["requestedSchema"];
    let mut content = Map::new();
    match schema["properties"]
        .as_object()
        .filter(|fields| !fields.is_empty())
    {
        None => confirm()?,
        Some(fields) => {
            terminal::note("(type /decline to refuse, or press Ctrl-D to cancel)");
            for (name, field) in fields {
                let required = schema["required"]
                    .as_array()
                    .is_some_and(|all| all.contains(&json!(name)));
                content.extend(ask(name, field, required)?.map(|value| (name.clone(), value)));
            }
        }
    }
    Ok(json!({ "action": "accept", "content": content }))
}

fn confirm() -> Answer<()> {
    match ask("Go on?", &json!({"type": "boolean"}), true)? {
        Some(Value::Bool(true)) => Ok(()),
        _ => Err(DECLINE),
    }
}

/// Asks for one field until the answer fits its schema. An optional one may be left blank.
fn ask(name: &str, field: &Value, required: bool) -> Answer<Option<Value>> {
    let validator = jsonschema::options()
        .should_validate_formats(true)
        .build(field)
        .ok();
    loop {
        terminal::prompt(&label(name, field, required));
        let Some(Ok(line)) = io::stdin().lines().next() else {
            terminal::note("");
            return Err(CANCEL);
        };
        let value = match (line.trim(), field.get("default")) {
            ("/decline", _) => return Err(DECLINE),
            ("", Some(default)) => return Ok(Some(default.clone())),
            ("", None) if required => continue,
            ("", None) => return Ok(None),
            (text, _) => typed(text, field),
        };
        match validator
            .as_ref()
            .and_then(|validator| validator.validate(&value).err())
        {
            Some(error) => terminal::note(&format!("  {error}")),
            None => return Ok(Some(value.clone())),
        }
    }
}

fn label(name: &str, field: &Value, required: bool) -> String {
    let options = field.get("items").unwrap_or(field);
    let listed = ["enum", "oneOf", "anyOf"]
        .iter()
        .find_map(|key| options[key].as_array());
    let choices = listed
        .into_iter()
        .flatten()
        .map(|choice| choice.get("const").unwrap_or(choice));
    let choices = choices
        .filter_map(Value::as_str)
        .collect::<Vec<_>>()
        .join(" | ");
    let hints = [
        field["description"].as_str().map(String::from),
        (!choices.is_empty()).then_some(choices),
        (field["type"] == "boolean").then(|| "y/n".into()),
        (field["type"] == "array").then(|| "separate with commas".into()),
        field
            .get("default")
            .map(|default| format!("default {default}")),
        (!required).then(|| "optional".into()),
    ];
    let title = field["title"].as_str().unwrap_or(name);
    match hints.into_iter().flatten().collect::<Vec<_>>().join("; ") {
        hints if hints.is_empty() => format!("{title}: "),
        hints => format!("{title} ({hints}): "),
    }
}

/// What was typed, as the field's type. What doesn't fit stays text, for the schema to refuse.
fn typed(text: &str, field: &Value) -> Value {
    match (field["type"].as_str(), text.to_lowercase().as_str()) {
        (Some("boolean"), "y" | "yes" | "true") => true.into(),
        (Some("boolean"), "n" | "no" | "false") => false.into(),
        (Some("number" | "integer"), _) => text.parse().map_or_else(|_| text.into(), Value::Number),
        (Some("array"), _) => text.split(',').map(str::trim).collect(),
        _ => text.into(),
    }
}
