//! Self-contained input schemas that grow no faster than the description.
//!
//! Each schema in the description is converted once, into a *definition* whose references are
//! numbers. A tool takes definitions breadth first while it has room. One that the tool uses once
//! is written in place, one that it uses more often (as in any cycle) goes under `$defs`, and one
//! that didn't fit is reduced to its type, for the API to check.

mod check;
mod dialect;

use std::collections::VecDeque;

use foldhash::HashMap;
use indexmap::IndexMap;
use serde_json::{Map, Value, json};

pub(super) use self::check::InputSchema;
use self::dialect::{ANNOTATIONS, Converter, require, subschemas};

/// Past this size a tool takes no further nested definitions; a model has to read them all.
const NESTED_BYTES: usize = 32 << 10;
/// Bounds the recursion of whatever compiles the schema.
const MAX_NESTED_DEFINITIONS: usize = 100;
/// A definition this small is written in place however often it is used.
const SMALL_BYTES: usize = 256;
/// Definitions that lie deeper go under `$defs`, since JSON parsers limit nesting.
const MAX_INLINE_DEPTH: usize = 12;
/// Keywords that refuse more when a subschema is reduced.
const NEED_EXACT: [&str; 6] = [
    "not",
    "if",
    "maxContains",
    "unevaluatedProperties",
    "unevaluatedItems",
    "contains",
];

/// One argument of a tool.
pub(super) struct Input<'a> {
    pub(super) name: String,
    /// Left out, the argument is a string.
    pub(super) schema: Option<&'a Value>,
    pub(super) description: Option<&'a str>,
    pub(super) required: bool,
}

struct Definition {
    schema: Value,
    bytes: usize,
    references: Vec<usize>,
    /// Whether a tool has taken it. The first use costs nothing: the description holds it too.
    used: bool,
}

pub(super) struct Schemas<'a> {
    converter: Converter<'a>,
    definitions: HashMap<usize, Definition>,
    /// Each tool's room for definitions that another tool has too.
    share: usize,
}

impl<'a> Schemas<'a> {
    pub(super) fn new(document: &'a Value, share: usize) -> Self {
        Self {
            converter: Converter::new(document),
            definitions: HashMap::default(),
            share,
        }
    }

    /// The schema of an object with these properties.
    pub(super) fn input_schema(&mut self, inputs: &[Input<'a>]) -> InputSchema {
        let mut roots = Vec::new();
        let properties = inputs.iter().map(|input| {
            let mut property = json!({"type": "string"});
            if let Some(schema) = input.schema {
                let number = self.converter.number(schema, &input.name);
                roots.push(number);
                property = json!({"$ref": number});
            }
            if let Some(description) = input.description {
                property["description"] = description.into();
            }
            (input.name.clone(), property)
        });
        let properties: Map<_, _> = properties.collect();
        let mut schema = json!({"type": "object", "properties": properties});
        let required = inputs.iter().filter(|input| input.required);
        let required: Vec<_> = required.map(|input| input.name.as_str()).collect();
        if !required.is_empty() {
            schema["required"] = required.into();
        }
        schema["additionalProperties"] = false.into();

        let (uses, complete) = self.take(roots);
        let mut writer = Writer {
            schemas: self,
            uses,
            complete,
            named: IndexMap::new(),
        };
        writer.expand(&mut schema, 0);
        let mut written = 0;
        while let Some((&number, name)) = writer.named.get_index(written) {
            let name = name.clone();
            let mut definition = self.definitions[&number].schema.clone();
            writer.expand(&mut definition, 0);
            schema["$defs"][name] = definition;
            written += 1;
        }
        InputSchema::new(&schema)
    }

    /// How often the tool uses each definition that fits, and whether all did.
    fn take(&mut self, roots: Vec<usize>) -> (HashMap<usize, usize>, bool) {
        let mut queue: VecDeque<_> = roots.into_iter().map(|root| (root, false)).collect();
        let mut uses = HashMap::default();
        let mut complete = true;
        let mut shared_bytes = 0;
        let mut nested_bytes = 0;
        let mut nested_count = 0;
        while let Some((number, nested)) = queue.pop_front() {
            if let Some(count) = uses.get_mut(&number) {
                *count += 1;
                continue;
            }
            let definition = self.definitions.entry(number).or_insert_with(|| {
                let (schema, references) = self.converter.convert(number);
                let bytes = schema.to_string().len();
                Definition {
                    schema,
                    bytes,
                    references,
                    used: false,
                }
            });
            let shared = shared_bytes + if definition.used { definition.bytes } else { 0 };
            let full = nested_bytes >= NESTED_BYTES || nested_count >= MAX_NESTED_DEFINITIONS;
            if shared > self.share || (nested && full) {
                complete = false;
                continue;
            }
            shared_bytes = shared;
            if nested {
                nested_bytes += definition.bytes;
                nested_count += 1;
            }
            definition.used = true;
            uses.insert(number, 1);
            queue.extend(definition.references.iter().map(|&number| (number, true)));
        }
        (uses, complete)
    }
}

/// Replaces the numbered references of one tool's schema.
struct Writer<'s, 'a> {
    schemas: &'s Schemas<'a>,
    uses: HashMap<usize, usize>,
    complete: bool,
    /// The definitions under `$defs`, with their names.
    named: IndexMap<usize, String>,
}

impl Writer<'_, '_> {
    fn expand(&mut self, schema: &mut Value, depth: usize) {
        let Some(keywords) = schema.as_object_mut() else {
            return;
        };
        let reference = keywords
            .shift_remove("$ref")
            .and_then(|number| number.as_u64());
        let is_strict = NEED_EXACT
            .iter()
            .any(|&keyword| keywords.contains_key(keyword));
        if is_strict && !self.complete {
            keywords.retain(|keyword, _| !NEED_EXACT.contains(&keyword.as_str()));
        }
        for subschema in subschemas(keywords) {
            self.expand(subschema, depth + 1);
        }
        let Some(number) = reference else {
            return;
        };

        let target = self.target(number as usize, depth);
        let only_annotates = keywords
            .keys()
            .all(|key| ANNOTATIONS.contains(&key.as_str()));
        match target {
            Value::Object(mut target) if only_annotates => {
                target.append(keywords);
                *keywords = target;
            }
            target => require(keywords, target),
        }
    }

    /// What stands for a definition: itself, a reference into `$defs`, or only its type.
    fn target(&mut self, number: usize, depth: usize) -> Value {
        let definition = &self.schemas.definitions[&number];
        let Some(&uses) = self.uses.get(&number) else {
            let kind = definition.schema.get("type");
            return kind.map_or(json!({}), |kind| json!({"type": kind}));
        };
        let is_small = definition.references.is_empty() && definition.bytes <= SMALL_BYTES;
        if is_small || (uses == 1 && depth < MAX_INLINE_DEPTH) {
            let mut schema = definition.schema.clone();
            self.expand(&mut schema, depth);
            return schema;
        }
        if !self.named.contains_key(&number) {
            let mut name = self.schemas.converter.name(number);
            while self.named.values().any(|taken| *taken == name) {
                name = format!("{name}_{number}");
            }
            self.named.insert(number, name);
        }
        json!({"$ref": format!("#/$defs/{}", self.named[&number])})
    }
}
