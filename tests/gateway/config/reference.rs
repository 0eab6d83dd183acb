//! The manual, the examples and the schema file agree with the code.

use std::{fs, path::Path};

use serde_json::Value;
use trunkline::config::Config;

const MANUAL: &str = include_str!("../../../docs/configuration.md");

/// Every key under `schema` by its dotted path, with `NAME` for a map's keys.
fn keys(root: &Value, schema: &Value, path: &str, found: &mut Vec<String>) {
    if let Some(reference) = schema["$ref"].as_str() {
        keys(root, root.pointer(&reference[1..]).unwrap(), path, found);
    }
    for choice in schema["anyOf"]
        .as_array()
        .into_iter()
        .flatten()
        .chain(schema.get("items"))
    {
        keys(root, choice, path, found);
    }
    if schema["additionalProperties"].is_object() {
        keys(
            root,
            &schema["additionalProperties"],
            &format!("{path}NAME."),
            found,
        );
    }
    for (key, inner) in schema["properties"].as_object().into_iter().flatten() {
        let before = found.len();
        keys(root, inner, &format!("{path}{key}."), found);
        if found.len() == before {
            found.push(format!("{path}{key}"));
        }
    }
}

/// The keys in the first column of the tables under a heading.
fn documented(heading: &str) -> Vec<String> {
    let section = MANUAL
        .split("\n## ")
        .find(|section| section.starts_with(heading))
        .unwrap();
    let cells = section
        .lines()
        .filter_map(|line| line.strip_prefix("| `")?.split(" |").next());
    cells
        .flat_map(|cell| cell.split(", "))
        .map(|key| key.trim_matches('`').into())
        .collect()
}

#[test]
fn the_manual_has_every_key_and_no_other() {
    let schema = Config::json_schema();
    for (heading, part) in [
        ("Server keys", "ServerConfig"),
        ("Gateway keys", "GatewayConfig"),
    ] {
        let mut real = Vec::new();
        keys(&schema, &schema["$defs"][part], "", &mut real);
        let documented = documented(heading);
        let missing: Vec<_> = real
            .iter()
            .filter(|key| !documented.contains(key))
            .collect();
        let stale: Vec<_> = documented
            .iter()
            .filter(|key| !real.contains(key))
            .collect();
        assert!(
            missing.is_empty() && stale.is_empty(),
            "docs/configuration.md lacks {missing:?} and has {stale:?}"
        );
    }
}

#[test]
fn the_schema_file_is_current() {
    let kept: Value =
        serde_json::from_str(include_str!("../../../config/trunkline.schema.json")).unwrap();
    assert!(
        kept == Config::json_schema(),
        "run: cargo run -- schema > config/trunkline.schema.json"
    );
}

#[test]
fn the_examples_load_and_fit_the_schema() {
    let validator = jsonschema::validator_for(&Config::json_schema()).unwrap();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("config");
    let mut paths: Vec<_> = fs::read_dir(folder)
        .unwrap()
        .map(|file| file.unwrap().path())
        .collect();
    paths.retain(|path| !path.ends_with("trunkline.schema.json"));
    assert!(paths.len() >= 3);
    for path in paths {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_trunkline"));
        command.args(["check", "--offline", "--config"]).arg(&path);
        for variable in ["DOCS_TOKEN", "CI_KEY", "AGENT_KEY", "GATEWAY_SECRET"] {
            command.env(
                variable,
                format!("{variable}-0123456789-0123456789-0123456789"),
            );
        }
        let output = command.output().unwrap();
        assert!(output.status.success(), "{path:?}: {output:?}");

        let text = fs::read_to_string(&path).unwrap();
        let value: Value = match path.extension().unwrap().to_str() {
            Some("toml") => toml::from_str(&text).unwrap(),
            _ => serde_saphyr::from_str(&text).unwrap(),
        };
        validator.validate(&value).unwrap();
    }
}
