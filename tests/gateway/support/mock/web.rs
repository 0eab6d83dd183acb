//! The mock over streamable HTTP of both eras, and over HTTP+SSE.

use std::{collections::HashMap, convert::Infallible, sync::Arc};

use axum::{
    body::Body,
    response::{IntoResponse, Redirect, Response},
};
use futures_util::{StreamExt, stream};
use http::{Request, StatusCode};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{
    Kind,
    streams::{self, Source},
};
use crate::support::{
    encode_header,
    shared::server::{Era, Home, Link, Switches, VERSION_KEY},
};

pub(super) struct Web {
    pub home: Home,
    pub kind: Kind,
    pub sessions: Mutex<HashMap<String, Session>>,
    /// Serves the requests that have no session.
    common: Mutex<Option<Session>>,
    resumable: Mutex<HashMap<String, Source>>,
}

#[derive(Clone)]
pub(super) struct Session {
    pub link: Arc<Link>,
    outside: Source,
}

/// One HTTP request.
struct Exchange {
    headers: Value,
    body: String,
    switches: Switches,
}

impl Web {
    pub fn new(home: Home, kind: Kind) -> Arc<Self> {
        Arc::new(Self {
            home,
            kind,
            sessions: Mutex::default(),
            common: Mutex::default(),
            resumable: Mutex::default(),
        })
    }

    pub fn links(&self) -> Vec<Arc<Link>> {
        let sessions = self.sessions.lock();
        let common = self.common.lock();
        let all = sessions.values().chain(&*common);
        all.map(|session| Arc::clone(&session.link)).collect()
    }

    pub async fn serve(self: Arc<Self>, request: Request<Incoming>) -> hyper::Result<Response> {
        let (head, body) = request.into_parts();
        let headers = head.headers.iter();
        let headers =
            headers.map(|(name, value)| (name.as_str(), str::from_utf8(value.as_bytes()).unwrap()));
        let exchange = Exchange {
            headers: headers.collect(),
            body: String::from_utf8(body.collect().await?.to_bytes().into()).unwrap(),
            switches: self.home.switches(),
        };
        let method = head.method.as_str();
        let path = head.uri.path();
        let switches = &exchange.switches;
        let entry = json!({"event": method, "path": path, "headers": exchange.headers});
        self.home.record(&entry);
        if let Some(status) = switches.status {
            return Ok(plain(status, "refused"));
        }
        if let (Some(status), "GET") = (switches.get_status, method) {
            return Ok(plain(status, ""));
        }
        if let (Some(location), "/mcp") = (&switches.redirect, path) {
            return Ok(Redirect::temporary(location).into_response());
        }
        Ok(match (self.kind, method, head.uri.query()) {
            (Kind::Sse, "GET", _) => self.open_sse(switches),
            (Kind::Sse, "POST", Some(query)) => match self.find(query) {
                Some(Session { link, .. }) => {
                    link.receive(exchange.body, exchange.headers, link.outside.clone());
                    plain(202, "Accepted")
                }
                None => plain(404, "Unknown session"),
            },
            (Kind::Sse, ..) => plain(405, ""),
            (_, "POST", _) => self.post(exchange).await,
            _ if switches.era == Era::Modern || switches.sessionless => plain(405, ""),
            (_, "GET", _) if switches.no_stream => plain(405, ""),
            _ => match self.session_of(&exchange) {
                None => unknown_session(switches, &Value::Null),
                Some(session) if method == "GET" => self.get(&session, &exchange),
                Some(Session { link, .. }) => {
                    self.sessions.lock().remove(&link.name);
                    link.record(json!({"event": "close"}));
                    link.crashed.cancel();
                    plain(200, "")
                }
            },
        })
    }

    fn open_sse(self: &Arc<Self>, switches: &Switches) -> Response {
        let Session { link, outside } = self.open_session();
        let endpoint = switches.endpoint.as_deref().unwrap_or("/messages");
        let opening = format!("event: endpoint\ndata: {endpoint}?{}\n\n", link.name);
        // The response alone holds the session's messages, so they close with it.
        let web = Arc::clone(self);
        let watched = Arc::clone(&link);
        let unread = Arc::new(mpsc::channel(1).1.into());
        self.sessions.lock().get_mut(&link.name).unwrap().outside = unread;
        tokio::spawn(async move {
            watched.outside.closed().await;
            web.sessions.lock().remove(&watched.name);
            watched.record(json!({"event": "close"}));
            watched.crashed.cancel();
        });
        streams::respond(&link, outside, opening, None, switches)
    }

    fn get(&self, session: &Session, exchange: &Exchange) -> Response {
        let last = exchange.headers["last-event-id"].as_str();
        let name = last.and_then(|id| Some(id.split_once('/')?.0.to_owned()));
        let source = match &name {
            Some(name) => Arc::clone(&self.resumable.lock()[name]),
            None => Arc::clone(&session.outside),
        };
        let opening = ": open\n\n".into();
        streams::respond(&session.link, source, opening, name, &exchange.switches)
    }

    async fn post(&self, exchange: Exchange) -> Response {
        let message: Value = serde_json::from_str(&exchange.body).unwrap();
        let headers = &exchange.headers;
        let switches = &exchange.switches;
        let version = &message["params"]["_meta"][VERSION_KEY];
        let modern = version.is_string();
        if modern && switches.era == Era::Legacy {
            return refuse_probe(switches);
        }
        if modern && !mirrors(headers, &message) {
            let error = json!({"code": -32020, "message": "Header mismatch"});
            return reply(
                400,
                json!({"jsonrpc": "2.0", "id": message["id"], "error": error}),
            );
        }
        let has_session = !(modern || switches.sessionless || switches.era == Era::Modern);
        let session = match (has_session, message["method"] == "initialize") {
            (false, _) => Some(self.common()),
            (true, true) => Some(self.open_session()),
            (true, false) => self.session_of(&exchange),
        };
        let Some(Session { link, .. }) = session else {
            return unknown_session(switches, &message["id"]);
        };
        let mut response = self.answer(&link, &message, exchange).await;
        if has_session {
            let id = link.name.parse().unwrap();
            response.headers_mut().insert("mcp-session-id", id);
        }
        response
    }

    async fn answer(&self, link: &Arc<Link>, message: &Value, exchange: Exchange) -> Response {
        let (output, mut messages) = mpsc::channel(16);
        link.receive(exchange.body, exchange.headers, output);
        let switches = &exchange.switches;
        if message["method"].is_null() || message["id"].is_null() {
            return StatusCode::ACCEPTED.into_response();
        }
        if switches.stall_body && message["method"] == "tools/call" {
            let half = stream::iter([Ok::<_, Infallible>(r#"{"jsonrpc":"2.0","#)]);
            return reply_body(200, Body::from_stream(half.chain(stream::pending())));
        }
        let modern = message["params"]["_meta"][VERSION_KEY].is_string();
        let mut opening = String::new();
        let mut name = None;
        // A status, or a JSON body, has to wait for what the request comes to.
        let waits = modern || switches.json || switches.era == Era::Modern;
        while waits && opening.is_empty() {
            let Some(text) = messages.recv().await else {
                return plain(500, "no reply");
            };
            let first: Value = serde_json::from_str(&text).unwrap();
            match first["error"]["code"].as_i64() {
                _ if first["method"].is_string() && modern => {
                    opening = streams::template(switches).replacen("{}", &text, 1);
                }
                _ if first["method"].is_string() => drop(link.outside.send(text).await),
                Some(-32601) if switches.unknown_is_500 => return plain(500, "Missing handler"),
                Some(-32601) if modern => return reply(404, text),
                Some(-32022..=-32020) => return reply(400, text),
                Some(_) => return reply(switches.error_status.unwrap_or(200), text),
                None => return reply(200, text),
            }
        }
        let source = Arc::new(messages.into());
        if switches.resumable && !modern {
            let mut resumable = self.resumable.lock();
            let name = name.insert(resumable.len().to_string());
            resumable.insert(name.clone(), Arc::clone(&source));
            opening = format!("id: {name}/0\nretry: 50\ndata:\n\n");
        }
        streams::respond(link, source, opening, name, switches)
    }

    fn open(&self, name: String) -> Session {
        let (link, outside) = Link::open(&self.home, name);
        let outside = Arc::new(outside.into());
        Session { link, outside }
    }

    fn open_session(&self) -> Session {
        let name = format!("session-{:x}", fastrand::u64(..));
        let session = self.open(name.clone());
        self.sessions.lock().insert(name, session.clone());
        session
    }

    fn common(&self) -> Session {
        let mut common = self.common.lock();
        common.take_if(|session| session.link.crashed.is_cancelled());
        let session = common.get_or_insert_with(|| self.open("common".into()));
        session.clone()
    }

    fn session_of(&self, exchange: &Exchange) -> Option<Session> {
        self.find(exchange.headers["mcp-session-id"].as_str()?)
    }

    fn find(&self, name: &str) -> Option<Session> {
        let mut sessions = self.sessions.lock();
        if sessions.get(name)?.link.crashed.is_cancelled() {
            sessions.remove(name);
        }
        sessions.get(name).cloned()
    }
}

/// Whether a modern request's headers say what its body does.
fn mirrors(headers: &Value, message: &Value) -> bool {
    let params = &message["params"];
    let name = match message["method"].as_str() {
        Some("tools/call" | "prompts/get") => &params["name"],
        Some("resources/read") => &params["uri"],
        Some("tasks/get" | "tasks/update" | "tasks/cancel") => &params["taskId"],
        _ => &headers["mcp-name"],
    };
    let encoded = name.as_str().map(encode_header);
    headers["mcp-protocol-version"] == params["_meta"][VERSION_KEY]
        && headers["mcp-method"] == message["method"]
        && (headers["mcp-name"] == *name || headers["mcp-name"] == json!(encoded))
}

fn refuse_probe(switches: &Switches) -> Response {
    let invents = switches.probe == "invalid";
    let (id, code) = match invents {
        true => (json!("server-error"), -32600),
        false => (Value::Null, -32000),
    };
    let error = json!({"code": code, "message": "Bad Request: Missing session ID"});
    let mut response = reply(400, json!({"jsonrpc": "2.0", "id": id, "error": error}));
    if invents {
        let stray = "stray".parse().unwrap();
        response.headers_mut().insert("mcp-session-id", stray);
    }
    response
}

fn unknown_session(switches: &Switches, id: &Value) -> Response {
    match &switches.unknown_session {
        Some((status, body)) if body.starts_with('{') => {
            reply(*status, body.replace(r#""ID""#, &id.to_string()))
        }
        Some((status, body)) => plain(*status, body),
        None => plain(404, "Session not found"),
    }
}

fn plain(status: u16, text: &str) -> Response {
    (StatusCode::from_u16(status).unwrap(), text.to_owned()).into_response()
}

fn reply(status: u16, json: impl ToString) -> Response {
    reply_body(status, json.to_string().into())
}

fn reply_body(status: u16, body: Body) -> Response {
    let status = StatusCode::from_u16(status).unwrap();
    (status, [("content-type", "application/json")], body).into_response()
}
