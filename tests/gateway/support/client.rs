//! A client of any transport that hides nothing: it sends any bytes and keeps all that it receives.

mod dial;
mod transport;

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use reqwest::{Method, RequestBuilder, header::HeaderMap};
use serde_json::{Map, Value, json};
use tokio::{process::Child, task::AbortHandle};

use self::transport::Transport;
pub use self::{
    dial::{Dial, Wire},
    transport::Received,
};
use super::{
    CAPABILITIES_KEY, Events, MODERN, Reply, VERSION_KEY, column, data_of, merged, text_of, within,
};

/// Dropping it closes its connections and sends no DELETE.
pub struct Client {
    /// The result of `initialize` or `server/discover`.
    pub hello: Value,
    /// The gateway that a stdio client started.
    pub process: Option<Child>,
    transport: Arc<Transport>,
    last_id: AtomicU64,
}

/// A request in flight.
pub struct Sent {
    pub id: Value,
    /// Aborting it closes the request's HTTP connection.
    pub connection: AbortHandle,
}

impl Client {
    pub fn wire(&self) -> Wire {
        self.transport.wire
    }

    pub fn session(&self) -> Option<&str> {
        self.transport.session.get().map(String::as_str)
    }

    /// A request with a fresh id and, for a modern client, the `_meta` that it needs.
    pub fn message(&self, method: &str, mut params: Value) -> Value {
        let transport = &self.transport;
        if transport.wire.is_modern() {
            let required = json!({
                VERSION_KEY: MODERN,
                CAPABILITIES_KEY: transport.capabilities,
                "io.modelcontextprotocol/clientInfo": {"name": transport.name, "version": "1"},
            });
            let given = params.get("_meta").cloned().unwrap_or(json!({}));
            params["_meta"] = merged(required, given);
        }
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
    }

    /// Sends a request without waiting for its outcome.
    pub fn begin(&self, method: &str, params: Value) -> Sent {
        let message = self.message(method, params);
        self.send_raw(&message, message.to_string())
    }

    /// Calls a tool without waiting. The progress token is `"token"`.
    pub fn begin_call(&self, tool: &str, arguments: Value) -> Sent {
        let meta = json!({"progressToken": "token"});
        let params = json!({"name": tool, "arguments": arguments, "_meta": meta});
        self.begin("tools/call", params)
    }

    /// Sends any bytes, with the headers and the id of `like`.
    pub fn send_raw(&self, like: &Value, bytes: impl Into<Vec<u8>>) -> Sent {
        Sent {
            id: like["id"].clone(),
            connection: self.transport.send(like, bytes.into()),
        }
    }

    /// Sends a notification, and waits until the transport has taken it.
    pub async fn notify(&self, method: &str, params: Value) {
        let message = json!({"jsonrpc": "2.0", "method": method, "params": params});
        self.transport.deliver(&message).await;
    }

    /// Cancels in the way of this transport.
    pub async fn cancel(&self, sent: &Sent) {
        if self.wire() == Wire::Modern {
            return sent.connection.abort();
        }
        let params = json!({"requestId": sent.id});
        self.notify("notifications/cancelled", params).await;
    }

    /// Waits for the first message that is `wanted`, and removes it from those received.
    pub async fn take(&self, what: &str, wanted: impl Fn(&Value) -> bool) -> Received {
        within(what, self.transport.take(wanted)).await
    }

    /// The messages received and not yet taken.
    pub fn unread(&self) -> Vec<Value> {
        let inbox = self.transport.inbox.borrow();
        inbox.iter().map(|one| one.value.clone()).collect()
    }

    /// The parameters of the unread messages with this method.
    pub fn unread_of(&self, method: &str) -> Vec<Value> {
        let unread = self.unread().into_iter();
        let wanted = unread.filter(|message| message["method"] == method);
        wanted.map(|mut message| message["params"].take()).collect()
    }

    /// The next notice or question with this method.
    pub async fn next(&self, method: &str) -> Value {
        let wanted = |message: &Value| message["method"] == method;
        self.take(method, wanted).await.value
    }

    /// Answers a legacy question with `{"result": ...}` or `{"error": ...}`.
    pub async fn answer(&self, question: &Value, answer: Value) {
        let envelope = json!({"jsonrpc": "2.0", "id": question["id"]});
        self.transport.deliver(&merged(envelope, answer)).await;
    }

    pub async fn raw_outcome(&self, sent: &Sent) -> Received {
        let wanted = |message: &Value| message["id"] == sent.id && message["method"].is_null();
        self.take("an outcome", wanted).await
    }

    /// The whole reply. An HTTP refusal without a JSON-RPC id arrives as `{"status", "body"}`.
    pub async fn outcome(&self, sent: &Sent) -> Value {
        self.raw_outcome(sent).await.value
    }

    /// The whole reply to a request. An answering client first settles any `input_required`.
    pub async fn request(&self, method: &str, params: Value) -> Value {
        let mut reply = self.outcome(&self.begin(method, params.clone())).await;
        while self.transport.answers && reply["result"]["resultType"] == "input_required" {
            let retry = self.retry_of(&params, &reply);
            reply = self.outcome(&self.begin(method, retry)).await;
        }
        reply
    }

    /// `params` with the state of an `input_required` reply and this client's answers.
    pub fn retry_of(&self, params: &Value, reply: &Value) -> Value {
        let asking = &reply["result"];
        assert_eq!(asking["resultType"], "input_required", "{reply}");
        let questions = asking["inputRequests"].as_object().into_iter().flatten();
        let name = &self.transport.name;
        let answers = questions.map(|(key, question)| (key.clone(), answer_as(name, question)));
        let mut retry = params.clone();
        retry["inputResponses"] = Map::from_iter(answers).into();
        if let Some(state) = asking.get("requestState") {
            retry["requestState"] = state.clone();
        }
        retry
    }

    /// The result of a request that must succeed.
    pub async fn result(&self, method: &str, params: Value) -> Value {
        let mut reply = self.request(method, params).await;
        assert!(reply["result"].is_object(), "{method} failed: {reply}");
        reply["result"].take()
    }

    /// The whole reply to a tool call.
    pub async fn call(&self, tool: &str, arguments: Value) -> Value {
        let params = json!({"name": tool, "arguments": arguments});
        self.request("tools/call", params).await
    }

    /// The text that a tool returns.
    pub async fn text(&self, tool: &str, arguments: Value) -> String {
        text_of(&self.call(tool, arguments).await).into()
    }

    /// The JSON that a tool returns as text.
    pub async fn data(&self, tool: &str, arguments: Value) -> Value {
        data_of(&self.call(tool, arguments).await)
    }

    /// What the mock called `server` knows of this client's link.
    pub async fn inspect(&self, server: &str) -> Value {
        self.data(&format!("{server}__inspect"), json!({})).await
    }

    /// The name of this client's link to the mock called `a`.
    pub async fn link(&self) -> String {
        self.inspect("a").await["link"].as_str().unwrap().into()
    }

    /// Counts one more call on this client's link to the mock called `a`.
    pub async fn count(&self) -> Value {
        self.data("a__count", json!({})).await
    }

    /// The reply when the mock called `a` returns this result, which gets a `resultType` if `typed`.
    pub async fn reflect(&self, typed: bool, mut result: Value) -> Value {
        if typed {
            result["resultType"] = json!("complete");
        }
        self.call("a__reply", json!({"result": result.to_string()}))
            .await
    }

    pub async fn tool_names(&self) -> Vec<String> {
        column(&self.result("tools/list", json!({})).await["tools"], "name")
    }

    /// Starts to receive every list change, and updates of these resources, in this era's way.
    /// Aborting the handle closes the HTTP stream.
    pub async fn watch(&self, uris: &[&str]) -> Option<AbortHandle> {
        if self.wire().is_modern() {
            let filter = json!({
                "toolsListChanged": true,
                "promptsListChanged": true,
                "resourcesListChanged": true,
                "resourceSubscriptions": uris,
            });
            let sent = self.begin("subscriptions/listen", json!({"notifications": filter}));
            self.next("notifications/subscriptions/acknowledged").await;
            return Some(sent.connection);
        }
        for uri in uris {
            self.result("resources/subscribe", json!({"uri": uri}))
                .await;
        }
        match self.wire() {
            Wire::Http(_) => Some(self.transport.follow(Events::open(self.get()).await)),
            _ => None,
        }
    }

    /// The headers that this client would send with `message`.
    pub fn headers(&self, message: &Value) -> HeaderMap {
        self.transport.headers(message)
    }

    /// A request to this client's endpoint, with no headers yet.
    pub fn bare(&self, method: Method) -> RequestBuilder {
        self.transport.bare(method)
    }

    /// The POST that this client would send, for a test to change or read for itself.
    pub fn post(&self, message: &Value) -> RequestBuilder {
        let request = self.bare(Method::POST).headers(self.headers(message));
        request.body(message.to_string())
    }

    /// The GET that opens a legacy session's stream.
    pub fn get(&self) -> RequestBuilder {
        self.bare(Method::GET).headers(self.headers(&Value::Null))
    }

    /// Ends a legacy session with DELETE.
    pub async fn delete(&self) -> Reply {
        let headers = self.headers(&Value::Null);
        Reply::to(self.bare(Method::DELETE).headers(headers)).await
    }

    /// Closes a stdio client's side of the pipe.
    pub async fn close_input(&self) {
        self.transport.input.lock().await.take();
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.transport.closed.cancel();
    }
}

/// The answer that the client called `name` gives to a question. Each kind holds the name.
pub fn answer_as(name: &str, question: &Value) -> Value {
    match question["method"].as_str().unwrap() {
        "roots/list" => json!({"roots": [{"uri": format!("file:///{name}")}]}),
        "sampling/createMessage" => {
            json!({"role": "assistant", "model": "none", "content": {"type": "text", "text": name}})
        }
        "elicitation/create" if question["params"]["mode"] == "url" => json!({"action": "accept"}),
        "elicitation/create" => json!({"action": "accept", "content": {"name": name}}),
        _ => json!({}),
    }
}
