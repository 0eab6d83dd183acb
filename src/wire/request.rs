//! A request, with the fields that routing needs read once.

use std::borrow::Cow;

use bytes::Bytes;

use super::{Edits, Failure, Json, Malformed, Message, Method, json::AmbiguousKey, scan::Span};

/// Reserved keys of `_meta`.
pub(crate) mod meta {
    pub const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
    pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
    pub const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
    pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
    pub const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";
    pub const RELATED_TASK: &str = "io.modelcontextprotocol/related-task";
}

/// The members of `params`, and then of `params._meta`, that the gateway reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Field {
    Name,
    Arguments,
    Meta,
    Uri,
    Reference,
    RequestState,
    InputResponses,
    Task,
    TaskId,
    Version,
    Capabilities,
    ClientInfo,
    ProgressToken,
    LogLevel,
    Traceparent,
    RelatedTask,
}

impl Field {
    /// What a modern request says in place of a handshake.
    pub const ABOUT_CLIENT: [Self; 4] = [
        Self::Version,
        Self::Capabilities,
        Self::ClientInfo,
        Self::LogLevel,
    ];
}

const PARAMS: [&str; 9] = [
    "name",
    "arguments",
    "_meta",
    "uri",
    "ref",
    "requestState",
    "inputResponses",
    "task",
    "taskId",
];
const META: [&str; 7] = [
    meta::VERSION,
    meta::CAPABILITIES,
    meta::CLIENT_INFO,
    "progressToken",
    meta::LOG_LEVEL,
    "traceparent",
    meta::RELATED_TASK,
];

type Fields = [Span; PARAMS.len() + META.len()];

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub message: Message,
    pub method: Method,
    fields: Fields,
}

impl Request {
    pub fn parse(mut message: Message) -> Result<Self, Malformed> {
        message.ensure_params();
        let method = Method::parse(&message.method());
        match read_fields(message.body(), method) {
            Ok(fields) => Ok(Self {
                message,
                method,
                fields,
            }),
            Err(ambiguous) => Err(Malformed::new(
                message.id(),
                Failure::invalid_request(ambiguous),
            )),
        }
    }

    /// A request of the gateway's own.
    pub fn new(method: Method, params: impl AsRef<[u8]>) -> Self {
        let message = Message::request(method.name(), params);
        let fields = read_fields(message.body(), method).unwrap_or_default();
        Self {
            message,
            method,
            fields,
        }
    }

    pub fn id(&self) -> Bytes {
        self.message.id().map(Json::share).unwrap_or_default()
    }

    /// A field as it arrived. `null` counts as absent.
    pub fn get(&self, field: Field) -> Option<Json<'_>> {
        let value = self.message.document.at(self.fields[field as usize]);
        (!value.raw().is_empty() && !value.is_null()).then_some(value)
    }

    pub fn get_str(&self, field: Field) -> Option<Cow<'_, str>> {
        self.get(field)?.as_str()
    }

    /// The string that names the request's target.
    pub fn target_name(&self) -> Result<Cow<'_, str>, Failure> {
        let field = self.method.naming_field().unwrap_or(Field::Name);
        self.get_str(field).ok_or_else(|| {
            let method = self.method.name();
            let key = key_of(field);
            Failure::invalid_params(format!("{method} needs a string \"{key}\" in its params"))
        })
    }

    pub fn set(&mut self, field: Field, text: impl AsRef<[u8]>) {
        let key = key_of(field);
        let text = text.as_ref();
        let span = self.fields[field as usize];
        if !span.range().is_empty() {
            self.message
                .edits
                .replace(self.message.document.at(span), text);
            return;
        }
        let (params, edits) = self.message.edit();
        if (field as usize) < PARAMS.len() {
            edits.set(params, key, text);
        } else {
            edits.add_meta(params, key, text);
        }
    }

    /// Removes fields that the request arrived with.
    pub fn remove(&mut self, fields: &[Field]) {
        let present = |field: &&Field| !self.fields[**field as usize].range().is_empty();
        let mut keys: [smallvec::SmallVec<[&str; 4]>; 2] = Default::default();
        for field in fields.iter().filter(present) {
            keys[usize::from(*field as usize >= PARAMS.len())].push(key_of(*field));
        }
        if !keys[1].is_empty() {
            let meta = self.message.document.at(self.fields[Field::Meta as usize]);
            self.message.edits.remove(meta, &keys[1]);
        }
        if !keys[0].is_empty() {
            let (params, edits) = self.message.edit();
            edits.remove(params, &keys[0]);
        }
    }

    /// A field together with the edits, for changes inside it.
    pub fn edit(&mut self, field: Field) -> (Json<'_>, &mut Edits) {
        (
            self.message.document.at(self.fields[field as usize]),
            &mut self.message.edits,
        )
    }

    /// Applies the edits, so that reading sees them.
    pub fn commit(&mut self) {
        self.message.commit();
        self.fields = read_fields(self.message.body(), self.method).unwrap_or_default();
    }
}

fn key_of(field: Field) -> &'static str {
    PARAMS
        .iter()
        .chain(&META)
        .nth(field as usize)
        .copied()
        .unwrap_or_default()
}

fn read_fields(params: Json, method: Method) -> Result<Fields, AmbiguousKey> {
    let mut found = [None; PARAMS.len()];
    if method == Method::Other {
        // An unknown method's parameters are its own business.
        [found[Field::Meta as usize]] = params.pick(["_meta"])?;
    } else {
        found = params.pick(PARAMS)?;
    }
    let in_meta = found[Field::Meta as usize]
        .map(|meta| meta.pick(META))
        .transpose()?;
    let mut fields = Fields::default();
    for (field, value) in fields
        .iter_mut()
        .zip(found.iter().chain(in_meta.iter().flatten()))
    {
        *field = value.map(|value| value.span).unwrap_or_default();
    }
    Ok(fields)
}
