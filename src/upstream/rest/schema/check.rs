//! Validation of arguments, in time proportional to their size.

use std::sync::OnceLock;

use jsonschema::Validator;
use serde_json::{Value, json};

use super::dialect::{require, subschemas};

/// The product of the arguments' and the schema's sizes, up to which a check needs no thread.
const QUICK_WORK: usize = 1 << 22;

/// A tool's `inputSchema`.
pub(in crate::upstream::rest) struct InputSchema {
    json: String,
    /// It has no pattern and no recursion, so the sizes alone bound a check.
    is_plain: bool,
    /// Compiled at the first call: most operations of a large API are never called.
    validator: OnceLock<Result<Validator, String>>,
}

impl InputSchema {
    pub(super) fn new(schema: &Value) -> Self {
        let json = schema.to_string();
        Self {
            is_plain: !json.contains("\"pattern") && !json.contains("\"$defs\""),
            json,
            validator: OnceLock::new(),
        }
    }

    /// Whether checking arguments of this size is too brief to hold up other calls.
    pub(in crate::upstream::rest) fn is_quick(&self, bytes: usize) -> bool {
        self.is_plain
            && self.validator.get().is_some()
            && bytes.saturating_mul(self.json.len()) <= QUICK_WORK
    }

    pub(in crate::upstream::rest) fn json(&self) -> &str {
        &self.json
    }

    /// The error is the first fault, with its place but without the value, which may be large.
    pub(in crate::upstream::rest) fn check(&self, arguments: &Value) -> Result<(), String> {
        let validator = self.validator.get_or_init(|| self.compile()).as_ref();
        let validator =
            validator.map_err(|error| format!("the tool's schema is unusable: {error}"))?;
        validator.validate(arguments).map_err(|fault| {
            let problem = match fault.schema_path().as_str().ends_with("/else") {
                true => "the value has none of the forms that the schema allows".into(),
                false => fault.masked_with("the value").to_string(),
            };
            match fault.instance_path().as_str().strip_prefix('/') {
                Some(path) => format!("{path}: {problem}"),
                None => problem,
            }
        })
    }

    fn compile(&self) -> Result<Validator, String> {
        let mut schema = serde_json::from_str(&self.json).map_err(|error| error.to_string())?;
        silence_alternatives(&mut schema);
        jsonschema::draft202012::new(&schema).map_err(|error| error.to_string())
    }
}

/// A failed `anyOf` explains each of its branches, which in a recursive schema takes time and
/// memory exponential in the arguments' depth. Under `if` it only answers yes or no.
fn silence_alternatives(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else {
        return;
    };
    subschemas(keywords).for_each(silence_alternatives);
    for keyword in ["anyOf", "oneOf"] {
        if let Some(branches) = keywords.shift_remove(keyword) {
            require(keywords, json!({"if": {keyword: branches}, "else": false}));
        }
    }
}
