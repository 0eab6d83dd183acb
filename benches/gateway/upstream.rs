//! A correct MCP server that costs next to nothing, apart from any transport.

pub mod http;
pub mod stdio;

use std::{borrow::Cow, collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use tokio::sync::watch;

use crate::{
    payload::{self, quoted},
    setup::{Back, LEGACY_REVISION, MODERN_REVISION, SSE_REVISION},
};

const LEGACY_REVISIONS: [&str; 4] = [SSE_REVISION, "2025-03-26", "2025-06-18", LEGACY_REVISION];
const CAPABILITIES: &str = r#""capabilities":{"tools":{"listChanged":true}}"#;
const IDENTITY: &str = r#"{"name":"bench-upstream","version":"1.0.0"}"#;
const CACHE_HINTS: &str = r#""ttlMs":3600000,"cacheScope":"public""#;
const LIST_CHANGED: &str = r#"{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}"#;

/// The tools that can be called, each with its one argument and that argument's type.
const CALLABLE: [(&str, &str, &str); 5] = [
    ("echo", "text", "string"),
    ("store", "text", "string"),
    ("read_text", "size", "integer"),
    ("read_image", "size", "integer"),
    ("count", "size", "integer"),
];

#[derive(Deserialize)]
struct Message<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    #[serde(borrow, default)]
    method: Cow<'a, str>,
    #[serde(borrow, default)]
    params: Params<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Params<'a> {
    name: &'a str,
    protocol_version: &'a str,
    arguments: Arguments,
    notifications: Value,
    #[serde(borrow, rename = "_meta")]
    meta: Meta<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    text: String,
    size: usize,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Meta<'a> {
    #[serde(borrow, rename = "progressToken")]
    progress_token: Option<&'a RawValue>,
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    revision: &'a str,
}

/// Which of the many servers that one process plays is being spoken to.
#[derive(Clone, Copy)]
struct Persona {
    back: Back,
    tools: usize,
    seed: u64,
}

enum Answer {
    /// The message was not a request.
    Accepted,
    /// Notices, then the result.
    Done(Vec<String>, String),
    /// An error, with the HTTP status that a modern server gives it.
    Refused(u16, String),
    /// A subscription's acknowledgement, and what to send at each change if it asked for that.
    Listening(String, Option<String>),
}

#[derive(PartialEq, Eq, Hash)]
enum Content {
    Text(usize),
    /// The same text, as a REST API sends it.
    Plain(usize),
    Image(usize),
    Tools {
        count: usize,
        seed: u64,
        edition: u64,
    },
}

#[derive(Default)]
struct Server {
    serialized: Mutex<HashMap<Content, Arc<str>>>,
    /// Counts changes to the tools.
    edition: watch::Sender<u64>,
}

impl Server {
    fn answer(&self, persona: Persona, message: &Message) -> Answer {
        let Some(id) = message.id.filter(|_| !message.method.is_empty()) else {
            return Answer::Accepted;
        };
        let params = &message.params;
        let modern = persona.back.is_modern();
        if modern && params.meta.revision != MODERN_REVISION {
            let requested = [params.meta.revision, params.protocol_version].concat();
            let data = json!({"supported": [MODERN_REVISION], "requested": requested});
            let error = json!({"code": -32022, "message": "Unsupported version", "data": data});
            return Answer::Refused(400, failure(Some(id), &error));
        }
        let kind = if modern {
            r#""resultType":"complete","#
        } else {
            ""
        };
        let result = |fields: &[&str]| {
            let head = [
                r#"{"jsonrpc":"2.0","id":"#,
                id.get(),
                r#","result":{"#,
                kind,
            ];
            [&head[..], fields, &["}}"]].concat().concat()
        };
        let done = |fields: &[&str]| Answer::Done(Vec::new(), result(fields));
        let text = |quoted: &str| result(&[r#""content":[{"type":"text","text":"#, quoted, "}]"]);
        let Arguments { text: input, size } = &params.arguments;

        match (&*message.method, modern) {
            ("initialize", false) => {
                let known = LEGACY_REVISIONS.contains(&params.protocol_version);
                let revision = if known {
                    params.protocol_version
                } else {
                    LEGACY_REVISION
                };
                done(&[&format!(
                    r#""protocolVersion":"{revision}",{CAPABILITIES},"serverInfo":{IDENTITY}"#
                )])
            }
            ("ping", false) => done(&[]),
            ("server/discover", true) => done(&[
                &format!(r#""supportedVersions":["{MODERN_REVISION}"],{CAPABILITIES},"#),
                &format!(r#""_meta":{{"io.modelcontextprotocol/serverInfo":{IDENTITY}}},"#),
                CACHE_HINTS,
            ]),
            ("subscriptions/listen", true) => listen(id, &params.notifications),
            ("tools/list", false) => done(&[r#""tools":"#, &self.tools(persona)]),
            ("tools/list", true) => done(&[CACHE_HINTS, r#","tools":"#, &self.tools(persona)]),
            ("tools/call", _) => match params.name {
                "echo" => Answer::Done(Vec::new(), text(&quoted(input))),
                "store" => {
                    let receipt = format!(r#""stored {} bytes""#, input.len());
                    Answer::Done(Vec::new(), text(&receipt))
                }
                "read_text" => Answer::Done(Vec::new(), text(&self.content(Content::Text(*size)))),
                "read_image" => done(&[
                    r#""content":[{"type":"image","mimeType":"image/png","data":"#,
                    &self.content(Content::Image(*size)),
                    "}]",
                ]),
                "count" => Answer::Done(progress(&params.meta, *size), text(r#""counted""#)),
                _ => Answer::Refused(200, error(Some(id), -32602, "Unknown tool")),
            },
            _ => Answer::Refused(404, error(Some(id), -32601, "Method not found")),
        }
    }

    fn tools(&self, Persona { tools, seed, .. }: Persona) -> Arc<str> {
        let count = tools;
        let edition = *self.edition.borrow();
        self.content(Content::Tools {
            count,
            seed,
            edition,
        })
    }

    /// Serializes each large value once.
    fn content(&self, content: Content) -> Arc<str> {
        let mut serialized = self.serialized.lock();
        let entry = serialized.entry(content).or_insert_with_key(|content| {
            let value = match *content {
                Content::Text(bytes) => Value::from(payload::source_code(bytes)),
                Content::Plain(bytes) => return payload::source_code(bytes).into(),
                Content::Image(bytes) => Value::from(payload::image(bytes)),
                Content::Tools {
                    count,
                    seed,
                    edition,
                } => {
                    let tools = callable(edition).chain(payload::tools(seed));
                    tools.take(count).collect()
                }
            };
            value.to_string().into()
        });
        entry.clone()
    }
}

fn callable(edition: u64) -> impl Iterator<Item = Value> {
    CALLABLE.into_iter().map(move |(name, argument, kind)| {
        json!({
            "name": name,
            "description": format!("A benchmark tool, edition {edition}."),
            "inputSchema": {"type": "object", "properties": {argument: {"type": kind}}},
        })
    })
}

fn notice(method: &str, params: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","method":"notifications/{method}","params":{{{params}}}}}"#)
}

fn progress(meta: &Meta, total: usize) -> Vec<String> {
    let Some(token) = meta.progress_token else {
        return Vec::new();
    };
    let step = |step| format!(r#""progressToken":{token},"progress":{step},"total":{total}"#);
    (1..=total).map(|n| notice("progress", &step(n))).collect()
}

fn listen(id: &RawValue, wanted: &Value) -> Answer {
    let meta = format!(r#""_meta":{{"io.modelcontextprotocol/subscriptionId":{id}}}"#);
    let tools = wanted["toolsListChanged"] == true;
    let granted = if tools {
        r#""toolsListChanged":true"#
    } else {
        ""
    };
    let params = format!(r#"{meta},"notifications":{{{granted}}}"#);
    Answer::Listening(
        notice("subscriptions/acknowledged", &params),
        tools.then(|| notice("tools/list_changed", &meta)),
    )
}

fn error(id: Option<&RawValue>, code: i32, message: &str) -> String {
    failure(id, &json!({"code": code, "message": message}))
}

fn failure(id: Option<&RawValue>, error: &Value) -> String {
    let id = id.map_or("null", RawValue::get);
    format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{error}}}"#)
}
