//! Restates a configured endpoint in OpenAPI's terms, so that one reader serves both.

use serde_json::{Value, json};

use super::{encode::place_name, template::Template};
use crate::config::{RestOperation, RestPlace};

/// The endpoint as an Operation Object.
pub(super) fn operation(endpoint: &RestOperation) -> Value {
    let template = Template::new(&endpoint.path.0);
    let parameters = endpoint.parameters.iter().map(|(name, parameter)| {
        let in_path = template.names().any(|placeholder| placeholder == name);
        let place = if in_path {
            RestPlace::Path
        } else {
            parameter.place
        };
        let mut schema = parameter.schema.clone();
        if !["enum", "$ref", "anyOf", "oneOf"]
            .iter()
            .any(|&key| schema.contains_key(key))
        {
            schema.entry("type").or_insert("string".into());
        }
        json!({
            "name": name,
            "in": place_name(place),
            "required": parameter.required,
            "schema": schema,
        })
    });
    let mut operation = json!({
        "description": endpoint.description,
        "parameters": parameters.collect::<Value>(),
    });
    if endpoint.body.is_some() || endpoint.content_type.is_some() {
        let media = endpoint
            .content_type
            .as_deref()
            .unwrap_or("application/json");
        let content = json!({media: {"schema": endpoint.body}});
        operation["requestBody"] = json!({"required": true, "content": content});
    }
    operation
}
