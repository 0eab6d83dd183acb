//! One client on a pair of pipes, in either era.

use std::{future::poll_fn, sync::Arc, time::Duration};

use futures_util::{StreamExt, stream::select_all};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    time::{sleep, timeout},
};

use super::{
    Front,
    exchange::{Exchange, pump},
    modern,
    session::{Sender, Session, SessionKind},
};
use crate::{
    route::Endpoint,
    wire::{
        Document, Failure, Field, Frame, Kind, LineReader, Malformed, Message, Method, Request,
        Revision,
    },
};

/// How long calls may still take once the input has ended, as it does after a piped script.
const AFTER_INPUT: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(10);

impl Front {
    pub async fn serve_stdio(self: Arc<Self>, input: impl AsyncRead, output: impl AsyncWrite) {
        let id = format!("stdio-{:x}", fastrand::u128(..));
        let session = Session::new(
            &self,
            (&id, 0),
            SessionKind::Stdio,
            Endpoint::Merged,
            Arc::default(),
            (),
        );
        self.registry.add(session.clone());
        let _counted = self.connections.token();
        let attachment = session.main.attach(None);
        let mut output = Box::pin(output);
        let write = async {
            while let Some(lines) = poll_fn(|context| attachment.poll_take(context)).await {
                lines.write_to(&mut output).await?;
            }
            std::io::Result::Ok(())
        };
        let read = async {
            self.read_lines(&session, Box::pin(input)).await;
            self.registry.end(&session);
            std::future::pending().await
        };
        tokio::select! {
            _ = write => {}
            () = read => {}
        }
        self.registry.end(&session);
    }

    async fn read_lines(self: &Arc<Self>, session: &Arc<Session>, input: impl AsyncRead + Unpin) {
        let limits = self.context().message_limits();
        let replies = tokio_util::task::TaskTracker::new();
        let mut lines = LineReader::new(input, limits.bytes);
        while let Ok(Some(line)) = lines.next().await {
            let line =
                line.map_err(|too_long| Malformed::new(None, Failure::invalid_request(too_long)));
            let stream = session.main.clone();
            match line.and_then(|line| Frame::parse(line, limits)) {
                Ok(Frame::Batch(batch)) => drop(replies.spawn(self.answer_batch(session, batch))),
                Ok(Frame::Single(message)) => {
                    let stands = message.method() == Method::Listen.name();
                    if let Some(exchange) = self.receive_line(session, message) {
                        let reply = async move { pump(exchange, &stream).await };
                        drop(if stands {
                            tokio::spawn(reply)
                        } else {
                            replies.spawn(reply)
                        });
                    }
                }
                Err(malformed) => stream.send(&malformed.into_message()),
            }
            while session.main.is_full() {
                sleep(POLL).await;
            }
            tokio::task::coop::consume_budget().await;
        }
        replies.close();
        let _ = timeout(AFTER_INPUT, replies.wait()).await;
    }

    fn receive_line(
        self: &Arc<Self>,
        session: &Arc<Session>,
        message: Message,
    ) -> Option<Exchange> {
        let sender = Sender {
            principal: session.principal(),
            headers: None,
        };
        if message.kind() != Kind::Request {
            return session.receive(Ok(message), sender);
        }
        let mut request = match Request::parse(message) {
            Ok(request) => request,
            Err(malformed) => return Some(Exchange::refusal(malformed)),
        };
        let is_half_modern = || {
            session.client().is_none()
                && (request.get(Field::Capabilities).is_some()
                    || request.method == Method::Discover)
        };
        if !modern::is_modern(&request) && !is_half_modern() {
            return Some(session.begin(request, sender));
        }
        Some(
            match modern::read_client(&mut request, &session.endpoint, None) {
                Ok(client) => self
                    .begin_modern(request, client, session.caller(sender))
                    .within(session),
                Err(failure) => Exchange::refusal(Malformed::new(request.message.id(), failure)),
            },
        )
    }

    /// The responses to a batch go back as one line; everything else goes as it comes.
    fn answer_batch(
        self: &Arc<Self>,
        session: &Arc<Session>,
        batch: Document,
    ) -> impl Future<Output = ()> + use<> {
        let stream = session.main.clone();
        let mut exchanges = Vec::new();
        match self.check_batch(
            &batch,
            session
                .client()
                .map_or(Revision::Jul2026, |client| client.revision),
        ) {
            Ok(()) => Frame::Batch(batch).for_each(|message| {
                exchanges.extend(session.receive(
                    message,
                    Sender {
                        principal: session.principal(),
                        headers: None,
                    },
                ));
            }),
            Err(malformed) => stream.send(&malformed.into_message()),
        }
        async move {
            let mut merged = select_all(exchanges);
            let mut responses = Vec::new();
            while let Some(outgoing) = merged.next().await {
                match outgoing.message.kind() {
                    Kind::Result | Kind::Error => responses.push(outgoing.message),
                    Kind::Request | Kind::Notification => stream.send(&outgoing.message),
                }
            }
            stream.send_batch(&responses);
        }
    }
}
