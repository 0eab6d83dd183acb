//! One HTTP request and its bounded response.

use std::{
    io::{self, Read},
    sync::Arc,
};

use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use http::{HeaderMap, Method, StatusCode, header};
use parking_lot::Mutex;
use tokio::task::spawn_blocking;
use url::{Origin, Url};

use crate::{
    upstream::{
        Context, Fault,
        http::{self as connections, MAX_REDIRECTS, Pool},
    },
    wire::{Rope, TooLong},
};

#[derive(Debug)]
pub(super) struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
}

pub(super) struct Reply {
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

pub(super) struct Client {
    context: Arc<Context>,
    /// A description may send each operation to a server of its own.
    pools: Mutex<foldhash::HashMap<Origin, Arc<Pool>>>,
}

impl Client {
    pub fn new(context: Arc<Context>) -> Self {
        Self {
            context,
            pools: Mutex::default(),
        }
    }

    pub fn close_idle_connections(&self) {
        for pool in self.pools.lock().values() {
            pool.prune();
        }
    }

    fn pool(&self, url: &Url) -> Result<Arc<Pool>, Fault> {
        let origin = url.origin();
        let mut pools = self.pools.lock();
        if let Some(pool) = pools.get(&origin) {
            return Ok(pool.clone());
        }
        let pool = Pool::new(url, self.context.clone()).map_err(Fault::Unreachable)?;
        Ok(pools.entry(origin).or_insert(pool.into()).clone())
    }

    pub async fn send(&self, mut request: Request, limit: usize) -> Result<Reply, Fault> {
        let pool = self.pool(&request.url)?;
        let supplied = std::mem::replace(&mut request.headers, pool.headers(&request.url));
        request.headers.extend(supplied);

        let mut reply = request.send(&pool).await?;
        for _ in 0..MAX_REDIRECTS {
            if !request.follow(&reply) {
                break;
            }
            // The API has seen the call, whatever becomes of this request.
            let lost = |fault: Fault| Fault::Lost(fault.to_string());
            reply = Box::pin(request.send(&pool)).await.map_err(lost)?;
        }
        let body = reply.collect(Bytes::new(), limit).await?;
        Ok(Reply {
            body: decoded(body, &reply.headers, limit).await?,
            url: request.url,
            status: reply.status,
            headers: reply.headers,
        })
    }
}

/// Some APIs compress whatever the request says.
async fn decoded(body: Bytes, headers: &HeaderMap, limit: usize) -> Result<Bytes, Fault> {
    let coding = headers.get(header::CONTENT_ENCODING);
    if body.is_empty() || !coding.is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"gzip")) {
        return Ok(body);
    }
    let inflate = move || {
        let mut plain = Vec::new();
        MultiGzDecoder::new(&body[..])
            .take(limit as u64 + 1)
            .read_to_end(&mut plain)?;
        if plain.len() > limit {
            return Err(io::Error::other(TooLong(limit)));
        }
        Ok(plain.into())
    };
    let inflated = spawn_blocking(inflate)
        .await
        .map_err(io::Error::other)
        .flatten();
    inflated.map_err(|error| Fault::Lost(format!("its gzip response can't be read: {error}")))
}

impl Request {
    pub fn new(method: Method, url: Url) -> Self {
        Self {
            method,
            url,
            headers: HeaderMap::new(),
            body: Bytes::new(),
        }
    }

    async fn send(&self, pool: &Arc<Pool>) -> Result<connections::Reply, Fault> {
        let target = pool.target(&self.url)?;
        let build = || {
            let mut body = Rope::default();
            body.share(&self.body, &self.body);
            connections::request(
                self.method.clone(),
                target.clone(),
                self.headers.clone(),
                body,
            )
        };
        pool.send(build).await
    }

    /// Becomes the request that a redirect within the origin asks for, if `reply` is one.
    fn follow(&mut self, reply: &connections::Reply) -> bool {
        let becomes_get = match reply.status.as_u16() {
            301 | 302 => self.method == Method::POST,
            303 => self.method != Method::HEAD,
            307 | 308 => false,
            _ => return false,
        };
        let target = reply.location(&self.url);
        let Some(target) = target.filter(|target| target.origin() == self.url.origin()) else {
            return false;
        };
        self.url = target;
        if becomes_get {
            self.method = Method::GET;
            self.body.clear();
            self.headers.remove(header::CONTENT_TYPE);
            self.headers.remove(header::CONTENT_LENGTH);
        }
        true
    }
}
