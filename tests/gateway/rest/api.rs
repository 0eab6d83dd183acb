//! An HTTP API that records each request. The last segment of the path picks its answer.

use std::{io::Write, sync::Arc};

use axum::{
    Router,
    response::{IntoResponse, Response},
};
use flate2::{Compression, write::GzEncoder};
use http::{HeaderMap, Method, StatusCode, Uri, header::*};
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

/// The usual answer, which would not survive being parsed and written again.
pub const ANSWER: &str = "{\n  \"id\": 123456789012345678901234567890, \"name\": \"旺财\"\n}";

#[derive(Clone)]
pub struct Seen {
    pub method: String,
    pub target: String,
    pub headers: HeaderMap,
    pub body: String,
}

pub struct Api {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
    _server: AbortOnDropHandle<()>,
}

impl Api {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let seen = Arc::new(Mutex::new(Vec::new()));
        let journal = Arc::clone(&seen);
        let handler = move |method: Method, uri: Uri, headers: HeaderMap, body: String| {
            let method = method.to_string();
            let target = uri.to_string();
            let request = Seen {
                method,
                target,
                headers,
                body,
            };
            journal.lock().push(request.clone());
            answer(uri, request)
        };
        let serve = async {
            axum::serve(listener, Router::new().fallback(handler))
                .await
                .unwrap()
        };
        Self {
            url,
            seen,
            _server: AbortOnDropHandle::new(tokio::spawn(serve)),
        }
    }

    pub fn count(&self) -> usize {
        self.seen.lock().len()
    }

    pub fn last(&self) -> Seen {
        self.seen.lock().last().unwrap().clone()
    }
}

async fn answer(uri: Uri, request: Seen) -> Response {
    let typed = |media, body: &'static [u8]| ([(CONTENT_TYPE, media)], body).into_response();
    let redirect = |status, to: &str| (status, [(LOCATION, to)]).into_response();
    let quoted = format!(
        "{} {:?}",
        request.target,
        request.headers.get(AUTHORIZATION)
    );
    match uri.path().rsplit('/').next().unwrap() {
        "openapi.yaml" => super::PETS.into_response(),
        "missing" => (StatusCode::NOT_FOUND, "no such pet").into_response(),
        "busy" => (StatusCode::TOO_MANY_REQUESTS, [(RETRY_AFTER, "9")]).into_response(),
        "quote" => quoted.into_response(),
        "refuse" => (StatusCode::UNAUTHORIZED, quoted).into_response(),
        "empty" => StatusCode::NO_CONTENT.into_response(),
        "large" => "x".repeat(200_000).into_response(),
        "gbk" => typed("text/plain; charset=GBK", b"\xCC\xEC\xC6\xF8"),
        "packed" | "bomb" => {
            let size = if request.target.contains("bomb") {
                200_000
            } else {
                3
            };
            let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
            packer.write_all(&vec![b'x'; size]).unwrap();
            ([(CONTENT_ENCODING, "gzip")], packer.finish().unwrap()).into_response()
        }
        "photo" => typed("image/png", b"\x89PNG"),
        "archive" => typed("application/zip", b"PK\xFF"),
        "moved" => redirect(StatusCode::TEMPORARY_REDIRECT, "/v1/pets/new"),
        "done" => redirect(StatusCode::SEE_OTHER, "receipt"),
        "loop" => redirect(StatusCode::FOUND, "loop"),
        "away" => redirect(
            StatusCode::FOUND,
            request.headers["x-note"].to_str().unwrap(),
        ),
        "stall" => std::future::pending().await,
        _ => typed("application/json", ANSWER.as_bytes()),
    }
}
