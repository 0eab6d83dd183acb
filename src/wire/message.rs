//! The JSON-RPC envelope.

use std::{borrow::Cow, fmt::Display};

use bytes::Bytes;

use super::{
    Document, Edits, Failure, Json, Rope, code,
    scan::{Span, SyntaxError},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Request,
    Notification,
    Result,
    Error,
}

/// One message, with the changes that will be made when it is written.
#[derive(Clone, Debug)]
pub(crate) struct Message {
    pub(super) document: Document,
    pub(super) edits: Edits,
    kind: Kind,
    id: Option<Span>,
    method: Option<Span>,
    body: Option<Span>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct MessageLimits {
    pub bytes: usize,
    pub nesting: usize,
}

/// What one line, body or event holds.
pub(crate) enum Frame {
    Single(Message),
    Batch(Document),
}

/// Input that is no JSON-RPC message, with its id if that could be read.
#[derive(Debug)]
pub(crate) struct Malformed {
    pub id: Option<Bytes>,
    pub failure: Failure,
}

impl Malformed {
    pub fn new(id: Option<Json>, failure: Failure) -> Self {
        Self {
            id: id.filter(|id| is_id(*id)).map(Json::share),
            failure,
        }
    }

    /// An error that stands in for an unreadable response, so that its call doesn't wait in vain.
    /// Serializers put a response's id first or last.
    pub fn broken_response(&self, bytes: &[u8]) -> Option<Message> {
        let text = String::from_utf8_lossy(bytes.get(..64).unwrap_or(bytes));
        let (head, _) = text
            .split_once(r#""result""#)
            .or_else(|| text.split_once(r#""error""#))?;
        let head = head.strip_prefix('{').filter(|head| {
            head.contains("\"2.0\"") || !head.contains(':') || head.starts_with("\"id\"")
        })?;
        let tail = String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(48)..]);
        let tail = tail.trim_end().strip_suffix('}').unwrap_or_default();
        let tail = tail.rsplit(['}', ']']).next().unwrap_or_default();
        let (_, id) = head
            .split_once(r#""id":"#)
            .or_else(|| tail.split_once(r#""id":"#))?;
        let id: u64 = id.split(',').next()?.trim().parse().ok()?;
        let cause = format!("The server's response could not be read. {}", self.failure);
        Some(Failure::internal("lost", cause).into_message(id.to_string().as_bytes()))
    }

    pub fn into_message(self) -> Message {
        self.failure
            .into_message(self.id.as_deref().unwrap_or(b"null"))
    }
}

fn is_id(id: Json) -> bool {
    id.is_string() || id.is_number()
}

impl Frame {
    pub fn parse(bytes: Bytes, limits: MessageLimits) -> Result<Self, Malformed> {
        let document = Document::parse(bytes, limits.nesting).map_err(|error| {
            let failure = match error {
                SyntaxError::Json(_) | SyntaxError::Utf8 => {
                    Failure::new(code::PARSE_ERROR, format!("Parse error: {error}"))
                }
                SyntaxError::TooDeep | SyntaxError::TooLong => Failure::invalid_request(error),
            };
            Malformed::new(None, failure)
        })?;
        if document.root().is_array() {
            Ok(Self::Batch(document))
        } else {
            Message::from_document(document).map(Self::Single)
        }
    }

    pub fn for_each(self, mut visit: impl FnMut(Result<Message, Malformed>)) {
        match self {
            Self::Single(message) => visit(Ok(message)),
            Self::Batch(batch) => {
                let parse = |item: Json| Message::from_document(item.to_document());
                batch.root().elements().map(parse).for_each(visit);
            }
        }
    }
}

impl Message {
    fn from_document(document: Document) -> Result<Self, Malformed> {
        let root = document.root();
        let refuse = |cause: &dyn Display| {
            // A response's id is from the other side's numbering.
            let is_response =
                root.get("method").is_none() && root.get("result").or(root.get("error")).is_some();
            let id = root
                .pick(["id"])
                .ok()
                .and_then(|[id]| id)
                .filter(|_| !is_response);
            Malformed::new(id, Failure::invalid_request(cause))
        };
        let [version, id, method, params, result, error] = root
            .pick(["jsonrpc", "id", "method", "params", "result", "error"])
            .map_err(|ambiguous| refuse(&ambiguous))?;
        if !version.is_some_and(|version| version.is("2.0")) {
            return Err(refuse(&r#"a message is an object with "jsonrpc": "2.0""#));
        }
        // Some serializers write an absent member as null.
        let [params, result, error] = [params, result, error].map(|v| v.filter(|v| !v.is_null()));
        let (kind, body) = match (method, result, error) {
            (Some(method), None, None) if method.is_string() => (
                if id.is_some() {
                    Kind::Request
                } else {
                    Kind::Notification
                },
                params,
            ),
            (None, Some(_), None) => (Kind::Result, result),
            (None, None, Some(_)) => (Kind::Error, error),
            _ => {
                return Err(refuse(
                    &r#"a message has a string "method", a "result" or an "error""#,
                ));
            }
        };
        if matches!(kind, Kind::Request | Kind::Result) && !id.is_some_and(is_id) {
            return Err(refuse(&r#""id" must be a string or a number"#));
        }
        if body.is_some_and(|body| !body.is_object()) {
            return Err(refuse(&r#""params", "result" and "error" must be objects"#));
        }
        let [id, method, body] = [id, method, body].map(|value| value.map(|value| value.span));
        Ok(Self {
            document,
            edits: Edits::default(),
            kind,
            id,
            method,
            body,
        })
    }

    fn compose(parts: &[&[u8]]) -> Self {
        Self::from_trusted(parts.concat().into())
    }

    fn from_trusted(text: Bytes) -> Self {
        Self::from_document(Document::trusted(text)).unwrap_or_else(Malformed::into_message)
    }

    /// A request whose id is set when it is sent. `method` needs no escaping.
    pub fn request(method: &str, params: impl AsRef<[u8]>) -> Self {
        let head = br#"{"jsonrpc":"2.0","id":0,"method":""#;
        Self::compose(&[
            head,
            method.as_bytes(),
            br#"","params":"#,
            params.as_ref(),
            b"}",
        ])
    }

    pub fn notification(method: &str, params: impl AsRef<[u8]>) -> Self {
        let head = br#"{"jsonrpc":"2.0","method":""#;
        Self::compose(&[
            head,
            method.as_bytes(),
            br#"","params":"#,
            params.as_ref(),
            b"}",
        ])
    }

    /// A result whose id is set when it is sent.
    pub fn result(result: impl AsRef<[u8]>) -> Self {
        Self::result_around("", result, "")
    }

    /// The same for a result with a large part, which is copied only once.
    pub fn result_around(before: &str, part: impl AsRef<[u8]>, after: &str) -> Self {
        Self::compose(&[
            br#"{"jsonrpc":"2.0","id":0,"result":"#,
            before.as_bytes(),
            part.as_ref(),
            after.as_bytes(),
            b"}",
        ])
    }

    pub fn error(id: &[u8], error: impl AsRef<[u8]>) -> Self {
        Self::compose(&[
            br#"{"jsonrpc":"2.0","id":"#,
            id,
            br#","error":"#,
            error.as_ref(),
            b"}",
        ])
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn id(&self) -> Option<Json<'_>> {
        self.id.map(|span| self.document.at(span))
    }

    pub fn method(&self) -> Cow<'_, str> {
        self.method
            .and_then(|span| self.document.at(span).as_str())
            .unwrap_or_default()
    }

    /// The `params`, `result` or `error`, as it arrived. An absent one has no members.
    pub fn body(&self) -> Json<'_> {
        self.document.at(self.body.unwrap_or_default())
    }

    pub fn error_code(&self) -> Option<i64> {
        (self.kind == Kind::Error).then(|| self.body().get("code")?.as_i64())?
    }

    /// An error's message and code, for a log or another error.
    pub fn describe_error(&self) -> String {
        let text = self.body().get_str("message").unwrap_or_default();
        format!(
            "{text:.500} (code {})",
            self.error_code().unwrap_or_default()
        )
    }

    /// A quick way to rule out most small messages. A large one is quicker to walk than to search.
    pub fn may_hold_uris(&self) -> bool {
        let body = self.body().raw();
        let starts_key = |at: usize| {
            body.get(at + 1..)
                .is_some_and(|rest| rest.starts_with(b"uri\"") || rest.starts_with(b"_meta\""))
        };
        body.len() > 1024 || memchr::memchr_iter(b'"', body).any(starts_key)
    }

    pub fn size(&self) -> usize {
        self.document.bytes().len()
    }

    pub fn edit(&mut self) -> (Json<'_>, &mut Edits) {
        (
            self.document.at(self.body.unwrap_or_default()),
            &mut self.edits,
        )
    }

    pub fn set_id(&mut self, id: &[u8]) {
        match self.id {
            Some(span) => self.edits.replace(self.document.at(span), id),
            None => self.edits.set(self.document.root(), "id", id),
        }
    }

    /// Gives a request or notification an empty `params` if it has none, so that it can be edited.
    pub fn ensure_params(&mut self) {
        if self.body.is_none() {
            self.edits.set(self.document.root(), "params", "{}");
            self.commit();
        }
    }

    /// Applies the edits, so that reading sees them.
    pub fn commit(&mut self) {
        *self = Self::from_trusted(self.edits.apply(self.document.root()));
    }

    /// The body, with the edits applied.
    pub fn edited_body(&self) -> Bytes {
        self.edits.apply(self.body())
    }

    pub fn to_rope(&self) -> Rope {
        let mut out = Rope::default();
        self.edits.write(self.document.root(), false, &mut out);
        out
    }

    /// The messages as one array, on one line.
    pub fn batch<'a>(messages: impl IntoIterator<Item = &'a Self>) -> Rope {
        let mut out = Rope::default();
        for message in messages {
            out.push(if out.is_empty() { b"[" } else { b"," });
            message.edits.write(message.document.root(), true, &mut out);
        }
        out.push(b"]");
        out
    }

    /// Writes the message as one line, with its line break.
    pub fn write_line(&self, out: &mut Rope) {
        self.edits.write(self.document.root(), true, out);
        out.push(b"\n");
    }
}
