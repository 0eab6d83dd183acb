//! Kept-alive connections. Each is driven by the call that is using it, so a request crosses no
//! task boundary and an idle connection has no task.

use std::{
    future::poll_fn,
    pin::{Pin, pin},
    sync::Arc,
    task::{self, Poll, Waker},
    time::Duration,
};

use bytes::Bytes;
use futures_util::FutureExt;
use http::{HeaderMap, Request, StatusCode, Uri, header};
use http_body::Body;
use http_body_util::BodyExt;
use hyper::{body::Incoming, client::conn::http1};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::{task::coop, time::Instant};
use url::{Position, Url};

use super::connect::{Connector, Socket};
use crate::{
    upstream::{Context, Fault, fault::explain},
    wire::{Gather, Rope, TooLong},
};

/// Node and uvicorn close a connection after five idle seconds. A request that crossed that close
/// could not be told from one that ran, so connections are retired sooner.
const IDLE: Duration = Duration::from_secs(4);

pub(in crate::upstream) struct Pool {
    connector: Connector,
    /// The most recently used last.
    idle: Mutex<Vec<(Instant, Box<Connection>)>>,
}

struct Connection {
    sender: http1::SendRequest<Rope>,
    driver: Option<http1::Connection<TokioIo<Socket>, Rope>>,
}

impl Connection {
    fn advance(&mut self, context: &mut task::Context<'_>) {
        if self
            .driver
            .as_mut()
            .is_some_and(|driver| Pin::new(driver).poll(context).is_ready())
        {
            self.driver = None;
        }
    }

    /// Only the driver can complete `work`, so `work` needs no waker of its own.
    async fn drive<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(coop::unconstrained(work));
        poll_fn(|context| {
            self.advance(context);
            work.as_mut()
                .poll(&mut task::Context::from_waker(Waker::noop()))
        })
        .await
    }

    /// Notices a connection that the server closed while it was idle.
    fn is_usable(&mut self) -> bool {
        let advance = poll_fn(|context| {
            self.advance(context);
            Poll::Ready(())
        });
        coop::unconstrained(advance).now_or_never();
        self.driver.is_some() && self.sender.is_ready()
    }
}

impl Pool {
    /// For `url`'s origin. The error says why that can't be dialled.
    pub fn new(url: &Url, context: Arc<Context>) -> Result<Self, String> {
        Ok(Self {
            connector: Connector::new(url, context)?,
            idle: Mutex::default(),
        })
    }

    /// The request target for `url`'s path at this origin, whatever host `url` names.
    pub fn target(&self, url: &Url) -> Result<Uri, Fault> {
        let target = self
            .connector
            .target(&url[Position::BeforePath..Position::AfterQuery]);
        target.map_err(|error| Fault::Unreachable(format!("invalid path: {error}")))
    }

    pub fn headers(&self, url: &Url) -> HeaderMap {
        self.connector.headers(url)
    }

    pub fn prune(&self) {
        self.idle.lock().retain(|(since, _)| since.elapsed() < IDLE);
    }

    fn reuse(&self) -> Option<Box<Connection>> {
        loop {
            let (since, mut connection) = self.idle.lock().pop()?;
            if since.elapsed() < IDLE && connection.is_usable() {
                return Some(connection);
            }
        }
    }

    async fn open(&self) -> Result<Box<Connection>, Fault> {
        let handshake = http1::handshake(TokioIo::new(self.connector.connect().await?)).await;
        let (sender, driver) = handshake.map_err(|error| Fault::Unreachable(explain(&error)))?;
        Ok(Box::new(Connection {
            sender,
            driver: Some(driver),
        }))
    }

    pub async fn send(
        self: &Arc<Self>,
        request: impl Fn() -> Request<Rope>,
    ) -> Result<Reply, Fault> {
        loop {
            let (mut connection, reused) = match self.reuse() {
                Some(connection) => (connection, true),
                None => (Box::pin(self.open()).await?, false),
            };
            let response = connection.sender.try_send_request(request());
            match connection.drive(response).await {
                Ok(response) => {
                    let (head, body) = response.into_parts();
                    let status = head.status;
                    let headers = head.headers;
                    let pool = self.clone();
                    return Ok(Reply {
                        status,
                        headers,
                        body,
                        connection: Some(connection),
                        pool,
                    });
                }
                // hyper hands a request back only when none of it was written.
                Err(error) if error.message().is_none() => return Err(broke(error.error())),
                Err(error) if !reused => return Err(Fault::Unreachable(explain(error.error()))),
                Err(_) => {}
            }
        }
    }
}

fn broke(error: &hyper::Error) -> Fault {
    Fault::Lost(format!("the connection broke: {}", explain(error)))
}

/// A response. Dropping it before its end closes the connection.
pub(in crate::upstream) struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    body: Incoming,
    connection: Option<Box<Connection>>,
    pool: Arc<Pool>,
}

impl Reply {
    /// Where a redirect from `base` leads.
    pub fn location(&self, base: &Url) -> Option<Url> {
        base.join(self.headers.get(header::LOCATION)?.to_str().ok()?)
            .ok()
    }

    /// Safe to cancel.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Fault> {
        while let Some(connection) = &mut self.connection {
            let frame = match self.body.frame().now_or_never() {
                Some(frame) => frame,
                None => connection.drive(self.body.frame()).await,
            };
            let frame = frame.transpose().map_err(|error| broke(&error))?;
            if frame.is_none() || self.body.is_end_stream() {
                let finished = self
                    .connection
                    .take()
                    .map(|connection| (Instant::now(), connection));
                self.pool.idle.lock().extend(finished);
            }
            if let Some(data) = frame.and_then(|frame| frame.into_data().ok()) {
                return Ok(Some(data));
            }
        }
        Ok(None)
    }

    /// The whole body, of which `first` was already read.
    pub async fn collect(&mut self, first: Bytes, limit: usize) -> Result<Bytes, Fault> {
        let too_long = |error: TooLong| Fault::Lost(error.to_string());
        let mut gather = Gather::new(first.len() as u64 + self.body.size_hint().lower(), limit)
            .map_err(too_long)?;
        gather.push(first).map_err(too_long)?;
        while let Some(chunk) = self.chunk().await? {
            gather.push(chunk).map_err(too_long)?;
        }
        Ok(gather.finish())
    }

    /// As much of an error's body as is worth reading.
    pub async fn error_body(&mut self) -> Bytes {
        self.collect(Bytes::new(), 1 << 20)
            .await
            .unwrap_or_default()
    }

    /// Reads to the end without making the caller wait, so that the connection can be used again.
    pub fn finish(mut self) {
        if !matches!(self.chunk().now_or_never(), Some(Ok(None) | Err(_))) {
            let drain = async move { while let Ok(Some(_)) = self.chunk().await {} };
            tokio::spawn(tokio::time::timeout(Duration::from_secs(1), drain));
        }
    }
}
