//! One keep-alive HTTP connection to a loopback port, and the event streams that it carries.

use std::net::Ipv4Addr;

use bytes::{Bytes, BytesMut};
use http::{HeaderMap, HeaderValue, Method, Request, Response, header};
use http_body_util::BodyExt;
use hyper::{
    body::Incoming,
    client::conn::http1::{self, SendRequest},
};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use super::excerpt;
use crate::Result;

pub struct Connection {
    port: u16,
    host: HeaderValue,
    sender: SendRequest<String>,
}

impl Connection {
    pub async fn open(port: u16) -> Result<Self> {
        let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
        socket.set_nodelay(true)?;
        let (sender, driver) = http1::handshake(TokioIo::new(socket)).await?;
        tokio::spawn(driver);
        let host = format!("127.0.0.1:{port}").parse()?;
        Ok(Self { port, host, sender })
    }

    /// Any status but a success is an error.
    pub async fn send(
        &mut self,
        method: Method,
        path: &str,
        headers: &HeaderMap,
        body: String,
    ) -> Result<Response<Incoming>> {
        // A peer may close a connection that sat idle through the others' rounds.
        if self.sender.ready().await.is_err() {
            *self = Self::open(self.port).await?;
        }
        let mut request = Request::builder().method(&method).uri(path).body(body)?;
        *request.headers_mut() = headers.clone();
        request
            .headers_mut()
            .insert(header::HOST, self.host.clone());
        let response = self.sender.send_request(request).await?;
        let status = response.status();
        if !status.is_success() {
            let body = excerpt(&response.collect().await?.to_bytes());
            return Err(format!("{method} {path} got {status}: {body}").into());
        }
        Ok(response)
    }

    /// Sends one request with no body on a connection of its own.
    pub async fn once(port: u16, method: Method, path: &str) -> Result<()> {
        let mut connection = Self::open(port).await?;
        connection
            .send(method, path, &HeaderMap::new(), String::new())
            .await?;
        Ok(())
    }

    pub async fn events(mut self, path: &str, headers: &HeaderMap) -> Result<Events> {
        let response = self.send(Method::GET, path, headers, String::new()).await?;
        Ok(Events::new(response.into_body()))
    }
}

/// The `data` lines of an event stream. Every gateway here writes a message on one line.
pub struct Events {
    body: Incoming,
    buffer: BytesMut,
}

impl Events {
    pub fn new(body: Incoming) -> Self {
        Self {
            body,
            buffer: BytesMut::new(),
        }
    }

    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        let mut searched = 0;
        loop {
            if let Some(end) = memchr::memchr(b'\n', &self.buffer[searched..]) {
                let line = self.buffer.split_to(searched + end + 1).freeze();
                if let Some(data) = line.strip_prefix(b"data:") {
                    return Ok(Some(line.slice_ref(data.trim_ascii())));
                }
                searched = 0;
                continue;
            }
            searched = self.buffer.len();
            let Some(frame) = self.body.frame().await else {
                return Ok(None);
            };
            self.buffer
                .extend_from_slice(&frame?.into_data().unwrap_or_default());
        }
    }
}
