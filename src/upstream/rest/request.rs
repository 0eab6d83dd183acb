//! A call's arguments as an HTTP request.

use http::{HeaderMap, HeaderName, HeaderValue, header};
use indexmap::IndexMap;

use serde_json::{Map, Value, value::RawValue};
use url::Url;

use super::{
    encode::{Shape, Style, text},
    exchange::Request,
    operation::{BODY, Body, Format, Operation, Parameter},
};
use crate::{config::RestPlace, seal::random_id, urls::escape};

type Arguments<'a> = IndexMap<String, &'a RawValue>;

/// Validates and encodes `arguments`. The error tells the caller what to change.
pub(super) fn build(
    operation: &Operation,
    arguments: &[u8],
    supplied: HeaderMap,
) -> Result<Request, String> {
    let arguments = validate(operation, arguments)?;
    let given = operation.parameters.iter();
    let given = given.filter_map(|parameter| {
        let value = *arguments.get(&parameter.argument)?;
        Some((
            parameter,
            if parameter.is_integer {
                without_fraction(value)
            } else {
                value
            },
        ))
    });
    let given: Vec<_> = given.collect();

    let mut request = Request::new(operation.method.clone(), address(operation, &given)?);
    let mut headers = headers(&given, supplied)?;
    if let Some((body, value)) = operation.body.as_ref().zip(arguments.get(BODY)) {
        let (media_type, content) = content(body, value)?;
        let media_type = media_type
            .try_into()
            .map_err(|_| "the body's media type is invalid")?;
        headers.insert(header::CONTENT_TYPE, media_type);
        request.body = content.into();
    }
    if request.body.is_empty() && matches!(operation.method.as_str(), "POST" | "PUT" | "PATCH") {
        // Some servers answer 411 without it.
        headers.insert(header::CONTENT_LENGTH, 0.into());
    }
    request.headers = headers;
    Ok(request)
}

/// JSON Schema takes `10.0` for an integer, as some models write one, and an API's parser doesn't.
fn without_fraction(value: &RawValue) -> &RawValue {
    let whole = value.get().trim_end_matches('0').strip_suffix('.');
    whole
        .and_then(|whole| serde_json::from_str(whole).ok())
        .unwrap_or(value)
}

fn validate<'a>(operation: &Operation, json: &'a [u8]) -> Result<Arguments<'a>, String> {
    let mut raw: Arguments = serde_json::from_slice(json).map_err(|error| error.to_string())?;
    let mut parsed: Map<_, _> = serde_json::from_slice(json).map_err(|error| error.to_string())?;
    // Models write null for an argument that they mean to leave out.
    parsed.retain(|_, value| !value.is_null());
    raw.retain(|name, _| parsed.contains_key(name));

    operation.schema.check(&Value::Object(parsed))?;
    Ok(raw)
}

/// The base address with a path and query added; nothing here can touch its host.
fn address(operation: &Operation, given: &[(&Parameter, &RawValue)]) -> Result<Url, String> {
    let placed = |place| {
        given
            .iter()
            .filter(move |(parameter, _)| parameter.place == place)
    };
    let (path, query) = operation.template.expand(|name| {
        let found = placed(RestPlace::Path).find(|(parameter, _)| parameter.name == name);
        let found = found.map(|(parameter, value)| parameter.style.joined(name, value, escape));
        found.unwrap_or_default()
    })?;

    let mut url = Url::clone(&operation.base);
    if !path.is_empty() {
        let base = operation.base.path().trim_end_matches('/');
        url.set_path(&format!("{base}/{}", path.trim_start_matches('/')));
    }
    let mut parts = vec![query, operation.base.query().unwrap_or_default().to_owned()];
    let fixed = parts.join("&");
    let fixed: Vec<_> = form_urlencoded::parse(fixed.as_bytes()).collect();
    for (parameter, value) in placed(RestPlace::Query) {
        for (name, value) in parameter.style.pairs(&parameter.name, value) {
            // The caller names the members of an exploded object.
            let argument = &parameter.argument;
            if fixed
                .iter()
                .any(|(taken, _)| taken.eq_ignore_ascii_case(&name))
            {
                return Err(format!("{argument}: `{name}` is set by the gateway"));
            }
            // Or a member could stand in for an argument that policy has fixed.
            let names_it = |other: &Parameter| {
                other.name != parameter.name && other.name.eq_ignore_ascii_case(&name)
            };
            if name != parameter.name && operation.parameters.iter().any(names_it) {
                return Err(format!("{argument}: `{name}` is an argument of its own"));
            }
            parts.push(format!("{}={value}", escape(&name)));
        }
    }
    parts.retain(|part| !part.is_empty());
    url.set_query((!parts.is_empty()).then(|| parts.join("&")).as_deref());
    Ok(url)
}

fn headers(given: &[(&Parameter, &RawValue)], mut headers: HeaderMap) -> Result<HeaderMap, String> {
    for &(parameter, value) in given {
        let Parameter {
            name,
            style,
            argument,
            ..
        } = parameter;
        let unfit = || format!("{argument}: a header can't hold control characters");
        match parameter.place {
            RestPlace::Header => {
                let value = style.joined(name, value, str::to_owned);
                let value = HeaderValue::try_from(value).map_err(|_| unfit())?;
                let name = HeaderName::try_from(name).map_err(|_| unfit())?;
                headers.entry(name).or_insert(value);
            }
            RestPlace::Cookie => {
                let cookie = format!("{name}={}", style.joined(name, value, escape));
                let earlier = headers.get(header::COOKIE).map(HeaderValue::as_bytes);
                let cookies: Vec<_> = earlier.into_iter().chain([cookie.as_bytes()]).collect();
                let cookies = HeaderValue::try_from(cookies.join(&b"; "[..]));
                headers.insert(header::COOKIE, cookies.map_err(|_| unfit())?);
            }
            RestPlace::Path | RestPlace::Query => {}
        }
    }
    let accept = HeaderValue::from_static("application/json, */*;q=0.8");
    headers.entry(header::ACCEPT).or_insert(accept);
    // Without this, any coding is acceptable.
    headers
        .entry(header::ACCEPT_ENCODING)
        .or_insert(HeaderValue::from_static("identity"));
    Ok(headers)
}

/// The body's media type and text.
fn content(body: &Body, value: &RawValue) -> Result<(String, String), String> {
    let fields = || match Shape::of(value) {
        Shape::Object(mut fields) => {
            fields.retain(|_, value| !matches!(Shape::of(value), Shape::Null));
            Ok(fields)
        }
        _ => Err(format!("{BODY}: a form must be an object")),
    };
    let content = match &body.format {
        Format::Json => value.get().to_owned(),
        Format::Text => text(value),
        Format::Form(styles) => {
            let pairs = fields()?.into_iter().flat_map(|(name, value)| {
                styles
                    .get(&name)
                    .unwrap_or(&Style::Field)
                    .pairs(&name, value)
            });
            let pairs = pairs.map(|(name, value)| format!("{}={value}", escape(&name)));
            pairs.collect::<Vec<_>>().join("&")
        }
        Format::Multipart { files } => return multipart(fields()?, files),
    };
    Ok((body.media_type.clone(), content))
}

fn multipart(fields: Arguments, files: &[String]) -> Result<(String, String), String> {
    // A caller that could predict the boundary could forge parts.
    let boundary = random_id().map_err(|_| "no random numbers are available")?;

    let mut content = String::new();
    for (field, value) in fields {
        let name = field
            .replace('"', "%22")
            .replace('\r', "%0D")
            .replace('\n', "%0A");
        let items = match Shape::of(value) {
            Shape::List(items) => items,
            _ => vec![value],
        };
        for item in items {
            let detail = match Shape::of(item) {
                _ if files.contains(&field) => format!("; filename=\"{name}\""),
                Shape::Object(_) => "\r\nContent-Type: application/json".into(),
                _ => String::new(),
            };
            content += &format!(
                "--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"{detail}\r\n\r\n{}\r\n",
                text(item)
            );
        }
    }
    let media_type = format!("multipart/form-data; boundary={boundary}");
    Ok((media_type, format!("{content}--{boundary}--\r\n")))
}
