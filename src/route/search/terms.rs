//! Turns names and prose into the terms that are indexed and looked up.

/// Calls `emit` with each term of `text`, in order.
pub(super) fn for_each(text: &str, mut emit: impl FnMut(&str)) {
    let mut rest = text;
    while let Some(start) = rest.find(char::is_alphanumeric) {
        rest = &rest[start..];
        let unspaced = rest.starts_with(is_unspaced);
        let end = rest.find(|c: char| !c.is_alphanumeric() || is_unspaced(c) != unspaced);
        let (run, after) = rest.split_at(end.unwrap_or(rest.len()));
        if unspaced {
            characters_and_pairs(run, &mut emit);
        } else {
            word_and_parts(run, &mut emit);
        }
        rest = after;
    }
}

/// Scripts whose words can't be found by spaces: Thai, kana, Han, and Hangul with its particles.
fn is_unspaced(character: char) -> bool {
    matches!(character,
        '\u{0E00}'..='\u{0E7F}'
        | '\u{3005}'..='\u{30FF}'
        | '\u{3400}'..='\u{9FFF}'
        | '\u{AC00}'..='\u{D7AF}'
        | '\u{F900}'..='\u{FAFF}'
        | '\u{FF66}'..='\u{FF9F}'
        | '\u{20000}'..='\u{3FFFF}')
}

/// Overlapping pairs stand in for words, with no dictionary; single characters catch the rest.
fn characters_and_pairs(run: &str, emit: &mut impl FnMut(&str)) {
    let mut previous = None;
    for (start, character) in run.char_indices() {
        let end = start + character.len_utf8();
        emit(&run[start..end]);
        if let Some(previous) = previous.replace(start) {
            emit(&run[previous..end]);
        }
    }
}

/// The whole word is kept beside its camel-case parts, so that `github` finds `GitHub`.
fn word_and_parts(word: &str, emit: &mut impl FnMut(&str)) {
    emit(&stem(word));
    let mut start = 0;
    for (at, _) in word.char_indices().skip(1) {
        if starts_part(&word[..at], &word[at..]) {
            emit(&stem(&word[start..at]));
            start = at;
        }
    }
    if start > 0 {
        emit(&stem(&word[start..]));
    }
}

/// True at `get|User` and `HTTP|Server`, but not inside the plural `URLs`.
fn starts_part(before: &str, after: &str) -> bool {
    let mut next = after.chars();
    if !next.next().is_some_and(char::is_uppercase) {
        return false;
    }
    !before.ends_with(char::is_uppercase) || next.take(2).filter(|c| c.is_lowercase()).count() == 2
}

/// Lowers the case and strips English inflection. A stem needn't be a word, only the same for
/// `query`, `queries` and `queried`.
fn stem(word: &str) -> String {
    let mut stem = word.to_lowercase();
    if !stem.is_ascii() {
        return stem;
    }
    if !["ss", "us"].iter().any(|ending| stem.ends_with(ending)) {
        strip(&mut stem, "s", 2);
    }
    if !stem.ends_with("eed") && (strip(&mut stem, "ing", 3) || strip(&mut stem, "ed", 3)) {
        // `running` is `run`, while `added`, `called` and `passed` keep their pair.
        if matches!(stem.as_bytes(), [_, _, .., a, b] if a == b && !b"flsz".contains(b)) {
            stem.pop();
        }
    }
    strip(&mut stem, "e", 3);
    if strip(&mut stem, "y", 3) {
        stem.push('i');
    }
    stem
}

/// Removes `suffix` if at least `keep` letters would remain.
fn strip(word: &mut String, suffix: &str, keep: usize) -> bool {
    let kept = word.strip_suffix(suffix).map(str::len);
    let kept = kept.filter(|&length| length >= keep);
    kept.inspect(|&length| word.truncate(length)).is_some()
}
