//! Fetching and parsing an OpenAPI description, and following references within it.

use http::{HeaderName, Method};
use percent_encoding::percent_decode_str;

use serde_json::Value;
use serde_saphyr::options::{DuplicateKeyPolicy, NonFiniteFloatPolicy};
use tokio::io::AsyncReadExt;
use url::Url;

use super::{
    RestError,
    catalog::base_address,
    exchange::{Client, Request},
};
use crate::{config::ServerConfig, urls::is_http, wire::BOM};

const MAX_BYTES: usize = 64 << 20;
/// A longer chain of references to references is taken for a loop.
const MAX_HOPS: usize = 16;

/// The text of a description, and its address if it was fetched.
pub(super) struct Source {
    pub(super) text: Vec<u8>,
    pub(super) url: Option<Url>,
}

impl Source {
    pub(super) async fn read(
        config: &ServerConfig,
        client: &Client,
    ) -> Result<Option<Self>, RestError> {
        let Some(place) = &config.openapi else {
            return Ok(None);
        };
        let url = Url::parse(place).ok().filter(is_http);
        let text = match &url {
            Some(url) => fetch(url, config, client).await?,
            None => read_file(place).await.map_err(|error| {
                RestError::Description(format!("cannot read the file {place}: {error}"))
            })?,
        };
        Ok(Some(Self { text, url }))
    }

    pub(super) fn parse(&self) -> Result<Value, RestError> {
        let text = self.text.strip_prefix(BOM).unwrap_or(&self.text);
        // YAML reads JSON too, only more slowly, and its errors suit both.
        let document = serde_json::from_slice(text).or_else(|_| parse_yaml(text))?;
        // Unquoted in YAML, `3.0` is a number.
        let version = document["openapi"].to_string();
        if version.trim_start_matches('"').starts_with('3') {
            return Ok(document);
        }
        Err(RestError::Description(match document.get("swagger") {
            Some(_) => "it is Swagger 2.0; convert it to OpenAPI 3.0 or 3.1".into(),
            None => "it has no `openapi` key with the version 3.0 or 3.1".into(),
        }))
    }
}

/// What a reference within the document points at.
pub(super) fn target<'a>(document: &'a Value, reference: &str) -> Option<&'a Value> {
    let pointer = percent_decode_str(reference.strip_prefix('#')?);
    document.pointer(&pointer.decode_utf8().ok()?)
}

/// The object that `value` is or refers to.
pub(super) fn resolve<'a>(document: &'a Value, mut value: &'a Value) -> Result<&'a Value, String> {
    for _ in 0..MAX_HOPS {
        let Some(reference) = value["$ref"].as_str() else {
            return Ok(value);
        };
        value = target(document, reference).ok_or_else(|| {
            format!("`{reference}` is not in the document; bundle it into one file")
        })?;
    }
    Err("its references form a loop".into())
}

/// The items of an array that may be missing.
pub(super) fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

async fn read_file(path: &str) -> std::io::Result<Vec<u8>> {
    let mut text = Vec::new();
    let mut file = tokio::fs::File::open(path)
        .await?
        .take(MAX_BYTES as u64 + 1);
    if file.read_to_end(&mut text).await? > MAX_BYTES {
        return Err(std::io::Error::other(format!(
            "it is over {MAX_BYTES} bytes"
        )));
    }
    Ok(text)
}

async fn fetch(url: &Url, config: &ServerConfig, client: &Client) -> Result<Vec<u8>, RestError> {
    let mut request = Request::new(Method::GET, url.clone());
    // The API's credentials are not for another host that merely publishes its description.
    if base_address(config)?.is_some_and(|base| base.origin() == url.origin()) {
        for (name, value) in &config.headers {
            if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), value.0.parse()) {
                request.headers.insert(name, value);
            }
        }
        for (name, value) in &config.query {
            request.url.query_pairs_mut().append_pair(name, &value.0);
        }
    }
    let reply = client.send(request, MAX_BYTES).await;
    let reply = reply.map_err(|fault| RestError::Description(fault.to_string()))?;
    let remedy = match reply.status.as_u16() {
        200..=299 => return Ok(reply.body.into()),
        300..=399 => "; set `openapi` to where it leads",
        401 | 403 => "; credentials are sent only when `url` has the same origin",
        _ => "",
    };
    let problem = format!("fetching it gave HTTP {}{remedy}", reply.status);
    Err(RestError::Description(problem))
}

fn parse_yaml(text: &[u8]) -> Result<Value, RestError> {
    // The default budget suits a configuration file, and refuses large published descriptions.
    let nodes = text.len().max(1 << 20);
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! { max_nodes: nodes, max_events: 2 * nodes },
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        strict_booleans: true,
        with_snippet: false,
    };
    serde_saphyr::from_slice_with_options(text, options)
        .map_err(|error| RestError::Description(format!("it is neither JSON nor YAML: {error}")))
}
