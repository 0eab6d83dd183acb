//! An MCP client that does as little as checking an answer allows.

mod connection;
mod pipe;

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Response, header};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use memchr::memmem;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

pub use self::{
    connection::{Connection, Events},
    pipe::Pipe,
};
use crate::{
    Result,
    setup::{Front, LEGACY_REVISION, MODERN_REVISION, SSE_REVISION},
};

const SESSION: &str = "mcp-session-id";
const REVISION: &str = "mcp-protocol-version";
const IDENTITY: &str = r#"{"name":"bench-client","version":"1.0.0"}"#;

/// Where a gateway is reached.
#[derive(Clone)]
pub enum Endpoint {
    Http {
        port: u16,
        path: String,
        token: Option<String>,
    },
    Stdio(Arc<Pipe>),
}

pub struct Reply {
    pub message: Bytes,
    /// The progress notices that came before it.
    pub progress: usize,
}

enum Transport {
    /// With `events` it is HTTP+SSE, and answers arrive there.
    Http {
        connection: Connection,
        path: String,
        events: Option<Events>,
    },
    Stdio(Arc<Pipe>),
}

pub struct Client {
    front: Front,
    transport: Transport,
    headers: HeaderMap,
    /// The `_meta` fields of every request.
    meta: Option<String>,
    last_id: u64,
    /// Parses whole answers, which is too slow for a measured round.
    pub validates: bool,
}

impl Client {
    /// Connects the client numbered `index`, and shakes hands if its era does.
    pub async fn connect(endpoint: &Endpoint, front: Front, index: usize) -> Result<Self> {
        let mut headers = HeaderMap::new();
        let transport = match endpoint.clone() {
            Endpoint::Stdio(pipe) => Transport::Stdio(pipe),
            Endpoint::Http {
                port,
                mut path,
                token,
            } => {
                headers.insert(
                    header::ACCEPT,
                    "application/json, text/event-stream".parse()?,
                );
                headers.insert(header::CONTENT_TYPE, "application/json".parse()?);
                if let Some(token) = token {
                    headers.insert(header::AUTHORIZATION, format!("Bearer {token}").parse()?);
                }
                let mut events = None;
                if front == Front::Sse {
                    let stream = Connection::open(port)
                        .await?
                        .events(&path, &headers)
                        .await?;
                    let address = events.insert(stream).next().await?;
                    path = String::from_utf8(address.ok_or("no endpoint event")?.into())?;
                }
                let connection = Connection::open(port).await?;
                Transport::Http {
                    connection,
                    path,
                    events,
                }
            }
        };
        let mut client = Self {
            front,
            transport,
            headers,
            meta: None,
            // Clients that share a pipe must not share ids.
            last_id: if front == Front::Stdio {
                (index as u64) << 32
            } else {
                0
            },
            validates: true,
        };
        match front {
            Front::Modern => client.declare_modern(),
            Front::Stdio if index > 0 => {}
            _ => client.initialize().await?,
        }
        Ok(client)
    }

    fn declare_modern(&mut self) {
        self.headers
            .insert(REVISION, HeaderValue::from_static(MODERN_REVISION));
        let fields = [
            format!(r#""io.modelcontextprotocol/protocolVersion":"{MODERN_REVISION}""#),
            format!(r#""io.modelcontextprotocol/clientInfo":{IDENTITY}"#),
            r#""io.modelcontextprotocol/clientCapabilities":{}"#.to_owned(),
        ];
        self.meta = Some(fields.join(","));
    }

    pub async fn initialize(&mut self) -> Result<()> {
        let revision = if self.front == Front::Sse {
            SSE_REVISION
        } else {
            LEGACY_REVISION
        };
        let params = format!(
            r#""protocolVersion":"{revision}","capabilities":{{}},"clientInfo":{IDENTITY}"#
        );
        let reply = self.request("initialize", &[&params]).await?;
        let answer: Value = serde_json::from_slice(&reply.message)?;
        let Some(agreed) = answer["result"]["protocolVersion"].as_str() else {
            return Err(format!("initialize got {answer}").into());
        };
        self.headers.insert(REVISION, agreed.parse()?);

        let initialized = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#.to_owned();
        match &self.transport {
            Transport::Stdio(pipe) => pipe.send(initialized),
            Transport::Http { .. } => self.deliver(Method::POST, initialized).await,
        }
    }

    /// Ends the session.
    pub async fn close(&mut self) -> Result<()> {
        self.deliver(Method::DELETE, String::new()).await?;
        self.headers
            .remove(SESSION)
            .ok_or("no session was opened")?;
        self.headers.remove(REVISION);
        Ok(())
    }

    /// Turns the connection into the session's GET stream.
    pub async fn listen(self) -> Result<Events> {
        let Transport::Http {
            connection, path, ..
        } = self.transport
        else {
            return Err("stdio has no GET stream".into());
        };
        connection.events(&path, &self.headers).await
    }

    pub async fn list(&mut self) -> Result<Reply> {
        let meta = self
            .meta
            .as_ref()
            .map(|meta| format!(r#""_meta":{{{meta}}}"#));
        self.request("tools/list", &[&meta.unwrap_or_default()])
            .await
    }

    pub async fn call(
        &mut self,
        tool: &str,
        arguments: &str,
        progress_token: Option<u64>,
    ) -> Result<Reply> {
        if self.front == Front::Modern {
            self.headers.insert("mcp-name", tool.parse()?);
        }
        let token = progress_token.map(|token| format!(r#""progressToken":{token}"#));
        let fields: Vec<&str> = self.meta.iter().chain(&token).map(String::as_str).collect();
        let meta = match fields[..] {
            [] => String::new(),
            _ => format!(r#","_meta":{{{}}}"#, fields.join(",")),
        };
        let params = [r#""name":""#, tool, r#"","arguments":"#, arguments, &meta];
        self.request("tools/call", &params).await
    }

    /// Sends a request whose `params` has the concatenation of `fields`, and awaits its answer.
    async fn request(&mut self, method: &'static str, fields: &[&str]) -> Result<Reply> {
        self.last_id += 1;
        let id = self.last_id;
        let head = format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{{"#);
        let request = [&[head.as_str()], fields, &["}}"]].concat().concat();
        if self.front == Front::Modern {
            self.headers
                .insert("mcp-method", HeaderValue::from_static(method));
        }
        let reply = match &mut self.transport {
            Transport::Stdio(pipe) => Reply {
                message: pipe.request(id, request).await?,
                progress: 0,
            },
            Transport::Http {
                connection,
                path,
                events,
            } => {
                let response = connection
                    .send(Method::POST, path, &self.headers, request)
                    .await?;
                if let Some(session) = response.headers().get(SESSION) {
                    self.headers.insert(SESSION, session.clone());
                }
                match events {
                    Some(events) => {
                        response.collect().await?;
                        await_reply(events, id).await?
                    }
                    None => read_reply(response, id).await?,
                }
            }
        };
        if self.validates {
            serde_json::from_slice::<IgnoredAny>(&reply.message)?;
        }
        Ok(reply)
    }

    /// Sends what has no answer but its status.
    async fn deliver(&mut self, method: Method, body: String) -> Result<()> {
        let Transport::Http {
            connection, path, ..
        } = &mut self.transport
        else {
            return Err("stdio has no HTTP methods".into());
        };
        connection
            .send(method, path, &self.headers, body)
            .await?
            .collect()
            .await?;
        Ok(())
    }
}

async fn read_reply(response: Response<Incoming>, id: u64) -> Result<Reply> {
    let kind = response.headers().get(header::CONTENT_TYPE);
    if kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream")) {
        let mut events = Events::new(response.into_body());
        let reply = await_reply(&mut events, id).await?;
        // The connection can be used again only once the stream has ended.
        while events.next().await?.is_some() {}
        return Ok(reply);
    }
    let message = response.collect().await?.to_bytes();
    if id_of(&message) != Some(id) {
        return Err(format!("request {id} got {}", excerpt(&message)).into());
    }
    Ok(Reply {
        message,
        progress: 0,
    })
}

async fn await_reply(events: &mut Events, id: u64) -> Result<Reply> {
    let mut progress = 0;
    while let Some(message) = events.next().await? {
        if id_of(&message) == Some(id) {
            return Ok(Reply { message, progress });
        }
        progress += usize::from(memmem::find(&message, b"notifications/progress").is_some());
    }
    Err(format!("the stream ended without an answer to request {id}").into())
}

/// No payload has a key named `id`, so the first one is the envelope's.
fn id_of(message: &[u8]) -> Option<u64> {
    const KEY: &[u8] = br#""id":"#;
    let value = &message[memmem::find(message, KEY)? + KEY.len()..];
    u64::deserialize(&mut serde_json::Deserializer::from_slice(value)).ok()
}

/// The start of a message, for an error.
pub fn excerpt(message: &[u8]) -> String {
    String::from_utf8_lossy(&message[..message.len().min(300)]).into_owned()
}
