use serde_json::Map;

use super::*;

fn named(name: impl std::fmt::Display) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

fn with_body(schema: Value, schemas: Value) -> Catalog {
    one_operation("/", json_body(schema), schemas)
}

fn accepts(catalog: &Catalog, body: Value) -> bool {
    build(catalog, json!({"body": body})).is_ok()
}

/// Schemas `0` to `length`, each of which `link` makes from a reference to the next.
fn chain(length: usize, link: impl Fn(Value) -> Value) -> Value {
    let links = (0..length).map(|at| (at.to_string(), link(named(at + 1))));
    links
        .chain([(length.to_string(), json!({"type": "integer"}))])
        .collect()
}

#[test]
fn version_3_0_becomes_json_schema() {
    let schema = json!({"required": ["id", "size", "size"], "xml": {}, "properties": {
        "id": named("Id"),
        "size": {"type": "number", "minimum": 0, "exclusiveMinimum": true, "example": 2},
        "mode": {"type": "string", "enum": ["a"], "nullable": true},
        "owner": {"allOf": [named("Name")], "nullable": true},
        "name": {"$ref": "#/components/schemas/Name", "description": "Own", "maxLength": 1},
        "broken": {"type": "file", "required": true, "pattern": "(", "maxLength": "9", "enum": []},
        "$ref": {"default": {"$ref": 1}},
    }});
    let schemas = json!({"Id": {"readOnly": true}, "Name": {"type": "string"}});
    let expected = json!({"required": ["size"], "properties": {
        "size": {"type": "number", "minimum": 0, "exclusiveMinimum": 0, "examples": [2]},
        "mode": {"type": ["string", "null"], "enum": ["a", null]},
        "owner": {"anyOf": [{"allOf": [{"type": "string"}]}, {"type": "null"}]},
        "name": {"type": "string", "description": "Own"},
        "broken": {},
        "$ref": {"default": {"$ref": 1}},
    }});
    assert_eq!(
        tools(&with_body(schema, schemas))[0]["inputSchema"]["properties"]["body"],
        expected
    );
}

#[test]
fn a_read_only_property_is_not_required_by_a_sibling() {
    let base = json!({"properties": {"id": {"readOnly": true}, "name": {}}});
    let schema = json!({"allOf": [named("Base"), {"required": ["id", "name"]}]});
    let catalog = with_body(schema, json!({"Base": base}));
    assert!(accepts(&catalog, json!({"name": "a"})));
    assert!(!accepts(&catalog, json!({})));
}

#[test]
fn a_cycle_is_checked_at_every_depth() {
    let node = json!({"properties": {"n": {"type": "integer"}, "next": named("Node")}});
    let catalog = with_body(named("Node"), json!({"Node": node}));
    let schema = &tools(&catalog)[0]["inputSchema"];
    assert_eq!(
        schema["$defs"]["Node"]["properties"]["next"],
        json!({"$ref": "#/$defs/Node"})
    );
    assert!(accepts(&catalog, json!({"next": {"next": {"n": 1}}})));
    let error = build(&catalog, json!({"body": {"next": {"next": {"n": "x"}}}})).unwrap_err();
    assert!(error.starts_with("body/next/next/n: "), "{error}");
}

#[test]
fn a_parent_may_list_the_schemas_that_extend_it() {
    let child = |field| json!({"allOf": [named("Pet"), {"required": [field]}]});
    let schemas = json!({
        "Pet": {"oneOf": [named("Cat"), named("Dog")]},
        "Cat": child("purrs"),
        "Dog": child("barks"),
        "Itself": named("Itself"),
    });
    let catalog = with_body(named("Pet"), schemas.clone());
    assert!(accepts(&catalog, json!({"barks": true})));
    assert!(!accepts(&catalog, json!({"swims": true})));
    assert!(accepts(&with_body(named("Itself"), schemas), json!(1)));
}

#[test]
fn doubling_references_stay_small_and_exact() {
    let schemas = chain(40, |next| json!({"properties": {"a": next, "b": next}}));
    let catalog = with_body(named(0), schemas);
    assert!(catalog.tools.len() < 5000, "{}", catalog.tools.len());
    let nest = |leaf| (0..40).fold(leaf, |inner, _| json!({"b": inner}));
    assert!(accepts(&catalog, nest(json!(1))));
    assert!(!accepts(&catalog, nest(json!("one"))));
}

#[test]
fn a_deep_fault_is_reported_without_trying_every_path_to_it() {
    for keyword in ["anyOf", "oneOf", "allOf"] {
        let branch = json!({"type": "object", "properties": {"left": named("Term")}});
        let catalog = with_body(named("Term"), json!({"Term": {keyword: [branch, branch]}}));
        let nest = |leaf| (0..60).fold(leaf, |inner, _| json!({"left": inner}));
        assert!(accepts(&catalog, nest(json!({}))));
        let error = build(&catalog, json!({"body": nest(json!(1))})).unwrap_err();
        assert!(
            error.starts_with("body") && error.contains("the value"),
            "{error}"
        );
    }
}

#[test]
fn a_long_chain_is_cut_without_refusing_more() {
    let schemas = chain(5000, |next| json!({"type": "array", "items": next}));
    let catalog = with_body(json!({"allOf": [named(0)], "not": named(4000)}), schemas);
    assert!(catalog.tools.len() < 10_000 && tools(&catalog).is_array());
    assert!(accepts(&catalog, json!([[[]]])));
    assert!(!accepts(&catalog, json!([[1]])));
}

/// `count` operations that are all `operation`.
fn sharing(count: usize, operation: &Value, components: Value) -> String {
    let paths = (0..count).map(|at| (format!("/{at}"), json!({"post": operation})));
    let paths: Map<_, _> = paths.collect();
    json!({"openapi": "3.1.0", "paths": paths, "components": components}).to_string()
}

#[test]
fn a_schema_that_every_operation_shares_is_not_copied_without_end() {
    let large = json!({"type": "object", "description": "x".repeat(100_000)});
    let document = sharing(
        2000,
        &json_body(named("Large")),
        json!({"schemas": {"Large": large}}),
    );
    let catalog = load(json!({"url": "https://api.test"}), &document).unwrap();
    assert!(catalog.tools.len() < 3 * document.len());
    let last = &tools(&catalog)[1999]["inputSchema"]["properties"]["body"];
    assert_eq!(*last, json!({"type": "object"}));
}

#[test]
fn prose_that_multiplies_is_refused() {
    let parameter = json!({"name": "p", "in": "query", "description": "x".repeat(100_000)});
    let operation = json!({"parameters": [{"$ref": "#/components/parameters/p"}]});
    let document = sharing(2000, &operation, json!({"parameters": {"p": parameter}}));
    let error = load(json!({"url": "https://api.test"}), &document)
        .err()
        .unwrap();
    assert!(
        error.to_string().contains("references expand it"),
        "{error}"
    );
}
