//! HTTP responses as they were sent: whole, or event by event.

use std::collections::VecDeque;

use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::{RequestBuilder, Response, header::HeaderMap, redirect::Policy};
use serde_json::Value;

use super::within;

/// An HTTP client that uses no proxy and follows no redirect.
pub fn http() -> reqwest::Client {
    let builder = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    builder.redirect(Policy::none()).build().unwrap()
}

/// The form of a mirrored header's value that holds any text.
pub fn encode_header(value: &str) -> String {
    format!("=?base64?{}?=", BASE64_STANDARD.encode(value))
}

/// A whole response.
#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Reply {
    pub async fn to(request: RequestBuilder) -> Self {
        within("an HTTP response", async {
            let response = request.send().await.unwrap();
            Self {
                status: response.status().as_u16(),
                headers: response.headers().clone(),
                body: response.text().await.unwrap(),
            }
        })
        .await
    }

    /// A header's value, or nothing.
    pub fn header(&self, name: &str) -> &str {
        let value = self.headers.get(name);
        value.map_or("", |value| value.to_str().unwrap())
    }

    /// The text of each message in the body, be it JSON or SSE.
    pub fn messages(&self) -> Vec<String> {
        if !is_stream(&self.headers) {
            return vec![self.body.clone()];
        }
        let events = self.body.split("\n\n").map(Event::parse);
        let data = events.map(|event| event.data);
        data.filter(|data| !data.is_empty()).collect()
    }

    /// The last message.
    #[track_caller]
    pub fn json(&self) -> Value {
        let last = self.messages().pop().unwrap_or_default();
        serde_json::from_str(&last).unwrap_or_else(|_| panic!("expected JSON: {self:?}"))
    }
}

pub(super) fn is_stream(headers: &HeaderMap) -> bool {
    let kind = headers.get("content-type");
    kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"))
}

/// One block of an SSE stream, which may be only a comment.
#[derive(Clone, Debug, Default)]
pub struct Event {
    pub name: String,
    pub id: Option<String>,
    pub data: String,
    pub raw: String,
}

impl Event {
    fn parse(block: &str) -> Self {
        let field = |name: &str| {
            let mut lines = block.lines();
            let value = lines.find_map(|line| line.strip_prefix(name))?;
            Some(value.trim_start().to_owned())
        };
        Self {
            name: field("event:").unwrap_or_default(),
            id: field("id:"),
            data: field("data:").unwrap_or_default(),
            raw: block.into(),
        }
    }
}

/// An SSE response that is read only when asked.
pub struct Events {
    response: Response,
    partial: Vec<u8>,
    ready: VecDeque<Event>,
}

impl Events {
    pub async fn open(request: RequestBuilder) -> Self {
        let response = within("a stream", request.send()).await.unwrap();
        assert!(is_stream(response.headers()), "not a stream: {response:?}");
        Self::new(response)
    }

    pub(super) fn new(response: Response) -> Self {
        Self {
            response,
            partial: Vec::new(),
            ready: VecDeque::new(),
        }
    }

    /// The next event, `None` at a clean end, or the error that broke the stream. Has no deadline.
    pub async fn read(&mut self) -> reqwest::Result<Option<Event>> {
        while self.ready.is_empty() {
            let Some(chunk) = self.response.chunk().await? else {
                return Ok(None);
            };
            let mut from = self.partial.len().saturating_sub(1);
            self.partial.extend_from_slice(&chunk);
            while let Some(at) = memchr::memmem::find(&self.partial[from..], b"\n\n") {
                let block = str::from_utf8(&self.partial[..from + at]).unwrap();
                self.ready.push_back(Event::parse(block));
                self.partial.drain(..from + at + 2);
                from = 0;
            }
        }
        Ok(self.ready.pop_front())
    }

    /// The next event, or `None` at a clean end.
    pub async fn next(&mut self) -> Option<Event> {
        within("an event", self.read()).await.unwrap()
    }

    /// The next message, with its event's id.
    pub async fn message(&mut self) -> (Value, Option<String>) {
        loop {
            let event = self.next().await.expect("a message before the end");
            if !event.data.is_empty() {
                return (serde_json::from_str(&event.data).unwrap(), event.id);
            }
        }
    }
}
