//! The admin listener: probes and metrics for anyone, and the status page for this machine.

use std::{convert::Infallible, net::IpAddr, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderValue, Method, Request, StatusCode, header, uri::Authority};
use http_body_util::Full;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use serde::Serialize;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    task, time,
};

use super::{
    Observer, Status,
    activity::Sample,
    page,
    snippets::{Snippet, snippets},
};
use crate::urls::is_local;

const MOST_CONNECTIONS: usize = 512;
const HEADER_TIMEOUT: Duration = Duration::from_secs(5);
/// A connection serves one request, so this also bounds a peer that doesn't read.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(30);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

const TEXT: &str = "text/plain; charset=utf-8";
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

type Response = http::Response<Full<Bytes>>;

struct Admin {
    observer: Arc<Observer>,
    status: Box<dyn Fn() -> Status + Send + Sync>,
    ready: Box<dyn Fn() -> bool + Send + Sync>,
    bound_to_loopback: bool,
}

/// The body of `/status`.
#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    status: Status,
    activity: Vec<Sample>,
    snippets: Vec<Snippet>,
}

/// Serves until it is dropped.
pub(crate) async fn serve(
    listener: TcpListener,
    observer: Arc<Observer>,
    status: impl Fn() -> Status + Send + Sync + 'static,
    ready: impl Fn() -> bool + Send + Sync + 'static,
) {
    let admin = Arc::new(Admin {
        observer,
        status: Box::new(status),
        ready: Box::new(ready),
        bound_to_loopback: listener
            .local_addr()
            .is_ok_and(|address| is_loopback(address.ip())),
    });
    let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, peer)) = listener.accept().await else {
            // Most likely out of file descriptors, which an instant retry can't cure.
            time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let connection = admin.clone().converse(stream, peer.ip());
        tokio::spawn(async move {
            time::timeout(CONNECTION_TIMEOUT, connection).await.ok();
            drop(place);
        });
    }
}

impl Admin {
    async fn converse(self: Arc<Self>, stream: TcpStream, peer: IpAddr) {
        let service = service_fn(|request| async {
            Ok::<_, Infallible>(self.clone().answer(request, peer).await)
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT)
            .keep_alive(false)
            .serve_connection(TokioIo::new(stream), service);
        if let Err(error) = connection.await {
            tracing::debug!(%peer, "an admin connection failed: {error}");
        }
    }

    async fn answer<B>(self: Arc<Self>, request: Request<B>, peer: IpAddr) -> Response {
        if !matches!(*request.method(), Method::GET | Method::HEAD) {
            let mut response = respond(
                StatusCode::METHOD_NOT_ALLOWED,
                TEXT,
                "The admin port is read-only.\n",
            );
            response
                .headers_mut()
                .insert(header::ALLOW, HeaderValue::from_static("GET, HEAD"));
            return response;
        }
        // A web page can point its own name at this machine, but can't change the Host that it sends.
        let local = is_loopback(peer) && names_loopback(request.headers().get(header::HOST));
        match request.uri().path() {
            "/healthz" => respond(StatusCode::OK, TEXT, "ok\n"),
            "/readyz" if (self.ready)() => respond(StatusCode::OK, TEXT, "ready\n"),
            "/readyz" => respond(StatusCode::SERVICE_UNAVAILABLE, TEXT, "not ready\n"),
            "/metrics" if local || !self.bound_to_loopback => {
                render("text/plain; version=0.0.4; charset=utf-8", move || {
                    Some(self.observer.metrics.render())
                })
                .await
            }
            _ if !local => {
                let remedy = "This is served only to this machine, as localhost or 127.0.0.1. \
                    From elsewhere, use `kubectl port-forward` or `ssh -L`.\n";
                respond(StatusCode::FORBIDDEN, TEXT, remedy)
            }
            "/status" => {
                render("application/json", move || {
                    serde_json::to_string(&self.report()).ok()
                })
                .await
            }
            path => match page::file(path) {
                Some((kind, text)) => respond(StatusCode::OK, kind, text),
                None => respond(
                    StatusCode::NOT_FOUND,
                    TEXT,
                    "The admin port serves /, /status, /metrics, /healthz and /readyz. MCP has a port of its own.\n",
                ),
            },
        }
    }

    fn report(&self) -> Report {
        let mut status = (self.status)();
        status.mask(&self.observer.secrets);
        Report {
            activity: self.observer.metrics.activity.samples().into(),
            snippets: status.endpoint.as_deref().map(snippets).unwrap_or_default(),
            status,
        }
    }
}

/// Builds a large body away from the threads that serve calls.
async fn render(
    kind: &'static str,
    body: impl FnOnce() -> Option<String> + Send + 'static,
) -> Response {
    match task::spawn_blocking(body).await {
        Ok(Some(body)) => respond(StatusCode::OK, kind, body),
        _ => respond(
            StatusCode::INTERNAL_SERVER_ERROR,
            TEXT,
            "The report could not be built.\n",
        ),
    }
}

fn respond(status: StatusCode, kind: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    for (name, value) in [
        (header::CONTENT_TYPE, kind),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}

fn names_loopback(host: Option<&HeaderValue>) -> bool {
    let authority = host.and_then(|host| Authority::try_from(host.as_bytes()).ok());
    authority.is_some_and(|authority| is_local(authority.host()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_probes_and_metrics_leave_the_machine() {
        for (bound_to_loopback, peer, host, path, expected) in [
            (false, "192.0.2.1", "pod:8391", "/healthz", 200),
            (false, "192.0.2.1", "pod:8391", "/readyz", 503),
            (false, "192.0.2.1", "pod:8391", "/metrics", 200),
            (false, "192.0.2.1", "localhost", "/status", 403),
            (false, "192.0.2.1", "localhost", "/", 403),
            (false, "127.0.0.6", "192.0.2.2:8391", "/status", 403),
            (false, "::ffff:127.0.0.1", "LOCALHOST:1", "/status", 200),
            (true, "::1", "[::1]:8391", "/status", 200),
            (true, "127.0.0.1", "localhost.example.com", "/status", 403),
            (true, "127.0.0.1", "example.com", "/metrics", 403),
            (true, "127.0.0.1", "127.0.0.1", "/mcp", 404),
        ] {
            let admin = Arc::new(Admin {
                observer: Arc::new(Observer::new()),
                status: Box::new(Status::default),
                ready: Box::new(|| false),
                bound_to_loopback,
            });
            let request = Request::get(path)
                .header(header::HOST, host)
                .body(())
                .unwrap();
            let response = admin.answer(request, peer.parse().unwrap()).await;
            assert_eq!(response.status(), expected, "{path} as {host} from {peer}");
        }
    }
}
