//! Realistic content. It is seeded, so the upstream and the checks make the same bytes.

use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use serde_json::{Value, json};

const VERBS: [&str; 12] = [
    "get", "list", "create", "update", "delete", "search", "export", "archive", "assign", "merge",
    "validate", "restore",
];
const NOUNS: [&str; 24] = [
    "invoice", "customer", "ticket", "branch", "commit", "channel", "message", "event", "report",
    "table", "bucket", "secret", "cluster", "route", "order", "refund", "page", "comment", "alert",
    "metric", "user", "team", "release", "webhook",
];

fn pick(rng: &mut Rng, words: &[&'static str]) -> &'static str {
    words[rng.usize(..words.len())]
}

/// At least `bytes` of source code. As JSON it has an escape in about every 17 bytes, and one line
/// in twelve is not ASCII.
pub fn source_code(bytes: usize) -> String {
    let mut rng = Rng::with_seed(1);
    let mut text = String::new();
    while text.len() < bytes {
        let verb = pick(&mut rng, &VERBS);
        let noun = pick(&mut rng, &NOUNS);
        let number = rng.u32(..10_000);
        text += &match rng.u8(..12) {
            0 => format!("    // Größe prüfen → 检查 {noun} 的大小 ✓\n"),
            1 => format!("\tprintln!(\"{verb} {noun}: {{}}\\n\", {number});\n"),
            2 | 3 => format!("    \"{noun}\": {{\"action\": \"{verb}\", \"limit\": {number}}},\n"),
            4 | 5 => "    }\n\n".to_owned(),
            6 | 7 => format!("pub fn {verb}_{noun}(store: &Store, key: u64) -> Result<()> {{\n"),
            _ => format!("        let {noun} = store.{verb}(key + {number}).await?;\n"),
        };
    }
    text
}

/// `bytes` of base64, as incompressible as an image's.
pub fn image(bytes: usize) -> String {
    let mut pixels = vec![0; bytes / 4 * 3];
    Rng::with_seed(2).fill(&mut pixels);
    BASE64_STANDARD.encode(pixels)
}

/// Tool definitions that are listed and never called. Each `seed` gives different ones.
pub fn tools(seed: u64) -> impl Iterator<Item = Value> {
    let mut rng = Rng::with_seed(seed);
    (0..).map(move |index: usize| {
        let verb = pick(&mut rng, &VERBS);
        let noun = pick(&mut rng, &NOUNS);
        let parent = pick(&mut rng, &NOUNS);
        json!({
            "name": format!("{verb}_{noun}_{index}"),
            "description": format!("Use this to {verb} the {noun} that belongs to a {parent}."),
            "inputSchema": {
                "type": "object",
                "properties": {parent: {"type": "string"}, "limit": {"type": "integer"}},
                "required": [parent],
            },
        })
    })
}

/// A search among those tools, and the part of a name that it should find.
pub fn query(seed: u64) -> (String, String) {
    let mut rng = Rng::with_seed(seed);
    let verb = pick(&mut rng, &VERBS);
    let noun = pick(&mut rng, &NOUNS);
    (format!("{verb} the {noun}"), format!("__{verb}_{noun}_"))
}

/// `text` as a JSON string, with its quotes.
pub fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}
