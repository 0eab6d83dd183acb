//! Moves a client's bytes, and gathers what arrives on any stream in one inbox.

use std::sync::{Arc, OnceLock};

use reqwest::{Method, RequestBuilder, header::HeaderMap};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::{ChildStdin, ChildStdout},
    sync::{Mutex, watch},
    task::AbortHandle,
};
use tokio_util::sync::CancellationToken;

use super::{Wire, answer_as};
use crate::support::{Events, encode_header, reply::is_stream, within};

#[derive(Clone, Debug)]
pub struct Received {
    pub raw: String,
    pub value: Value,
}

pub(super) struct Transport {
    pub wire: Wire,
    pub name: String,
    pub capabilities: Value,
    pub answers: bool,
    pub http: reqwest::Client,
    pub url: String,
    pub extra_headers: HeaderMap,
    pub session: OnceLock<String>,
    pub input: Mutex<Option<ChildStdin>>,
    pub inbox: watch::Sender<Vec<Received>>,
    pub closed: CancellationToken,
}

impl Transport {
    pub fn bare(&self, method: Method) -> RequestBuilder {
        self.http.request(method, &self.url)
    }

    pub fn headers(&self, message: &Value) -> HeaderMap {
        let mut headers = HeaderMap::new();
        let mut set = |name: &'static str, value: &str| {
            headers.insert(name, value.parse().unwrap());
        };
        set("accept", "application/json, text/event-stream");
        set("content-type", "application/json");
        if let Some(session) = self.session.get() {
            set("mcp-session-id", session);
        }
        if self.wire.revision() >= "2025-06-18" && message["method"] != "initialize" {
            set("mcp-protocol-version", self.wire.revision());
        }
        if let (Wire::Modern, Some(method)) = (self.wire, message["method"].as_str()) {
            set("mcp-method", method);
            let named = ["name", "uri", "taskId"].map(|key| message["params"][key].as_str());
            match named.into_iter().flatten().next() {
                Some(name) if name.bytes().all(|byte| byte.is_ascii_graphic()) => {
                    set("mcp-name", name);
                }
                Some(name) => set("mcp-name", &encode_header(name)),
                None => {}
            }
        }
        headers.extend(self.extra_headers.clone());
        headers
    }

    pub fn send(self: &Arc<Self>, like: &Value, bytes: Vec<u8>) -> AbortHandle {
        let headers = self.headers(like);
        let id = like["id"].clone();
        self.spawn(Arc::clone(self).exchange(headers, id, bytes))
    }

    /// Sends a message that has no reply.
    pub async fn deliver(self: &Arc<Self>, message: &Value) {
        let bytes = message.to_string().into_bytes();
        let exchange = Arc::clone(self).exchange(self.headers(message), Value::Null, bytes);
        within("a message to be accepted", exchange).await;
    }

    async fn exchange(self: Arc<Self>, headers: HeaderMap, id: Value, mut bytes: Vec<u8>) {
        if let Some(input) = &mut *self.input.lock().await {
            bytes.push(b'\n');
            return input.write_all(&bytes).await.unwrap();
        }
        let request = self.bare(Method::POST).headers(headers).body(bytes);
        let response = match request.send().await {
            Ok(response) => response,
            Err(error) => {
                return self.keep(json!({"id": id, "broken": format!("{error:?}")}).to_string());
            }
        };
        if let Some(session) = response.headers().get("mcp-session-id") {
            self.session.set(session.to_str().unwrap().into()).ok();
        }
        if is_stream(response.headers()) {
            return self.read(Events::new(response)).await;
        }
        let status = response.status().as_u16();
        let body = response.text().await.unwrap_or_default();
        let has_id = || serde_json::from_str(&body).is_ok_and(|reply: Value| reply["id"] == id);
        match status {
            202 => {}
            _ if status == 200 || has_id() => self.keep(body),
            _ => self.keep(json!({"id": id, "status": status, "body": body}).to_string()),
        }
    }

    pub fn follow(self: &Arc<Self>, events: Events) -> AbortHandle {
        self.spawn(Arc::clone(self).read(events))
    }

    async fn read(self: Arc<Self>, mut events: Events) {
        while let Ok(Some(event)) = events.read().await {
            if !event.data.is_empty() {
                self.keep(event.data);
            }
        }
    }

    pub fn follow_lines(self: &Arc<Self>, output: ChildStdout) {
        let transport = Arc::clone(self);
        let mut lines = BufReader::new(output).lines();
        self.spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                transport.keep(line);
            }
        });
    }

    fn keep(self: &Arc<Self>, raw: String) {
        let value: Value = serde_json::from_str(&raw).unwrap_or_else(|_| json!({"invalid": raw}));
        let is_question = value["method"].is_string() && !value["id"].is_null();
        if is_question && (self.answers || value["method"] == "ping") {
            let result = answer_as(&self.name, &value);
            let answer = json!({"jsonrpc": "2.0", "id": value["id"], "result": result});
            self.send(&Value::Null, answer.to_string().into_bytes());
        }
        self.inbox
            .send_modify(|inbox| inbox.push(Received { raw, value }));
    }

    pub async fn take(&self, wanted: impl Fn(&Value) -> bool) -> Received {
        let mut changes = self.inbox.subscribe();
        loop {
            let mut found = None;
            self.inbox.send_if_modified(|inbox| {
                let at = inbox.iter().position(|one| wanted(&one.value));
                found = at.map(|at| inbox.remove(at));
                false
            });
            match found {
                Some(found) => return found,
                None => changes.changed().await.unwrap(),
            }
        }
    }

    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) -> AbortHandle {
        tokio::spawn(self.closed.clone().run_until_cancelled_owned(work)).abort_handle()
    }
}
