//! The upstream's HTTP transports. The path `/BACK/TOOLS/SEED` picks the server that it plays, and
//! a POST to `/announce` changes every server's tools.

use std::{
    collections::HashMap,
    convert::Infallible,
    future::ready,
    net::Ipv4Addr,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use axum::body::Body;
use clap::ValueEnum;
use futures_util::{Stream, StreamExt, stream};
use http::{Method, Request, Response, request::Parts, response::Builder};
use http_body_util::BodyExt;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use rustls::{ServerConfig, crypto::aws_lc_rs, pki_types::PrivateKeyDer};
use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    sync::mpsc,
};
use tokio_rustls::TlsAcceptor;

use super::{Answer, Content, LIST_CHANGED, Message, Persona, Server, error};
use crate::{Result, setup::Back};

const SESSION: &str = "mcp-session-id";

/// The line that the upstream prints once it listens.
#[derive(Serialize, Deserialize)]
pub struct Listening {
    pub port: u16,
    pub tls_port: u16,
    /// Self-signed, as PEM.
    pub certificate: String,
}

#[derive(Default)]
struct Upstream {
    server: Server,
    /// With HTTP+SSE a session has the stream that its answers go to.
    sessions: Mutex<HashMap<String, Option<mpsc::UnboundedSender<String>>>>,
    opened: AtomicU64,
}

pub async fn serve() -> Result<()> {
    let identity = rcgen::generate_simple_self_signed(["localhost".into(), "127.0.0.1".into()])?;
    let key = PrivateKeyDer::try_from(identity.signing_key.serialize_der())?;
    let tls = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![identity.cert.der().clone()], key)?;
    let plain = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let secure = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let listening = Listening {
        port: plain.local_addr()?.port(),
        tls_port: secure.local_addr()?.port(),
        certificate: identity.cert.pem(),
    };
    println!("{}", serde_json::to_string(&listening)?);

    let upstream = Arc::new(Upstream::default());
    let acceptor = TlsAcceptor::from(Arc::new(tls));
    loop {
        let ((socket, _), acceptor) = tokio::select! {
            accepted = plain.accept() => (accepted?, None),
            accepted = secure.accept() => (accepted?, Some(acceptor.clone())),
        };
        socket.set_nodelay(true)?;
        let upstream = upstream.clone();
        tokio::spawn(async move {
            match acceptor {
                Some(acceptor) => upstream.converse(acceptor.accept(socket).await?).await,
                None => upstream.converse(socket).await,
            }
        });
    }
}

impl Upstream {
    async fn converse(&self, socket: impl AsyncRead + AsyncWrite + Unpin) -> Result<()> {
        let service = service_fn(|request| self.respond(request));
        let connection = http1::Builder::new().serve_connection(TokioIo::new(socket), service);
        Ok(connection.await?)
    }

    async fn respond(&self, request: Request<Incoming>) -> Result<Response<Body>> {
        let (head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        if head.uri.path() == "/announce" {
            self.server.edition.send_modify(|edition| *edition += 1);
            return empty(204);
        }
        let Some(persona) = persona(head.uri.path()) else {
            return empty(404);
        };
        let message = match (&head.method, serde_json::from_slice::<Message>(&body)) {
            (&Method::POST, Ok(message)) => Some(message),
            (&Method::POST, Err(cause)) => return refuse(None, -32700, &cause.to_string()),
            _ => None,
        };
        match (persona.back, message) {
            (Back::Modern, Some(message)) => self.modern(persona, &head, &message),
            (Back::Modern, None) => empty(405),
            (Back::Sse, Some(message)) => self.post_to_stream(persona, &head, &message),
            (Back::Sse, None) => self.open_stream(&head),
            (Back::Rest, _) => self.rest(&head),
            (_, message) => self.legacy(persona, &head, message.as_ref()),
        }
    }

    fn modern(&self, persona: Persona, head: &Parts, message: &Message) -> Result<Response<Body>> {
        let mirrored = [
            ("mcp-protocol-version", message.params.meta.revision),
            ("mcp-method", &message.method),
            ("mcp-name", message.params.name),
        ];
        let differs = |(name, value): &(&str, &str)| header(head, name).unwrap_or("") != *value;
        if !message.params.meta.revision.is_empty() && mirrored.iter().any(differs) {
            return refuse(Some(message), -32020, "Header mismatch");
        }
        self.reply(persona, message, Response::builder())
    }

    fn legacy(
        &self,
        persona: Persona,
        head: &Parts,
        message: Option<&Message>,
    ) -> Result<Response<Body>> {
        if let Some(message) = message.filter(|message| message.method == "initialize") {
            let response = Response::builder().header(SESSION, self.open_session(None));
            return self.reply(persona, message, response);
        }
        let Some(session) = header(head, SESSION) else {
            return refuse(message, -32000, "No session id");
        };
        if !self.sessions.lock().contains_key(session) {
            return empty(404);
        }
        match (message, &head.method) {
            (Some(message), _) => self.reply(persona, message, Response::builder()),
            (None, &Method::GET) => {
                let changes = self.changes(Some(LIST_CHANGED.into())).map(event);
                let opening = stream::iter([": open\n\n".to_owned()]);
                events(Response::builder(), opening.chain(changes))
            }
            (None, &Method::DELETE) => {
                self.sessions.lock().remove(session);
                empty(200)
            }
            (None, _) => empty(405),
        }
    }

    fn rest(&self, head: &Parts) -> Result<Response<Body>> {
        let query = head.uri.query().unwrap_or_default();
        let text = match form_urlencoded::parse(query.as_bytes()).next() {
            Some((name, size)) if name == "size" => self
                .server
                .content(Content::Plain(size.parse()?))
                .to_string(),
            Some((_, text)) => text.into_owned(),
            None => return empty(400),
        };
        Ok(Response::builder()
            .header("content-type", "text/plain")
            .body(text.into())?)
    }

    fn reply(
        &self,
        persona: Persona,
        message: &Message,
        response: Builder,
    ) -> Result<Response<Body>> {
        match self.server.answer(persona, message) {
            Answer::Accepted => empty(202),
            Answer::Done(notices, result)
                if notices.is_empty() && persona.back != Back::SseReplies =>
            {
                json(response, result)
            }
            Answer::Done(notices, result) => {
                // Yielding sends each notice in a write of its own, as a server at work does.
                let notices = stream::iter(notices).then(|notice| async {
                    tokio::task::yield_now().await;
                    notice
                });
                events(response, notices.chain(stream::iter([result])).map(event))
            }
            Answer::Refused(status, error) if persona.back.is_modern() => {
                json(response.status(status), error)
            }
            Answer::Refused(_, error) => json(response, error),
            Answer::Listening(acknowledgement, change) => {
                let messages = stream::iter([acknowledgement]).chain(self.changes(change));
                events(response, messages.map(event))
            }
        }
    }

    fn open_stream(&self, head: &Parts) -> Result<Response<Body>> {
        let (sender, mut receiver) = mpsc::unbounded_channel();
        let path = head.uri.path();
        let session = self.open_session(Some(sender));
        let endpoint = format!("event: endpoint\ndata: {path}?session={session}\n\n");
        let answers = stream::poll_fn(move |context| receiver.poll_recv(context));
        let messages = stream::select(answers, self.changes(Some(LIST_CHANGED.into())));
        events(
            Response::builder(),
            stream::iter([endpoint]).chain(messages.map(event)),
        )
    }

    fn post_to_stream(
        &self,
        persona: Persona,
        head: &Parts,
        message: &Message,
    ) -> Result<Response<Body>> {
        let Some(session) = head
            .uri
            .query()
            .and_then(|query| query.strip_prefix("session="))
        else {
            return empty(405);
        };
        let Some(Some(stream)) = self.sessions.lock().get(session).cloned() else {
            return empty(404);
        };
        match self.server.answer(persona, message) {
            Answer::Accepted => {}
            Answer::Done(notices, result) => {
                let mut messages = notices.into_iter().chain([result]);
                messages.try_for_each(|message| stream.send(message))?;
            }
            Answer::Refused(_, message) | Answer::Listening(message, _) => stream.send(message)?,
        }
        empty(202)
    }

    fn open_session(&self, stream: Option<mpsc::UnboundedSender<String>>) -> String {
        let session = format!("{:032x}", self.opened.fetch_add(1, Ordering::Relaxed));
        self.sessions.lock().insert(session.clone(), stream);
        session
    }

    /// `notice` at each change. It never ends.
    fn changes(&self, notice: Option<String>) -> impl Stream<Item = String> + use<> {
        let changes = stream::unfold(self.server.edition.subscribe(), |mut edition| async {
            edition.changed().await.ok().map(|()| ((), edition))
        });
        changes.filter_map(move |()| ready(notice.clone()))
    }
}

fn persona(path: &str) -> Option<Persona> {
    let mut segments = path.split('/').skip(1);
    Some(Persona {
        back: Back::from_str(segments.next()?, false).ok()?,
        tools: segments.next()?.parse().ok()?,
        seed: segments.next()?.parse().ok()?,
    })
}

fn header<'a>(head: &'a Parts, name: &str) -> Option<&'a str> {
    head.headers.get(name)?.to_str().ok()
}

fn event(message: String) -> String {
    ["event: message\ndata: ", &message, "\n\n"].concat()
}

fn empty(status: u16) -> Result<Response<Body>> {
    Ok(Response::builder().status(status).body(Body::empty())?)
}

fn refuse(message: Option<&Message>, code: i32, reason: &str) -> Result<Response<Body>> {
    let id = message.and_then(|message| message.id);
    json(Response::builder().status(400), error(id, code, reason))
}

fn json(response: Builder, message: String) -> Result<Response<Body>> {
    let response = response.header("content-type", "application/json");
    Ok(response.body(message.into())?)
}

fn events(
    response: Builder,
    events: impl Stream<Item = String> + Send + 'static,
) -> Result<Response<Body>> {
    let response = response.header("content-type", "text/event-stream");
    Ok(response.body(Body::from_stream(events.map(Ok::<_, Infallible>)))?)
}
