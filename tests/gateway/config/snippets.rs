//! Every configuration that the manual shows is one that loads.

use std::{fs, path::Path};

use serde_json::Value;
use trunkline::config::{Config, Format};

/// Gives each `${...}` a value that suits a key, a secret and a host alike.
fn with_values(snippet: &str) -> String {
    let mut pieces = snippet.split("${");
    let first = pieces.next().unwrap().to_owned();
    pieces.fold(first, |text, piece| {
        text + "a-value-of-more-than-thirty-two-characters" + piece.split_once('}').unwrap().1
    })
}

#[test]
fn the_manuals_configurations_load() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = fs::read_dir(root.join("docs"))
        .unwrap()
        .map(|page| page.unwrap().path());
    let mut loaded = 0;
    for page in pages
        .chain([root.join("README.md")])
        .filter(|page| page.extension().unwrap() == "md")
    {
        for block in fs::read_to_string(&page)
            .unwrap()
            .split("```yaml\n")
            .skip(1)
        {
            let snippet = with_values(block.split_once("```").unwrap().0);
            let value: Value = serde_saphyr::from_str(&snippet)
                .unwrap_or_else(|error| panic!("{page:?}: {error}"));
            if ["mcpServers", "gateway", "spring"]
                .iter()
                .any(|key| value.get(key).is_some())
            {
                Config::parse(&snippet, Format::Yaml)
                    .unwrap_or_else(|error| panic!("{page:?}: {error}\n{snippet}"));
                loaded += 1;
            }
        }
    }
    assert!(loaded >= 20, "only {loaded} snippets were found");
}
