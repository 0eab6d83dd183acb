//! OpenAPI's Schema Objects as JSON Schema 2020-12, for use in requests.
//!
//! Published descriptions are full of small mistakes, and a client refuses a whole tool over one.
//! So only known keywords with well-formed values are kept.

use foldhash::{HashMap, HashSet};
use serde_json::{Map, Value, json};

use crate::upstream::rest::document::{items, resolve, target};

/// Keywords that constrain nothing.
pub(super) const ANNOTATIONS: [&str; 5] =
    ["title", "description", "default", "examples", "deprecated"];
const TYPES: [&str; 7] = [
    "null", "boolean", "integer", "number", "string", "array", "object",
];
/// Deeper levels of one schema accept any value.
const MAX_DEPTH: usize = 20;
const MAX_NAME_CHARS: usize = 64;

/// How a keyword holds other schemas.
enum Holds {
    One,
    List,
    Named,
}

fn holds(keyword: &str) -> Option<Holds> {
    match keyword {
        "items"
        | "additionalProperties"
        | "propertyNames"
        | "contains"
        | "not"
        | "if"
        | "then"
        | "else"
        | "unevaluatedItems"
        | "unevaluatedProperties" => Some(Holds::One),
        "allOf" | "anyOf" | "oneOf" | "prefixItems" => Some(Holds::List),
        "properties" | "patternProperties" | "dependentSchemas" | "$defs" => Some(Holds::Named),
        _ => None,
    }
}

/// The schemas directly inside a converted schema.
pub(super) fn subschemas(keywords: &mut Map<String, Value>) -> impl Iterator<Item = &mut Value> {
    keywords
        .iter_mut()
        .flat_map(|(keyword, value)| match (holds(keyword), value) {
            (Some(Holds::One), schema) => vec![schema],
            (Some(Holds::List), Value::Array(schemas)) => schemas.iter_mut().collect(),
            (Some(Holds::Named), Value::Object(schemas)) => schemas.values_mut().collect(),
            _ => Vec::new(),
        })
}

/// Makes a converted schema require `other` as well.
pub(super) fn require(keywords: &mut Map<String, Value>, other: Value) {
    if let Value::Array(all) = keywords.entry("allOf").or_insert(json!([])) {
        all.push(other);
    }
}

/// Numbers a description's schemas, and converts them with those numbers as their `$ref`s.
pub(super) struct Converter<'a> {
    document: &'a Value,
    /// In 3.0, constraints beside a `$ref` are ignored.
    ignores_siblings: bool,
    numbers: HashMap<*const Value, usize>,
    sources: Vec<(&'a Value, String)>,
    references: Vec<usize>,
    patterns: HashMap<&'a str, bool>,
}

impl<'a> Converter<'a> {
    pub(super) fn new(document: &'a Value) -> Self {
        Self {
            document,
            ignores_siblings: document["openapi"]
                .as_str()
                .is_some_and(|v| v.starts_with("3.0")),
            numbers: HashMap::default(),
            sources: Vec::new(),
            references: Vec::new(),
            patterns: HashMap::default(),
        }
    }

    /// The number of a schema, or of the one that it merely refers to.
    pub(super) fn number(&mut self, schema: &'a Value, name: &str) -> usize {
        let is_alias = schema
            .as_object()
            .is_some_and(|keywords| keywords.len() == 1);
        let reference = schema["$ref"].as_str().filter(|_| is_alias);
        let aliased = reference.and_then(|to| Some((target(self.document, to)?, to)));
        let (schema, name) = aliased.unwrap_or((schema, name));
        *self.numbers.entry(schema).or_insert_with(|| {
            let name = name.rsplit('/').next().unwrap_or_default().chars();
            let name = name.map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
            self.sources
                .push((schema, name.take(MAX_NAME_CHARS).collect()));
            self.sources.len() - 1
        })
    }

    /// A name for the schema that needs no escaping in a reference.
    pub(super) fn name(&self, number: usize) -> String {
        self.sources[number].1.clone()
    }

    /// The converted schema, and each reference in it.
    pub(super) fn convert(&mut self, number: usize) -> (Value, Vec<usize>) {
        let schema = self.schema(self.sources[number].0, 0);
        (schema, std::mem::take(&mut self.references))
    }

    fn schema(&mut self, source: &'a Value, depth: usize) -> Value {
        self.part(source, &HashSet::default(), depth)
    }

    /// A schema that may be one of an `allOf`, whose other parts say what is read-only.
    fn part(&mut self, source: &'a Value, inherited: &HashSet<&'a str>, depth: usize) -> Value {
        let Some(keywords) = source.as_object().filter(|_| depth < MAX_DEPTH) else {
            return source.as_bool().map_or(json!({}), Value::Bool);
        };
        let only_refers = self.ignores_siblings && keywords.contains_key("$ref");
        let mut read_only = self.read_only(source);
        read_only.extend(inherited);
        let mut schema = Map::new();
        for (keyword, value) in keywords {
            let keyword = keyword.as_str();
            let is_ignored = only_refers && keyword != "$ref" && !ANNOTATIONS.contains(&keyword);
            // Whatever refers into `$defs` takes its own copy.
            if is_ignored || keyword == "$defs" {
                continue;
            }
            let converted = match holds(keyword) {
                Some(holds) => self.nested(keyword, holds, value, &read_only, depth + 1),
                None => self.plain(keyword, value, source, &read_only),
            };
            let keyword = match keyword {
                // Alternatives often overlap, told apart by a discriminator or by nothing.
                "oneOf" if !keywords.contains_key("anyOf") => "anyOf",
                "example" => "examples",
                other => other,
            };
            schema.extend(converted.map(|value| (keyword.to_owned(), value)));
        }
        if source["nullable"] == true {
            or_null(schema)
        } else {
            schema.into()
        }
    }

    fn nested(
        &mut self,
        keyword: &str,
        holds: Holds,
        value: &'a Value,
        read_only: &HashSet<&'a str>,
        depth: usize,
    ) -> Option<Value> {
        match holds {
            Holds::One => Some(self.schema(value, depth)),
            Holds::List => {
                let schemas = value.as_array().filter(|schemas| !schemas.is_empty())?;
                let part = |schema| match keyword {
                    "allOf" => self.part(schema, read_only, depth),
                    _ => self.schema(schema, depth),
                };
                Some(schemas.iter().map(part).collect())
            }
            Holds::Named => {
                let mut schemas = Map::new();
                for (name, schema) in value.as_object()? {
                    let is_kept = match keyword {
                        "patternProperties" => self.is_pattern(name),
                        _ => !read_only.contains(name.as_str()),
                    };
                    if is_kept {
                        schemas.insert(name.clone(), self.schema(schema, depth));
                    }
                }
                Some(schemas.into())
            }
        }
    }

    fn plain(
        &mut self,
        keyword: &str,
        value: &'a Value,
        source: &Value,
        read_only: &HashSet<&str>,
    ) -> Option<Value> {
        let is_kept = match keyword {
            "$ref" => return self.reference(value.as_str()?),
            "example" => return Some(json!([value])).filter(|_| !value.is_object()),
            "required" => return names(value, |name| !read_only.contains(name)),
            "type" if value.is_array() => return names(value, |name| TYPES.contains(&name)),
            // In 3.0 these are flags on the inclusive bound.
            "exclusiveMinimum" if value == true => return number(&source["minimum"]),
            "exclusiveMaximum" if value == true => return number(&source["maximum"]),
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => value.is_number(),
            "type" => TYPES.contains(&value.as_str()?),
            "pattern" => self.is_pattern(value.as_str()?),
            "multipleOf" => value.as_f64()? > 0.0,
            "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties"
            | "maxProperties" | "minContains" | "maxContains" => value.is_u64(),
            "title" | "description" | "format" | "contentMediaType" | "contentEncoding" => {
                value.is_string()
            }
            "uniqueItems" | "deprecated" => value == true,
            "enum" | "examples" => !items(value).is_empty(),
            "dependentRequired" => {
                let lists = value.as_object()?.iter();
                let lists = lists.filter_map(|(key, list)| Some((key, names(list, |_| true)?)));
                return Some(lists.collect());
            }
            "const" | "default" => true,
            _ => false,
        };
        is_kept.then(|| value.clone())
    }

    fn reference(&mut self, reference: &str) -> Option<Value> {
        let Some(schema) = target(self.document, reference) else {
            tracing::warn!(
                reference,
                "a schema is not in the description, so it is not checked"
            );
            return None;
        };
        let number = self.number(schema, reference);
        self.references.push(number);
        Some(number.into())
    }

    /// Properties that only responses have, whether declared here or in a schema that this extends.
    fn read_only(&self, schema: &'a Value) -> HashSet<&'a str> {
        let resolved = |schema| resolve(self.document, schema).unwrap_or(schema);
        let requires = |part: &Value| part.get("required").is_some();
        let bases = items(&schema["allOf"]);
        let matters = requires(schema) || bases.iter().any(requires);
        let bases = bases.iter().filter(|_| matters);
        let parts = bases.map(resolved).chain([schema]);
        let properties = parts
            .filter_map(|part| part["properties"].as_object())
            .flatten();
        let is_read_only = |of| [of, resolved(of)].iter().any(|of| of["readOnly"] == true);
        let read_only = properties.filter(|&(_, property)| is_read_only(property));
        read_only.map(|(name, _)| name.as_str()).collect()
    }

    /// Descriptions hold patterns in the syntax of whatever language their server is written in.
    fn is_pattern(&mut self, pattern: &'a str) -> bool {
        let compiles = || jsonschema::draft202012::new(&json!({"pattern": pattern})).is_ok();
        *self.patterns.entry(pattern).or_insert_with(compiles)
    }
}

fn number(value: &Value) -> Option<Value> {
    value.is_number().then(|| value.clone())
}

/// The distinct strings of an array that pass `keep`, if there are any.
fn names(array: &Value, keep: impl Fn(&str) -> bool) -> Option<Value> {
    let names = items(array).iter().filter_map(Value::as_str);
    let names: indexmap::IndexSet<_> = names.filter(|name| keep(name)).collect();
    (!names.is_empty()).then(|| names.into_iter().collect())
}

/// 3.0's `nullable`.
fn or_null(mut schema: Map<String, Value>) -> Value {
    let composed = ["$ref", "allOf", "anyOf", "oneOf"];
    if composed.iter().any(|&keyword| schema.contains_key(keyword)) {
        return json!({"anyOf": [schema, {"type": "null"}]});
    }
    if let Some(kind) = schema
        .get_mut("type")
        .filter(|kind| kind.is_string() && **kind != "null")
    {
        *kind = json!([kind, "null"]);
    }
    if let Some(Value::Array(choices)) = schema.get_mut("enum")
        && !choices.contains(&Value::Null)
    {
        choices.push(Value::Null);
    }
    schema.into()
}
