//! Every operation of an API, and its list of tools.

use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;
use http::Method;
use indexmap::IndexMap;
use serde_json::{Value, json};
use url::Url;

use super::{
    RestError,
    credentials::Credentials,
    document::{Source, items, resolve},
    inline,
    operation::{self, Operation},
    schema::Schemas,
    template::Template,
};
use crate::{
    config::{RestMethod, ServerConfig},
    urls::{escape, is_http},
};

/// With twice the description's size, the room that all tools have for shared schemas.
const SHARED_BYTES: usize = 4 << 20;
/// A list may be this many times that room. Only shared prose or parameters can take it further.
const MAX_GROWTH: usize = 4;

pub(super) struct Catalog {
    pub(super) operations: HashMap<String, Arc<Operation>>,
    /// The JSON array of definitions.
    pub(super) tools: Bytes,
    pub(super) credentials: Credentials,
}

/// An Operation Object in its place.
struct Entry<'a> {
    method: RestMethod,
    path: &'a str,
    path_item: &'a Value,
    object: &'a Value,
}

impl Catalog {
    pub(super) fn new(config: &ServerConfig, source: Option<Source>) -> Result<Self, RestError> {
        let document = source
            .as_ref()
            .map(Source::parse)
            .transpose()?
            .unwrap_or_default();
        let mut credentials = Credentials::declared_in(&document);
        let mut entries = described(&document);
        let declared: Vec<_> = config.operations.values().map(inline::operation).collect();
        for ((name, endpoint), object) in config.operations.iter().zip(&declared) {
            let method = endpoint.method;
            let path = &endpoint.path.0;
            let path_item = &Value::Null;
            credentials.add_query(query_of(path));
            entries.insert(
                name.clone(),
                Entry {
                    method,
                    path,
                    path_item,
                    object,
                },
            );
        }

        let room = SHARED_BYTES + 2 * source.as_ref().map_or(0, |source| source.text.len());
        let mut schemas = Schemas::new(&document, room / entries.len().max(1));
        let origin = source.and_then(|source| source.url);
        let configured = base_address(config)?;
        let mut bases = HashMap::default();
        let mut operations = HashMap::default();
        let mut tools = Vec::new();
        let mut size = 0;
        for (name, entry) in entries {
            let base = match &configured {
                Some(base) => base.clone(),
                None => entry.server(&document, origin.as_ref())?,
            };
            let has_credentials = !(config.headers.is_empty()
                && config.query.is_empty()
                && config.forward.headers.is_empty());
            if has_credentials
                && configured.is_none()
                && origin
                    .as_ref()
                    .is_some_and(|from| from.origin() != base.origin())
            {
                let problem = "it sends calls to another host than its own; set `url` to say where your credentials may go";
                return Err(RestError::Description(problem.into()));
            }
            let base = Arc::clone(bases.entry(base).or_insert_with_key(|base: &Url| {
                let base = with_query(base, config);
                credentials.add_address(&base);
                Arc::new(base)
            }));
            match entry.read(&document, config, base, &mut schemas) {
                Ok(operation) => {
                    let definition = entry.definition(&name, &operation);
                    size += definition.len();
                    tools.push(definition);
                    operations.insert(name, Arc::new(operation));
                }
                Err(reason) => tracing::warn!(operation = name, reason, "left out an operation"),
            }
            if size > MAX_GROWTH * room {
                let problem = format!("its references expand it to more than {size} bytes");
                return Err(RestError::Description(problem));
            }
        }
        if tools.is_empty() {
            let problem = "it has no usable operation under `paths`";
            return Err(RestError::Description(problem.into()));
        }
        let tools = format!("[{}]", tools.join(",")).into();
        Ok(Self {
            operations,
            tools,
            credentials,
        })
    }
}

/// The configured `url`, if there is one.
pub(super) fn base_address(config: &ServerConfig) -> Result<Option<Url>, RestError> {
    let invalid = || RestError::Config("`url` must be an http or https address".into());
    let parse = |url| Url::parse(url).ok().filter(is_http).ok_or_else(invalid);
    config.url.as_deref().map(parse).transpose()
}

fn with_query(base: &Url, config: &ServerConfig) -> Url {
    let pairs = config.query.iter();
    let pairs = pairs.map(|(name, value)| format!("{}={}", escape(name), escape(&value.0)));
    let pairs: Vec<_> = base
        .query()
        .map(str::to_owned)
        .into_iter()
        .chain(pairs)
        .collect();
    let mut url = base.clone();
    url.set_query(Some(&pairs.join("&")));
    url
}

fn query_of(path: &str) -> &str {
    path.split_once('?').map_or("", |(_, query)| query)
}

/// The description's operations by tool name: the `operationId`, or else the method and path.
fn described(document: &Value) -> IndexMap<String, Entry<'_>> {
    let mut entries = IndexMap::new();
    let mut repeats = HashMap::<String, usize>::default();
    let paths = document["paths"].as_object().into_iter().flatten();
    for (path, path_item) in paths.filter(|(path, _)| !path.starts_with("x-")) {
        let path_item = resolve(document, path_item).unwrap_or_else(|reason| {
            tracing::warn!(path, reason, "left out a path");
            &Value::Null
        });
        for (key, object) in path_item.as_object().into_iter().flatten() {
            let Ok(method) = serde_json::from_value(key.as_str().into()) else {
                continue;
            };
            let id = object["operationId"].as_str().filter(|id| !id.is_empty());
            let stem = id.map(str::to_owned).unwrap_or_else(|| {
                let words = path.split(|c: char| !c.is_alphanumeric());
                let words = words.filter(|word| !word.is_empty());
                words.fold(key.clone(), |name, word| name + "_" + word)
            });
            let mut name = stem.clone();
            while entries.contains_key(&name) {
                let count = repeats.entry(stem.clone()).or_insert(1);
                *count += 1;
                name = format!("{stem}_{count}");
            }
            entries.insert(
                name,
                Entry {
                    method,
                    path,
                    path_item,
                    object,
                },
            );
        }
    }
    entries
}

impl<'a> Entry<'a> {
    /// The first server of the nearest `servers`, with its variables at their defaults.
    fn server(&self, document: &Value, origin: Option<&Url>) -> Result<Url, RestError> {
        let levels = [self.object, self.path_item, document];
        let server = levels
            .iter()
            .find_map(|level| items(&level["servers"]).first());
        let server = server.unwrap_or(&Value::Null);
        let address = Template::new(server["url"].as_str().unwrap_or("/")).fill(|name| {
            let default = &server["variables"][name]["default"];
            default
                .as_str()
                .map_or_else(|| default.to_string(), str::to_owned)
        });
        let url = Url::options().base_url(origin).parse(&address).ok();
        url.filter(is_http).ok_or_else(|| {
            RestError::Config("the API's address is unknown; set `url` to its base".into())
        })
    }

    fn read(
        &self,
        document: &'a Value,
        config: &ServerConfig,
        base: Arc<Url>,
        schemas: &mut Schemas<'a>,
    ) -> Result<Operation, String> {
        let method = match self.method {
            RestMethod::Get => Method::GET,
            RestMethod::Head => Method::HEAD,
            RestMethod::Options => Method::OPTIONS,
            RestMethod::Post => Method::POST,
            RestMethod::Put => Method::PUT,
            RestMethod::Patch => Method::PATCH,
            RestMethod::Delete => Method::DELETE,
        };
        let template = Template::new(self.path);
        let fixed_query = [query_of(self.path), base.query().unwrap_or_default()].join("&");
        let is_open = |place, name: &str| operation::is_open(config, &fixed_query, place, name);
        let lists = [&self.path_item["parameters"], &self.object["parameters"]];

        let (body, body_input) = operation::body(document, &self.object["requestBody"])?.unzip();
        let (parameters, mut inputs) =
            operation::parameters(document, lists, &template, is_open, body.is_some())?;
        inputs.extend(body_input);
        Ok(Operation {
            method,
            base,
            template,
            parameters,
            body,
            schema: schemas.input_schema(&inputs),
        })
    }

    fn definition(&self, name: &str, operation: &Operation) -> String {
        let method = &operation.method;
        let prose = |key| self.object[key].as_str().or(self.path_item[key].as_str());
        let prose = [prose("summary"), prose("description")]
            .into_iter()
            .flatten();
        let mut prose: Vec<_> = prose
            .map(str::trim)
            .filter(|text| !text.is_empty())
            .collect();
        prose.dedup();
        if self.object["deprecated"] == true {
            prose.insert(0, "Deprecated.");
        }
        let mut annotations = json!({
            "readOnlyHint": method.is_safe(),
            "idempotentHint": method.is_idempotent(),
        });
        if method == Method::DELETE {
            annotations["destructiveHint"] = true.into();
        }
        let description = match prose.is_empty() {
            // A configured path may hold a key, so only a described one is shown.
            true if self.path_item.is_null() => format!("{method} {name}"),
            true => format!("{method} {}", self.path),
            false => prose.join("\n\n"),
        };
        format!(
            r#"{{"name":{},"description":{},"inputSchema":{},"annotations":{annotations}}}"#,
            json!(name),
            json!(description),
            operation.schema.json(),
        )
    }
}
