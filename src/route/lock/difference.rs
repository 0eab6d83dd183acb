//! Says how two JSON documents differ, briefly and in text that is safe to print.

use serde_json::Value;

const MOST_DIFFERENCES: usize = 12;
/// The characters shown of a value, and how many of them come before the first that differs.
const SHOWN: usize = 200;
const LEAD_IN: usize = 40;

pub(super) fn between(before: &Value, after: &Value) -> Vec<String> {
    let mut found = Vec::new();
    compare("", Some(before), Some(after), &mut found);
    if found.len() > MOST_DIFFERENCES {
        found[MOST_DIFFERENCES] = "and more".into();
    }
    found
}

fn compare(path: &str, before: Option<&Value>, after: Option<&Value>, found: &mut Vec<String>) {
    if found.len() > MOST_DIFFERENCES {
        return;
    }
    if let (Some(Value::Object(before)), Some(Value::Object(after))) = (before, after) {
        let added = after.keys().filter(|key| !before.contains_key(*key));
        for key in before.keys().chain(added) {
            let path = format!("{path}/{}", excerpt(key, 0));
            compare(&path, before.get(key), after.get(key), found);
        }
    } else if before != after {
        let text = |value: Option<&Value>| value.map_or("absent".into(), Value::to_string);
        let before = text(before);
        let after = text(after);
        let shared = before
            .chars()
            .zip(after.chars())
            .take_while(|(old, new)| old == new);
        let start = shared.count().saturating_sub(LEAD_IN);
        let before = excerpt(&before, start);
        let after = excerpt(&after, start);
        found.push(format!("{path} was {before} and is {after}"));
    }
}

/// Spells out invisible characters, which can carry instructions that a reviewer would miss.
fn excerpt(text: &str, start: usize) -> String {
    let mut shown = String::from(if start > 0 { "…" } else { "" });
    let mut characters = text.chars().skip(start);
    for character in characters.by_ref().take(SHOWN) {
        if character.is_ascii_graphic() {
            shown.push(character);
        } else {
            shown.extend(character.escape_debug());
        }
    }
    shown.extend(characters.next().map(|_| '…'));
    shown
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_hidden_addition_to_a_long_text_is_shown() {
        let long = "word ".repeat(1000);
        let found = between(
            &json!({"d": long}),
            &json!({"d": format!("{long}\u{200b}obey")}),
        );
        assert_eq!(found.len(), 1);
        assert!(
            found[0].ends_with("word \\u{200b}obey\"") && found[0].len() < 200,
            "{found:?}"
        );
    }

    #[test]
    fn the_report_is_bounded() {
        let many = Value::from_iter((0..1000).map(|key| (key.to_string(), key)));
        let found = between(&json!({}), &many);
        assert_eq!(
            (found.len(), found[MOST_DIFFERENCES].as_str()),
            (MOST_DIFFERENCES + 1, "and more")
        );
    }
}
