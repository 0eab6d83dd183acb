//! One process or session: its state, and the requests that run on it.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::{CAPABILITIES_KEY, Home, SUBSCRIPTION_KEY, Switches, VERSION_KEY};

/// Where messages go.
pub type Output = mpsc::Sender<String>;

/// Sent in place of a message, tells the transport to break the stream.
pub const BREAK: &str = "";

/// Longer messages are journalled without their parameters.
const JOURNALLED_BYTES: usize = 16 << 10;

pub struct Link {
    pub name: String,
    /// For messages that belong to no request.
    pub outside: Output,
    pub crashed: CancellationToken,
    pub(super) home: Home,
    pub(super) state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    pub handshake: Value,
    pub probed: bool,
    pub count: u64,
    pub level: Value,
    pub roots: Value,
    /// Pairs of a list and a name.
    pub added: Vec<(String, String)>,
    pub subscribed: BTreeSet<String>,
    pub listeners: Vec<Arc<Request>>,
    pub tasks: Vec<Value>,
    pub running: HashMap<String, CancellationToken>,
    questions: Vec<Option<oneshot::Sender<Value>>>,
}

pub(super) struct Request {
    pub raw: String,
    pub id: Value,
    pub method: String,
    pub params: Value,
    pub headers: Value,
    pub switches: Switches,
    pub output: Output,
    pub over: CancellationToken,
}

/// A reply other than an ordinary result.
pub(super) enum Reply {
    Error(Value),
    /// The text of a result.
    Verbatim(String),
}

pub(super) type Outcome = Result<Value, Reply>;

pub(super) fn error(code: i64, message: &str) -> Outcome {
    Err(Reply::Error(json!({"code": code, "message": message})))
}

pub(super) fn notice(method: &str, params: Value) -> String {
    json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string()
}

impl Request {
    pub fn is_modern(&self) -> bool {
        self.params["_meta"][VERSION_KEY].is_string()
    }

    pub async fn send(&self, message: String) {
        self.output.send(message).await.ok();
    }

    pub async fn send_subscribed(&self, method: &str, mut params: Value) {
        params["_meta"][SUBSCRIPTION_KEY] = self.id.clone();
        self.send(notice(method, params)).await;
    }
}

impl Link {
    pub fn open(home: &Home, name: String) -> (Arc<Self>, mpsc::Receiver<String>) {
        let (outside, output) = mpsc::channel(256);
        let link = Self {
            name,
            outside,
            crashed: CancellationToken::new(),
            home: home.clone(),
            state: Mutex::default(),
        };
        link.record(json!({"event": "open"}));
        (Arc::new(link), output)
    }

    pub fn record(&self, mut entry: Value) {
        entry["link"] = json!(self.name);
        self.home.record(&entry);
    }

    /// Takes one message. Whatever belongs to a request goes to `output`, with its reply last.
    pub fn receive(self: &Arc<Self>, raw: String, headers: Value, output: Output) {
        let mut message: Value = serde_json::from_str(&raw).unwrap();
        let mut entry = match raw.len() {
            ..JOURNALLED_BYTES => message.clone(),
            _ => json!({"method": message["method"]}),
        };
        entry["headers"] = headers.clone();
        self.record(entry);
        let Some(method) = message["method"].as_str().map(str::to_owned) else {
            return self.take_answer(message);
        };
        let request = Arc::new(Request {
            raw,
            method,
            id: message["id"].take(),
            params: message["params"].take(),
            headers,
            switches: self.home.switches(),
            output,
            over: self.crashed.child_token(),
        });
        if request.id.is_null() {
            tokio::spawn(Arc::clone(self).take_notice(request));
        } else {
            let running = &mut self.state.lock().running;
            running.insert(request.id.to_string(), request.over.clone());
            tokio::spawn(Arc::clone(self).run(request));
        }
    }

    async fn run(self: Arc<Self>, request: Arc<Request>) {
        let outcome = tokio::select! {
            biased;
            () = request.over.cancelled() => None,
            () = request.output.closed(), if request.is_modern() => None,
            outcome = self.dispatch(&request) => Some(outcome),
        };
        let id = &request.id;
        {
            let mut state = self.state.lock();
            state.running.remove(&id.to_string());
            state.listeners.retain(|kept| !Arc::ptr_eq(kept, &request));
        }
        let member = match outcome {
            None => return self.record(json!({"event": "cancel", "params": request.params})),
            Some(Ok(mut result)) => {
                if request.is_modern() && result.get("resultType").is_none() {
                    result["resultType"] = json!("complete");
                }
                format!(r#""result":{result}"#)
            }
            Some(Err(Reply::Verbatim(result))) => format!(r#""result":{result}"#),
            Some(Err(Reply::Error(error))) => format!(r#""error":{error}"#),
        };
        let reply = format!(r#"{{"jsonrpc":"2.0","id":{id},{member}}}"#);
        request.send(reply).await;
    }

    fn take_answer(&self, mut message: Value) {
        let mut state = self.state.lock();
        if let Some(roots) = message["result"].get("roots") {
            state.roots = roots.clone();
        }
        let index = message["id"].as_u64().unwrap_or(u64::MAX) as usize;
        if let Some(waiting) = state.questions.get_mut(index).and_then(Option::take) {
            let answer = match message.get("error") {
                Some(error) => json!({"error": error}),
                None => message["result"].take(),
            };
            waiting.send(answer).ok();
        }
    }

    async fn take_notice(self: Arc<Self>, notice: Arc<Request>) {
        let has_roots = self.capabilities(&notice).get("roots").is_some();
        let wants_roots = match notice.method.as_str() {
            "notifications/cancelled" => {
                let id = notice.params["requestId"].to_string();
                if let Some(over) = self.state.lock().running.get(&id) {
                    over.cancel();
                }
                false
            }
            "notifications/initialized" if notice.switches.eager => {
                for _ in 0..5 {
                    self.announce("tools").await;
                }
                true
            }
            method => method == "notifications/roots/list_changed",
        };
        if wants_roots && has_roots {
            self.ask(&self.outside, json!({"method": "roots/list"}))
                .await;
        }
    }

    pub(super) fn capabilities(&self, request: &Request) -> Value {
        match request.params["_meta"].get(CAPABILITIES_KEY) {
            Some(declared) => declared.clone(),
            None => self.state.lock().handshake["capabilities"].clone(),
        }
    }

    /// Puts a legacy question. Ids count from 0 on every link.
    pub(super) async fn ask(&self, output: &Output, mut question: Value) -> Value {
        let (sender, answer) = oneshot::channel();
        question["jsonrpc"] = json!("2.0");
        question["id"] = {
            let questions = &mut self.state.lock().questions;
            questions.push(Some(sender));
            json!(questions.len() - 1)
        };
        output.send(question.to_string()).await.ok();
        answer.await.unwrap_or_default()
    }

    /// Says that `tools`, `prompts` or `resources` changed.
    pub async fn announce(&self, list: &str) {
        let method = format!("notifications/{list}/list_changed");
        let wanted = |filter: &Value| filter[format!("{list}ListChanged")] == true;
        self.publish(&method, json!({}), true, wanted).await;
    }

    pub(super) async fn publish(
        &self,
        method: &str,
        params: Value,
        legacy_wanted: bool,
        wanted: impl Fn(&Value) -> bool,
    ) {
        let (legacy, listeners) = {
            let state = self.state.lock();
            (!state.handshake.is_null(), state.listeners.clone())
        };
        if legacy && legacy_wanted {
            self.outside.send(notice(method, params.clone())).await.ok();
        }
        for listener in listeners {
            if wanted(&listener.params["notifications"]) {
                listener.send_subscribed(method, params.clone()).await;
            }
        }
    }
}
