//! One HTTP request and its bounded response.

use std::error::Error;

use http::{HeaderMap, Method, StatusCode, header};
use reqwest::{Request, Response, redirect::Policy};
use url::Url;

use super::RestError;

const MAX_REDIRECTS: usize = 5;

pub(super) struct Client(reqwest::Client);

pub(super) struct Reply {
    pub(super) url: Url,
    pub(super) status: StatusCode,
    pub(super) headers: HeaderMap,
    pub(super) body: Vec<u8>,
}

impl Client {
    pub(super) fn new() -> Result<Self, RestError> {
        let builder = reqwest::Client::builder()
            .user_agent(concat!("trunkline/", env!("CARGO_PKG_VERSION")))
            .redirect(Policy::none());
        let client = builder.build().map_err(|e| RestError::Config(cause(e)))?;
        Ok(Self(client))
    }

    /// Redirects are followed here and not by reqwest, whose errors don't tell a first connection
    /// that failed from a later one, after the API had seen the call.
    pub(super) async fn send(
        &self,
        mut request: Request,
        limit: usize,
    ) -> Result<Reply, RestError> {
        // Only reqwest's builder turns the `user:password@` of an address into a header.
        let login = self.0.get(request.url().clone()).build();
        let login = login.map_err(|error| RestError::Unreachable(cause(error)))?;
        request.url_mut().clone_from(login.url());
        for (name, value) in login.headers() {
            request.headers_mut().entry(name).or_insert(value.clone());
        }

        let mut redirects = 0;
        loop {
            let again = request.try_clone().filter(|_| redirects < MAX_REDIRECTS);
            let response = match self.0.execute(request).await {
                Ok(response) => response,
                Err(error) if error.is_connect() && redirects == 0 => {
                    return Err(RestError::Unreachable(cause(error)));
                }
                Err(error) => return Err(RestError::Interrupted(cause(error))),
            };
            match again.and_then(|again| redirected(again, &response)) {
                Some(next) => request = next,
                None => return read(response, limit).await,
            }
            redirects += 1;
        }
    }
}

/// The request that a redirect within the origin asks for.
fn redirected(mut request: Request, response: &Response) -> Option<Request> {
    let becomes_get = match response.status().as_u16() {
        301 | 302 => request.method() == Method::POST,
        303 => request.method() != Method::HEAD,
        307 | 308 => false,
        _ => return None,
    };
    let location = response.headers().get(header::LOCATION)?.to_str().ok()?;
    let target = request.url().join(location).ok()?;
    if target.origin() != request.url().origin() {
        return None;
    }
    *request.url_mut() = target;
    if becomes_get {
        *request.method_mut() = Method::GET;
        *request.body_mut() = None;
        request.headers_mut().remove(header::CONTENT_TYPE);
        request.headers_mut().remove(header::CONTENT_LENGTH);
    }
    Some(request)
}

async fn read(mut response: Response, limit: usize) -> Result<Reply, RestError> {
    let mut body = Vec::new();
    let interrupted = |error| RestError::Interrupted(cause(error));
    while let Some(chunk) = response.chunk().await.map_err(interrupted)? {
        if body.len() + chunk.len() > limit {
            return Err(RestError::TooLarge(limit));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Reply {
        url: response.url().clone(),
        status: response.status(),
        headers: std::mem::take(response.headers_mut()),
        body,
    })
}

/// The innermost cause, which says what happened; the outer ones quote the URL, with its key.
fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.last().unwrap_or(&error).to_string()
}
