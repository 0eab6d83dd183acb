//! Descriptions in, definitions and requests out. What needs a socket is in `tests/gateway/rest`.

mod requests;
mod schemas;

use serde_json::{Value, json};

use super::*;

fn load(config: Value, text: &str) -> Result<Catalog, RestError> {
    let source = Source {
        text: text.into(),
        url: None,
    };
    Catalog::new(&serde_json::from_value(config).unwrap(), Some(source))
}

/// A 3.0 description whose one operation is the tool `op`.
fn one_operation(path: &str, mut operation: Value, schemas: Value) -> Catalog {
    operation["operationId"] = "op".into();
    let document = json!({
        "openapi": "3.0.3",
        "paths": {path: {"post": operation}},
        "components": {"schemas": schemas},
    });
    let config = json!({"url": "https://api.test/v1/", "headers": {"X-Key": "configured"}});
    load(config, &document.to_string()).unwrap()
}

fn json_body(schema: Value) -> Value {
    json!({"requestBody": {"content": {"application/json": {"schema": schema}}}})
}

fn tools(catalog: &Catalog) -> Value {
    serde_json::from_slice(&catalog.tools).unwrap()
}

fn build(catalog: &Catalog, arguments: impl ToString) -> Result<exchange::Request, String> {
    let arguments = arguments.to_string();
    request::build(
        &catalog.operations["op"],
        arguments.as_bytes(),
        HeaderMap::new(),
    )
}

#[test]
fn operations_are_named_and_hinted() {
    let document = "
        openapi: 3.1.0
        servers: [{url: 'https://{region}.api.test', variables: {region: {default: eu}}}]
        paths:
          /pets/{id}:
            get: {operationId: pet, summary: Gets a pet, responses: {200: {}}}
            put: {operationId: pet}
            delete: {deprecated: true, description: Gone}
            post: {operationId: op, servers: [{url: 'https://uploads.api.test'}]}
            patch: {parameters: [{$ref: 'other.yaml#/id'}]}
            trace: {}";
    let catalog = load(json!({}), document).unwrap();
    let tools = tools(&catalog);
    let summary = tools.as_array().unwrap().iter().map(|tool| {
        let hints = ["readOnlyHint", "idempotentHint"].map(|hint| &tool["annotations"][hint]);
        json!([tool["name"], tool["description"], hints])
    });
    let expected = json!([
        ["pet", "Gets a pet", [true, true]],
        ["pet_2", "PUT /pets/{id}", [false, true]],
        ["delete_pets_id", "Deprecated.\n\nGone", [false, true]],
        ["op", "POST /pets/{id}", [false, false]],
    ]);
    assert_eq!(summary.collect::<Value>(), expected);
    assert_eq!(
        catalog.operations["pet"].base.host_str(),
        Some("eu.api.test")
    );
    let request = build(&catalog, json!({"id": "7"})).unwrap();
    assert_eq!(request.url.as_str(), "https://uploads.api.test/pets/7");
}

#[test]
fn an_unusable_description_says_what_to_do() {
    for (document, expected) in [
        ("swagger: '2.0'", "convert it"),
        ("<html></html>", "no `openapi` key"),
        ("{\"openapi\": ", "neither JSON nor YAML"),
        ("openapi: 3.0", "no usable operation"),
        (
            "{openapi: 3.0.0, paths: {/a: {$ref: '#/paths/~1a'}}}",
            "no usable operation",
        ),
        (
            "{openapi: 3.0.0, servers: [{url: /v1}], paths: {/a: {get: {}}}}",
            "set `url`",
        ),
    ] {
        let error = load(json!({}), document).err().unwrap().to_string();
        assert!(error.contains(expected), "{document}: {error}");
    }
}

#[test]
fn credentials_are_hidden_and_other_values_are_not() {
    let schemes = json!({"components": {"securitySchemes": {"a": {"name": "X-Pin"}}}});
    let mut credentials = credentials::Credentials::declared_in(&schemes);
    credentials.add_query("units=metric&appid=ab%2Fcd%2Bef&ak=0123456789abcdef");
    let headers = [
        ("authorization", "Bearer t0ken!"),
        ("cookie", "a=first1; b=second"),
        ("x-pin", "246810"),
        ("x-tenant", "acme-corporation"),
    ];
    let headers = headers.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
    let text = r"metric acme-corporation ab/cd+ef ab%2Fcd%2Bef ab\/cd+ef 0123456789abcdef t0ken! second 246810";
    let hidden = credentials.hide(
        text,
        &HeaderMap::from_iter::<[(http::HeaderName, _); 4]>(headers),
    );
    assert_eq!(
        hidden,
        "metric acme-corporation *** *** *** *** *** *** ***"
    );
}
