//! Setting a client up, and its handshake.

use std::{
    process::Stdio,
    sync::{Arc, OnceLock},
};

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::{Value, json};
use tokio::process::Command;

use super::{Client, Transport};
use crate::support::{Events, MODERN, http};

/// A client's transport and era.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wire {
    /// Legacy streamable HTTP at this revision.
    Http(&'static str),
    /// Modern streamable HTTP.
    Modern,
    /// HTTP+SSE, at 2024-11-05.
    Sse,
    Stdio,
    ModernStdio,
}

impl Wire {
    pub const LEGACY: Self = Self::Http("2025-11-25");
    /// Streamable HTTP in each era.
    pub const ERAS: [Self; 2] = [Self::LEGACY, Self::Modern];
    pub const ALL: [Self; 7] = [
        Self::Http("2025-03-26"),
        Self::Http("2025-06-18"),
        Self::LEGACY,
        Self::Modern,
        Self::Sse,
        Self::Stdio,
        Self::ModernStdio,
    ];

    pub fn is_modern(self) -> bool {
        self.revision() == MODERN
    }

    pub fn revision(self) -> &'static str {
        match self {
            Self::Http(revision) => revision,
            Self::Modern | Self::ModernStdio => MODERN,
            Self::Sse => "2024-11-05",
            Self::Stdio => "2025-11-25",
        }
    }
}

/// A client that is yet to connect.
pub struct Dial {
    origin: String,
    path: String,
    command: Option<Command>,
    transport: Transport,
}

impl Dial {
    /// A client of the gateway at this URL, which has no path.
    pub fn new(origin: &str, wire: Wire) -> Self {
        Self {
            origin: origin.into(),
            path: if wire == Wire::Sse { "/sse" } else { "/mcp" }.into(),
            command: None,
            transport: Transport {
                wire,
                name: "tester".into(),
                capabilities: json!({}),
                answers: false,
                http: http(),
                url: String::new(),
                extra_headers: HeaderMap::new(),
                session: OnceLock::new(),
                input: Default::default(),
                inbox: Default::default(),
                closed: Default::default(),
            },
        }
    }

    /// Uses the endpoint under `/servers/NAME` or `/profiles/NAME`.
    pub fn under(mut self, prefix: &str) -> Self {
        self.path.insert_str(0, prefix);
        self
    }

    /// Uses exactly this path and query.
    pub fn path(mut self, path: &str) -> Self {
        self.path = path.into();
        self
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        let name: HeaderName = name.parse().unwrap();
        let headers = &mut self.transport.extra_headers;
        headers.insert(name, HeaderValue::from_bytes(value.as_bytes()).unwrap());
        self
    }

    pub fn bearer(self, token: &str) -> Self {
        self.header("authorization", &format!("Bearer {token}"))
    }

    pub fn name(mut self, name: &str) -> Self {
        self.transport.name = name.into();
        self
    }

    pub fn capabilities(mut self, capabilities: Value) -> Self {
        self.transport.capabilities = capabilities;
        self
    }

    /// Declares sampling, elicitation and roots, and leaves their questions to the test.
    pub fn askable(self) -> Self {
        let elicitation = json!({"form": {}, "url": {}});
        let roots = json!({"listChanged": true});
        self.capabilities(json!({"sampling": {}, "elicitation": elicitation, "roots": roots}))
    }

    /// Declares them, and answers each question with `answer_as`.
    pub fn answering(mut self) -> Self {
        self.transport.answers = true;
        self.askable()
    }

    /// Uses this HTTP client, such as one that trusts a test's certificate.
    pub fn http(mut self, client: reqwest::Client) -> Self {
        self.transport.http = client;
        self
    }

    /// The command that a stdio client starts.
    pub fn command(mut self, command: Command) -> Self {
        self.command = Some(command);
        self
    }

    /// Opens the transport and sends nothing.
    pub async fn open(self) -> Client {
        let mut transport = self.transport;
        transport.url = format!("{}{}", self.origin, self.path);
        let mut events = None;
        let mut process = None;
        match transport.wire {
            Wire::Sse => {
                let request = transport.bare(reqwest::Method::GET);
                let request = request.headers(transport.headers(&Value::Null));
                let stream = events.insert(Events::open(request).await);
                let endpoint = stream.next().await.unwrap();
                assert_eq!(endpoint.name, "endpoint");
                let base: url::Url = transport.url.parse().unwrap();
                transport.url = base.join(&endpoint.data).unwrap().into();
            }
            Wire::Stdio | Wire::ModernStdio => {
                let mut command = self.command.expect("a command for the stdio client");
                command.stdin(Stdio::piped()).stdout(Stdio::piped());
                let child = process.insert(command.kill_on_drop(true).spawn().unwrap());
                *transport.input.get_mut() = child.stdin.take();
            }
            Wire::Http(_) | Wire::Modern => {}
        }
        let transport = Arc::new(transport);
        if let Some(events) = events {
            transport.follow(events);
        }
        if let Some(child) = &mut process {
            transport.follow_lines(child.stdout.take().unwrap());
        }
        Client {
            hello: Value::Null,
            process,
            transport,
            last_id: Default::default(),
        }
    }

    /// Opens the transport and makes the handshake, or sends `server/discover`.
    pub async fn connect(self) -> Client {
        let mut client = self.open().await;
        if client.wire().is_modern() {
            client.hello = client.result("server/discover", json!({})).await;
        } else {
            client.hello = client.result("initialize", client.greeting()).await;
            client.notify("notifications/initialized", json!({})).await;
        }
        client
    }
}

impl Client {
    /// The parameters of this client's `initialize`.
    pub fn greeting(&self) -> Value {
        json!({
            "protocolVersion": self.wire().revision(),
            "capabilities": self.transport.capabilities,
            "clientInfo": {"name": self.transport.name, "version": "1"},
        })
    }
}
