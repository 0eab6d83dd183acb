//! An HTTP response as a `CallToolResult`.

use base64::{Engine, prelude::BASE64_STANDARD};
use encoding_rs::{Encoding, UTF_8};
use http::header;
use mime::Mime;
use serde_json::{Value, json};

use super::exchange::Reply;

/// A tool error that says `message`.
pub(super) fn failure(message: &str) -> Vec<u8> {
    result(text_block(message), true)
}

/// The body as one content block. `hide` removes credentials from text.
pub(super) fn of_reply(reply: &Reply, hide: impl Fn(&str) -> String) -> Vec<u8> {
    let field = |name| reply.headers.get(name)?.to_str().ok();
    let media = field(header::CONTENT_TYPE).and_then(|media| media.parse().ok());
    let media: Mime = media.unwrap_or(mime::TEXT_PLAIN);
    let charset = media.get_param(mime::CHARSET);
    let encoding = charset.and_then(|label| Encoding::for_label(label.as_str().as_bytes()));
    let (text, _, malformed) = encoding.unwrap_or(UTF_8).decode(&reply.body);

    let status = format!("HTTP {}", reply.status);
    if !reply.status.is_success() {
        let location = field(header::LOCATION).map(|to| format!("Not followed to {to}\n"));
        let wait = field(header::RETRY_AFTER).map(|time| format!("Retry-After: {time}\n"));
        let notes: String = [location, wait].into_iter().flatten().collect();
        return failure(hide(&format!("{status}\n{notes}{text}")).trim_end());
    }

    let kind = media.type_();
    let media_type = media.essence_str();
    let data = || BASE64_STANDARD.encode(&reply.body);
    let block = if reply.body.is_empty() {
        text_block(&status)
    } else if (kind == mime::IMAGE || kind == mime::AUDIO) && media.suffix() != Some(mime::XML) {
        json!({"type": kind.as_str(), "data": data(), "mimeType": media_type})
    } else if malformed && kind != mime::TEXT && !media_type.ends_with("json") {
        let uri = hide(&(reply.url.origin().ascii_serialization() + reply.url.path()));
        json!({"type": "resource", "resource": {"uri": uri, "mimeType": media_type, "blob": data()}})
    } else {
        text_block(&hide(&text))
    };
    result(block, false)
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn result(block: Value, is_error: bool) -> Vec<u8> {
    format!(r#"{{"content":[{block}],"isError":{is_error}}}"#).into_bytes()
}
