//! A mock's SSE responses.

use std::{convert::Infallible, sync::Arc};

use axum::{body::Body, response::Response};
use futures_util::{StreamExt, stream};
use tokio::sync::{Mutex, mpsc};

use crate::support::shared::server::{BREAK, Link, Switches};

/// Messages that wait for a response to carry them. They outlive a broken one.
pub(super) type Source = Arc<Mutex<mpsc::Receiver<String>>>;

/// Sends `opening` and then the messages, until a break or a crash. Events get ids under `name`.
pub(super) fn respond(
    link: &Link,
    source: Source,
    opening: String,
    name: Option<String>,
    switches: &Switches,
) -> Response {
    let messages = stream::unfold(source, async |source| {
        let message = source.lock().await.recv().await?;
        (message != BREAK).then_some((message, source))
    });
    let template = template(switches).to_owned();
    let events = messages.map(move |message| {
        let id = name
            .iter()
            .map(|name| format!("id: {name}/{}\n", fastrand::u64(..)));
        id.collect::<String>() + &template.replacen("{}", &message, 1)
    });
    let split = switches.split.unwrap_or(usize::MAX);
    let chunks = stream::iter([opening])
        .chain(events)
        .flat_map(move |text| {
            stream::iter(Vec::from_iter(text.as_bytes().chunks(split).map(Vec::from)))
        })
        .then(async |chunk| {
            // Lets each chunk be written by itself.
            tokio::task::yield_now().await;
            Ok::<_, Infallible>(chunk)
        })
        .take_until(link.crashed.clone().cancelled_owned());
    let kind = switches.content_type.as_deref();
    Response::builder()
        .header("content-type", kind.unwrap_or("text/event-stream"))
        .body(Body::from_stream(chunks))
        .unwrap()
}

pub(super) fn template(switches: &Switches) -> &str {
    let frame = switches.frame.as_deref();
    frame.unwrap_or("event: message\ndata: {}\n\n")
}
