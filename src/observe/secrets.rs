//! Finds known secrets in text that is about to be shown.

use std::{
    borrow::Cow,
    sync::{Arc, OnceLock},
};

use aho_corasick::{AhoCorasick, BuildError};
use arc_swap::ArcSwap;
use indexmap::IndexSet;

use crate::{config::secret_parts, urls::escape};

const MASK: &str = "***";
const MOST_SPELLINGS: usize = 8192;

#[derive(Default)]
pub(super) struct Secrets(ArcSwap<Known>);

#[derive(Default)]
struct Known {
    spellings: IndexSet<Arc<str>>,
    /// Built at first use, so that learning a caller's token doesn't slow its call.
    matcher: OnceLock<Result<AhoCorasick, BuildError>>,
}

impl Secrets {
    pub(super) fn learn(&self, secrets: impl IntoIterator<Item = String>) {
        let known = self.0.load();
        let new: Vec<Arc<str>> = secrets
            .into_iter()
            .filter(|secret| !known.spellings.contains(secret.as_str()))
            .flat_map(|secret| spellings(&secret))
            .collect();
        if new.is_empty() {
            return;
        }
        self.0.rcu(|known| {
            let mut spellings = known.spellings.clone();
            spellings.extend(new.iter().cloned());
            // The earliest are the configuration's and stay. Later ones are tokens, which expire.
            let excess = spellings.len().saturating_sub(MOST_SPELLINGS);
            if excess > 0 {
                spellings.drain(MOST_SPELLINGS / 2..MOST_SPELLINGS / 2 + excess);
            }
            Known {
                spellings,
                matcher: OnceLock::new(),
            }
        });
    }

    pub(super) fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let known = self.0.load();
        let build = || AhoCorasick::new(known.spellings.iter().map(|secret| secret.as_bytes()));
        let Ok(matcher) = known.matcher.get_or_init(build) else {
            return MASK.into();
        };
        // Overlapping matches, so that no part of one secret is left beside another.
        let mut found: Vec<_> = matcher
            .find_overlapping_iter(text)
            .map(|hit| hit.range())
            .collect();
        if found.is_empty() {
            return text.into();
        }
        found.sort_unstable_by_key(|range| range.start);
        let mut masked = String::with_capacity(text.len());
        let mut covered = 0;
        for range in found {
            if range.start >= covered {
                masked.push_str(&text[covered..range.start]);
                masked.push_str(MASK);
            }
            covered = covered.max(range.end);
        }
        (masked + &text[covered..]).into()
    }

    /// Valid JSON on one line, with its strings masked however they are escaped. Digits survive.
    pub(super) fn mask_json(&self, json: &str) -> String {
        let mut masked = String::with_capacity(json.len());
        let mut rest = json;
        while let Some(quote) = rest.find('"') {
            masked.extend(rest[..quote].split_ascii_whitespace());
            let literal = string_literal(&rest[quote..]);
            // A lone surrogate is the one thing that valid JSON holds and a `String` can't.
            let text = serde_json::from_str(literal).unwrap_or_else(|_| literal.to_owned());
            match self.mask(&text) {
                Cow::Borrowed(_) => masked.push_str(literal),
                Cow::Owned(text) => masked.push_str(&serde_json::Value::String(text).to_string()),
            }
            rest = &rest[quote + literal.len()..];
        }
        masked.extend(rest.split_ascii_whitespace());
        masked
    }
}

/// The JSON string that `json` starts with, quotes included.
fn string_literal(json: &str) -> &str {
    let mut escaped = true;
    let closing = json.bytes().position(|byte| {
        let closes = byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        closes
    });
    closing.map_or(json, |closing| &json[..=closing])
}

/// The forms in which a secret's parts turn up: plain, and escaped for JSON or a URL.
fn spellings(secret: &str) -> Vec<Arc<str>> {
    let forms = secret_parts(secret).flat_map(|part| {
        let json = serde_json::Value::from(part).to_string();
        [
            part.into(),
            json[1..json.len() - 1].into(),
            escape(part).into(),
        ]
    });
    forms.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn knowing(values: &[&str]) -> Secrets {
        let secrets = Secrets::default();
        secrets.learn(values.iter().map(|&value| value.to_owned()));
        secrets
    }

    #[test]
    fn masks_every_spelling() {
        let secrets = knowing(&["Bearer t0ken/\"x\"", "line-one\nline-two", "on"]);
        for (text, masked) in [
            ("sent Bearer t0ken/\"x\".", "sent ***."),
            ("got t0ken/\"x\"", "got ***"),
            (r#"{"a":"t0ken/\"x\""}"#, r#"{"a":"***"}"#),
            ("?key=t0ken%2F%22x%22&b", "?key=***&b"),
            ("only line-two", "only ***"),
            ("on é", "on é"),
        ] {
            assert_eq!(secrets.mask(text), masked);
        }
    }

    #[test]
    fn leaves_nothing_of_overlapping_secrets() {
        let secrets = knowing(&["abcdefgh", "efghijkl", "bcdefg"]);
        assert_eq!(secrets.mask("<abcdefghijkl> abcdefgh"), "<***> ***");
    }

    #[test]
    fn masks_json_behind_escapes_and_keeps_the_rest() {
        let secrets = knowing(&["s&cret-é"]);
        let json = "{ \"a b\\\\\" :\n [1.50, 123456789012345678901234567890, \"x s\\u0026cret-\\u00e9\", \"\\ud800\", \"\"] }";
        let masked = r#"{"a b\\":[1.50,123456789012345678901234567890,"x ***","\ud800",""]}"#;
        assert_eq!(secrets.mask_json(json), masked);
    }

    #[test]
    fn keeps_the_first_and_the_latest_when_full() {
        let secrets = knowing(&["from-the-config"]);
        secrets.learn((0..2 * MOST_SPELLINGS).map(|n| format!("token-{n:05}")));
        assert_eq!(secrets.0.load().spellings.len(), MOST_SPELLINGS);
        assert_eq!(secrets.mask("from-the-config token-16383"), "*** ***");
    }
}
