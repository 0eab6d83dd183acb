//! Telling a typo from a different word.

/// A key without its case and separators, so that `poolSize`, `pool-size` and `pool_size` agree.
pub(super) fn fold(key: &str) -> String {
    key.replace(['-', '_', ' '], "").to_lowercase()
}

/// The known word of which `word` is a slip of the hand: one edit away, or two if it is long.
pub(super) fn near_miss<'a>(
    word: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let word = fold(word);
    let close = known.into_iter().filter_map(|candidate| {
        let folded = fold(candidate);
        let allowed = if folded.len() < 8 { 1 } else { 2 };
        let comparable = word.len().abs_diff(folded.len()) <= 4 * allowed;
        let distance = comparable.then(|| strsim::osa_distance(&word, &folded))?;
        (distance <= allowed).then_some((distance, candidate))
    });
    close.min().map(|(_, candidate)| candidate)
}

/// The best guess at what was meant by a word that is known to be wrong.
pub(super) fn suggestion<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let word = fold(word);
    let scored = known
        .iter()
        .map(|candidate| (strsim::jaro_winkler(&word, &fold(candidate)), *candidate));
    let (score, best) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (score > 0.8).then_some(best)
}
