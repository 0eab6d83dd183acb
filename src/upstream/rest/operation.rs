//! One operation: what its tool takes, and where each argument goes.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use http::{HeaderName, Method};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::{
    document::{items, resolve},
    encode::{Style, place_name},
    schema::{Input, InputSchema},
    template::Template,
};
use crate::config::{RestPlace, ServerConfig};

/// The argument that holds the request's body.
pub(super) const BODY: &str = "body";

/// Headers that no argument may set. OpenAPI says to ignore the first three as parameters; the
/// others route or frame the request.
const RESERVED_HEADERS: [&str; 13] = [
    "accept",
    "content-type",
    "authorization",
    "accept-encoding",
    "connection",
    "content-length",
    "cookie",
    "expect",
    "host",
    "proxy-authorization",
    "te",
    "transfer-encoding",
    "upgrade",
];

pub(super) struct Operation {
    pub(super) method: Method,
    pub(super) base: Arc<Url>,
    pub(super) template: Template,
    pub(super) parameters: Vec<Parameter>,
    pub(super) body: Option<Body>,
    pub(super) schema: InputSchema,
}

pub(super) struct Parameter {
    /// The name in the request.
    pub(super) name: String,
    /// The name in the tool's arguments, which differs when two places share a name.
    pub(super) argument: String,
    pub(super) place: RestPlace,
    pub(super) style: Style,
    pub(super) is_integer: bool,
}

pub(super) struct Body {
    pub(super) media_type: String,
    pub(super) format: Format,
}

pub(super) enum Format {
    Json,
    /// URL-encoded, with the styles of the fields that declare one.
    Form(HashMap<String, Style>),
    Multipart {
        files: Vec<String>,
    },
    /// A string, sent as it is.
    Text,
}

/// Reads Parameter Objects, of which a later one replaces an earlier one of its name and place.
pub(super) fn parameters<'a>(
    document: &'a Value,
    lists: [&'a Value; 2],
    template: &Template,
    is_open: impl Fn(RestPlace, &str) -> bool,
    has_body: bool,
) -> Result<(Vec<Parameter>, Vec<Input<'a>>), String> {
    // A placeholder is an argument even when nothing describes it.
    let placeholders = template
        .names()
        .map(|name| ((RestPlace::Path, name), &Value::Null));
    let mut declared: IndexMap<_, _> = placeholders.collect();
    for object in lists.into_iter().flat_map(items) {
        let object = resolve(document, object)?;
        let place = RestPlace::deserialize(&object["in"]).ok();
        let key = place.zip(object["name"].as_str());
        let (place, name) = key.ok_or("a parameter has no `name`, or no valid `in`")?;
        if declared.contains_key(&(place, name)) || is_open(place, name) {
            declared.insert((place, name), object);
        }
    }

    let mut taken: HashSet<_> = has_body.then(|| BODY.to_owned()).into_iter().collect();
    let read = declared.into_iter().map(|((place, name), object)| {
        let mut argument = name.to_owned();
        while !taken.insert(argument.clone()) {
            argument = format!("{}_{argument}", place_name(place));
        }
        let content = object["content"]
            .as_object()
            .and_then(|types| types.iter().next());
        let (style, schema) = match content {
            Some((media, holder)) if is_json(media) => (Style::Json, &holder["schema"]),
            Some((_, holder)) => (Style::Field, &holder["schema"]),
            None => (Style::declared(object, place), &object["schema"]),
        };
        let input = Input {
            name: argument.clone(),
            schema: Some(schema).filter(|schema| !schema.is_null()),
            description: object["description"].as_str(),
            required: place == RestPlace::Path || object["required"] == true,
        };
        let name = name.to_owned();
        (
            Parameter {
                name,
                argument,
                place,
                style,
                is_integer: resolve(document, schema)
                    .is_ok_and(|schema| schema["type"] == "integer"),
            },
            input,
        )
    });
    Ok(read.unzip())
}

/// Whether a parameter outside the path is the caller's to set, rather than the gateway's.
pub(super) fn is_open(
    config: &ServerConfig,
    fixed_query: &str,
    place: RestPlace,
    name: &str,
) -> bool {
    let same = |other: &str| other.eq_ignore_ascii_case(name);
    match place {
        RestPlace::Path => false,
        RestPlace::Query => {
            !form_urlencoded::parse(fixed_query.as_bytes()).any(|pair| same(&pair.0))
        }
        RestPlace::Header => {
            let supplied = config.headers.keys().chain(config.forward.headers.keys());
            let mut closed = supplied.map(String::as_str).chain(RESERVED_HEADERS);
            HeaderName::try_from(name).is_ok() && !closed.any(same)
        }
        RestPlace::Cookie => {
            let supplied = config.headers.iter();
            let supplied = supplied.filter(|(header, _)| header.eq_ignore_ascii_case("cookie"));
            let cookies = supplied.flat_map(|(_, cookies)| cookies.0.split(';'));
            !cookies
                .filter_map(|cookie| cookie.trim().split('=').next())
                .any(same)
        }
    }
}

/// Reads a Request Body Object, taking the media type that suits JSON arguments best.
pub(super) fn body<'a>(
    document: &'a Value,
    object: &'a Value,
) -> Result<Option<(Body, Input<'a>)>, String> {
    let object = resolve(document, object)?;
    let offers = object["content"].as_object().into_iter().flatten();
    let offers = offers.map(|(media, holder)| (media, holder, format(document, media, holder)));
    let best = offers.min_by_key(|(media, _, format)| match format {
        Format::Json if essence(media) == "application/json" => 0,
        Format::Json => 1,
        Format::Form(_) => 2,
        Format::Multipart { .. } => 3,
        Format::Text => 4,
    });
    Ok(best.map(|(media, holder, format)| {
        let (schema, concrete) = match format {
            Format::Text => (None, "text/plain"),
            _ => (Some(&holder["schema"]), "application/json"),
        };
        let input = Input {
            name: BODY.into(),
            schema,
            description: object["description"].as_str(),
            required: object["required"] == true,
        };
        let media_type = if media.contains('*') { concrete } else { media }.to_owned();
        (Body { media_type, format }, input)
    }))
}

fn format(document: &Value, media: &str, holder: &Value) -> Format {
    match essence(media).as_str() {
        "application/x-www-form-urlencoded" => {
            let encodings = holder["encoding"].as_object().into_iter().flatten();
            let styled =
                encodings.filter(|(_, of)| of.get("style").or(of.get("explode")).is_some());
            let style =
                |(name, of): (&String, _)| (name.clone(), Style::declared(of, RestPlace::Query));
            Format::Form(styled.map(style).collect())
        }
        "multipart/form-data" => {
            let resolved = |schema| resolve(document, schema).unwrap_or(schema);
            let fields = resolved(&holder["schema"])["properties"].as_object();
            let files = fields.into_iter().flatten().filter(|(_, field)| {
                let field = resolved(field);
                let item = field.get("items").unwrap_or(field);
                item["format"] == "binary" || item.get("contentMediaType").is_some()
            });
            let files = files.map(|(name, _)| name.clone()).collect();
            Format::Multipart { files }
        }
        "*/*" | "application/*" => Format::Json,
        _ if is_json(media) => Format::Json,
        _ => Format::Text,
    }
}

fn essence(media: &str) -> String {
    media
        .split(';')
        .next()
        .unwrap_or_default()
        .trim()
        .to_lowercase()
}

fn is_json(media: &str) -> bool {
    let essence = essence(media);
    essence.ends_with("/json") || essence.ends_with("+json")
}
