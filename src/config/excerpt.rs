//! The offending line of a file, fit to print.
//!
//! A file that doesn't parse can't say which of its values are secret. So keys and punctuation
//! are shown, and a value is masked unless there is a reason to think it harmless.

use super::{Format, spelling};

/// Bytes shown on each side of the error, since a minified file is one line.
const REACH: usize = 80;

const HARMLESS_KEYS: [&str; 16] = [
    "type",
    "transportType",
    "command",
    "cwd",
    "isolation",
    "protocol",
    "prefix",
    "disabled",
    "enabled",
    "timeout",
    "requestTimeout",
    "startupTimeout",
    "allow",
    "deny",
    "listen",
    "stateless",
];

/// The part of `line` around byte `at`. A value that `message` already quotes is shown.
pub(super) fn masked(line: &str, at: usize, format: Format, message: &str) -> String {
    let separator = match format {
        Format::Json | Format::Yaml => ':',
        Format::Toml | Format::Properties => '=',
    };
    let mut shown = String::new();
    let mut position = 0;
    let mut key = "";
    let mut after_key = false;
    let mut bracketed = format == Format::Json;
    while let Some(first) = line[position..].chars().next()
        && position <= at + REACH
    {
        let rest = &line[position..];
        let punctuation = first.is_whitespace()
            || first == separator
            || "{}[],".contains(first)
            || rest.starts_with("- ");
        let length = if punctuation {
            first.len_utf8()
        } else {
            word_length(rest, (!after_key).then_some(separator), bracketed)
        };
        let (piece, after) = rest.split_at(length);
        let word = piece.trim_matches(['"', '\'']);
        let visible = if punctuation {
            bracketed |= "{[".contains(first);
            after_key &= !"{,".contains(first);
            true
        } else if !after_key && after.trim_start().starts_with(separator) {
            key = word;
            after_key = true;
            true
        } else {
            message.contains(&format!("`{word}`"))
                || (!word.contains([' ', '=']) && spelling::near_miss(key, HARMLESS_KEYS).is_some())
        };
        if position + length + REACH >= at {
            match (visible && length <= 2 * REACH, first) {
                (true, _) => shown.extend(piece.chars().filter(|c| !c.is_control())),
                (false, '"' | '\'') if length > 1 && piece.ends_with(first) => {
                    shown.extend([first, '*', '*', '*', first]);
                }
                (false, _) => shown.push_str("***"),
            }
        }
        position += length;
    }
    shown.trim().to_owned()
}

/// The length of the quoted string or bare word that `text` starts with.
fn word_length(text: &str, separator: Option<char>, bracketed: bool) -> usize {
    let mut characters = text.char_indices();
    let Some((_, first)) = characters.next() else {
        return 0;
    };
    let quoted = matches!(first, '"' | '\'');
    while let Some((index, character)) = characters.next() {
        if quoted && character == '\\' {
            characters.next();
        } else if quoted && character == first {
            return index + 1;
        } else if !quoted {
            // In `user:password` the colon is part of a value.
            let ends_key = Some(character) == separator
                && (character == '=' || text[index + 1..].chars().next().is_none_or(|c| c == ' '));
            if ends_key || (bracketed && ",]}".contains(character)) {
                return index;
            }
        }
    }
    text.len()
}
