//! Who is asking, and at which endpoint.

use std::sync::Arc;

use http::HeaderMap;

use super::Principal;
use crate::upstream::Owner;

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Endpoint {
    /// Every server, merged.
    Merged,
    /// One server, transparently.
    Server(Arc<str>),
    /// A configured subset, merged.
    Profile(Arc<str>),
}

impl Endpoint {
    pub fn is_transparent(&self) -> bool {
        matches!(self, Self::Server(_))
    }
}

#[derive(Clone)]
pub(crate) struct Caller {
    pub endpoint: Endpoint,
    pub principal: Arc<Principal>,
    pub owner: Arc<Owner>,
    /// The request's HTTP headers; `None` on stdio.
    pub headers: Option<Arc<HeaderMap>>,
}

impl Caller {
    /// For keeping beyond the request, whose headers share a connection's buffer.
    pub fn without_headers(&self) -> Self {
        Self {
            headers: None,
            ..self.clone()
        }
    }

    pub fn header(&self, name: impl http::header::AsHeaderName) -> Option<&str> {
        str::from_utf8(self.headers.as_ref()?.get(name)?.as_bytes()).ok()
    }
}
