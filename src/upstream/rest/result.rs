//! An HTTP response as a `CallToolResult`.

use base64::{Engine, prelude::BASE64_STANDARD};
use encoding_rs::{Encoding, UTF_8};
use http::{HeaderMap, header};
use mime::Mime;
use serde_json::json;

use super::{credentials::Credentials, exchange::Reply};
use crate::wire::{Message, quote};

/// A tool error that says `message`.
pub(super) fn failure(message: &str) -> Message {
    text_result(message, true)
}

/// The body as one content block, without the credentials that the request `sent`.
pub(super) fn of_reply(reply: &Reply, credentials: &Credentials, sent: &HeaderMap) -> Message {
    let field = |name| reply.headers.get(name)?.to_str().ok();
    let media = field(header::CONTENT_TYPE).and_then(|media| media.parse().ok());
    let media: Mime = media.unwrap_or(mime::TEXT_PLAIN);
    let charset = media.get_param(mime::CHARSET);
    let encoding = charset.and_then(|label| Encoding::for_label(label.as_str().as_bytes()));
    let (text, _, malformed) = encoding.unwrap_or(UTF_8).decode(&reply.body);

    let status = || format!("HTTP {}", reply.status);
    if !reply.status.is_success() {
        let location = field(header::LOCATION).map(|to| format!("Not followed to {to}\n"));
        let wait = field(header::RETRY_AFTER).map(|time| format!("Retry-After: {time}\n"));
        let notes: String = [location, wait].into_iter().flatten().collect();
        let text = format!("{}\n{notes}{text}", status());
        return failure(credentials.hide(&text, sent).trim_end());
    }

    let kind = media.type_();
    let media_type = media.essence_str();
    let data = || BASE64_STANDARD.encode(&reply.body);
    let block = if reply.body.is_empty() {
        return text_result(&status(), false);
    } else if (kind == mime::IMAGE || kind == mime::AUDIO) && media.suffix() != Some(mime::XML) {
        json!({"type": kind.as_str(), "data": data(), "mimeType": media_type})
    } else if malformed && kind != mime::TEXT && !media_type.ends_with("json") {
        let uri = reply.url.origin().ascii_serialization() + reply.url.path();
        let uri = credentials.hide(&uri, sent);
        json!({"type": "resource", "resource": {"uri": uri, "mimeType": media_type, "blob": data()}})
    } else {
        return text_result(&credentials.hide(&text, sent), false);
    };
    Message::result(format!(r#"{{"content":[{block}],"isError":false}}"#))
}

fn text_result(text: &str, is_error: bool) -> Message {
    Message::result_around(
        r#"{"content":[{"type":"text","text":"#,
        quote(text),
        &format!(r#"}}],"isError":{is_error}}}"#),
    )
}
