//! MCP's HTTP headers, and the mirroring of a tool's arguments into them.

use std::borrow::Cow;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, HeaderName, HeaderValue};

use super::{Failure, Json, code};

pub(crate) static SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
pub(crate) static VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub(crate) static METHOD: HeaderName = HeaderName::from_static("mcp-method");
pub(crate) static NAME: HeaderName = HeaderName::from_static("mcp-name");
pub(crate) static LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");
pub(crate) static TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");
pub(crate) static TRACESTATE: HeaderName = HeaderName::from_static("tracestate");
pub(crate) const PARAM_PREFIX: &str = "mcp-param-";

const ANNOTATION: &str = "x-mcp-header";

fn base64_payload(text: &str) -> Option<&str> {
    text.strip_prefix("=?base64?")?.strip_suffix("?=")
}

/// Writes any text as a header value, in base64 where it isn't plain.
pub(crate) fn encode(text: &str) -> HeaderValue {
    let printable = text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    let value = if printable && text.trim_ascii() == text && base64_payload(text).is_none() {
        HeaderValue::from_str(text)
    } else {
        HeaderValue::try_from(format!("=?base64?{}?=", BASE64_STANDARD.encode(text)))
    };
    value.unwrap_or(HeaderValue::from_static(""))
}

fn decode(value: &HeaderValue) -> Option<Cow<'_, str>> {
    let text = value.to_str().ok()?;
    match base64_payload(text) {
        Some(payload) => String::from_utf8(BASE64_STANDARD.decode(payload).ok()?)
            .ok()
            .map(Cow::Owned),
        None => Some(text.into()),
    }
}

/// Checks that a header mirrors the body: present once if `expected` is, and absent if not.
pub(crate) fn check(
    headers: &HeaderMap,
    name: &HeaderName,
    expected: Option<&str>,
    numeric: bool,
) -> Result<(), Failure> {
    let same = |sent: &str, expected: &str| {
        sent == expected || numeric && sent.parse::<f64>().is_ok_and(|n| expected.parse() == Ok(n))
    };
    let mut values = headers.get_all(name).iter();
    let cause = match (values.next(), values.next(), expected) {
        (None, _, None) => return Ok(()),
        (None, _, Some(expected)) => format!("is missing; send it with the value {expected:.200}"),
        (Some(_), Some(_), _) => "is repeated; send it once".to_owned(),
        (Some(_), None, None) => "has no counterpart in the body; leave it out".to_owned(),
        (Some(value), None, Some(expected)) => match decode(value) {
            Some(sent) if same(&sent, expected) => return Ok(()),
            Some(sent) => format!("is '{sent:.200}', but the body has '{expected:.200}'"),
            None => "is neither plain ASCII nor valid =?base64?...?=".to_owned(),
        },
    };
    Err(Failure::new(
        code::HEADER_MISMATCH,
        format!("Header mismatch: {name} {cause}"),
    ))
}

/// An argument that a tool's schema wants mirrored into an `Mcp-Param-*` header.
#[derive(Clone, Debug)]
pub(crate) struct Mirror {
    pub header: HeaderName,
    pub path: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("its x-mcp-header annotation {0}")]
pub(crate) struct InvalidMirror(&'static str);

impl Mirror {
    pub fn read_all(input_schema: Json) -> Result<Vec<Self>, InvalidMirror> {
        let mut mirrors = Vec::new();
        if memchr::memmem::find(input_schema.raw(), ANNOTATION.as_bytes()).is_some() {
            collect(input_schema, Some(&[]), &mut mirrors)?;
        }
        Ok(mirrors)
    }

    /// The argument as header text, and whether it is a number.
    pub fn value<'a>(&self, arguments: Option<Json<'a>>) -> Option<(Cow<'a, str>, bool)> {
        let value = arguments?.path(&self.path)?;
        if value.is_null() || value.is_object() || value.is_array() {
            return None;
        }
        let text = value
            .as_str()
            .or_else(|| Some(value.as_i64()?.to_string().into()));
        Some((text.unwrap_or(value.text().into()), value.is_number()))
    }
}

/// `path` leads from the root through `properties` alone; it is `None` anywhere else.
fn collect(
    schema: Json,
    path: Option<&[String]>,
    found: &mut Vec<Mirror>,
) -> Result<(), InvalidMirror> {
    schema
        .elements()
        .try_for_each(|element| collect(element, None, found))?;
    for member in schema.members() {
        if member.key.is(ANNOTATION) {
            found.push(annotated(schema, member.value, path, found)?);
        } else if member.key.is("properties") {
            for property in member.value.members() {
                let name = property.key.as_str().unwrap_or_default().into_owned();
                let longer = path.map(|path| [path, &[name]].concat());
                collect(property.value, longer.as_deref(), found)?;
            }
        } else if !["default", "const", "enum", "examples"]
            .iter()
            .any(|data| member.key.is(data))
        {
            collect(member.value, None, found)?;
        }
    }
    Ok(())
}

fn annotated(
    schema: Json,
    name: Json,
    path: Option<&[String]>,
    earlier: &[Mirror],
) -> Result<Mirror, InvalidMirror> {
    let path = path
        .filter(|path| !path.is_empty())
        .ok_or(InvalidMirror("is not on a property"))?;
    let header = (name.as_str().filter(|name| !name.is_empty()))
        .and_then(|name| HeaderName::try_from(format!("{PARAM_PREFIX}{name}")).ok())
        .ok_or(InvalidMirror("is not a header name"))?;
    let primitive = |kind: Json| ["string", "integer", "boolean"].iter().any(|k| kind.is(k));
    let typed = |kind: Json| {
        let nullable = || kind.elements().all(|one| primitive(one) || one.is("null"));
        primitive(kind) || kind.elements().any(primitive) && nullable()
    };
    if !schema.get("type").is_some_and(typed) {
        return Err(InvalidMirror("is not on a string, integer or boolean"));
    }
    if earlier.iter().any(|mirror| mirror.header == header) {
        return Err(InvalidMirror("is used twice"));
    }
    Ok(Mirror {
        header,
        path: path.to_vec(),
    })
}
