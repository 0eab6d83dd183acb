//! Paths with `{name}` placeholders.

use percent_encoding::percent_decode_str;

/// A path and query, as literal text that alternates with placeholders.
pub(super) struct Template {
    /// Each placeholder's name, after the text that comes before it.
    parts: Vec<(String, String)>,
    tail: String,
}

impl Template {
    pub(super) fn new(text: &str) -> Self {
        // Descriptions use a fragment to give one path several entries.
        let mut rest = text.split('#').next().unwrap_or_default();
        let mut parts = Vec::new();
        while let Some((before, after)) = rest.split_once('{')
            && let Some((name, after)) = after.split_once('}')
        {
            parts.push((before.to_owned(), name.to_owned()));
            rest = after;
        }
        let tail = rest.to_owned();
        Self { parts, tail }
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().map(|(_, name)| name.as_str())
    }

    /// Puts in each placeholder the text that `value` gives, which is already escaped.
    pub(super) fn fill(&self, value: impl Fn(&str) -> String) -> String {
        let parts = self.parts.iter();
        let filled: String = parts
            .map(|(text, name)| text.clone() + &value(name))
            .collect();
        filled + &self.tail
    }

    /// The path and query of a request, refused if a value would not stay in its segment.
    pub(super) fn expand(
        &self,
        value: impl Fn(&str) -> String,
    ) -> Result<(String, String), String> {
        let filled = self.fill(value);
        let shape = self.fill(|name| format!("{{{name}}}"));
        let (path, query) = filled.split_once('?').unwrap_or((&filled, ""));
        for (segment, shape) in path.split('/').zip(shape.split(['/', '?'])) {
            if segment != shape && escapes(segment) {
                return Err(format!(
                    "{shape} must not be empty, `.` or `..`, or hold such a path"
                ));
            }
        }
        Ok((path.to_owned(), query.to_owned()))
    }
}

/// Escaping doesn't protect a dot segment, and some proxies decode `%2F` before they resolve one.
fn escapes(segment: &str) -> bool {
    let decoded = percent_decode_str(segment).decode_utf8_lossy();
    let is_dots = |step: &str| matches!(step.split(';').next(), Some("." | ".."));
    decoded.is_empty() || decoded.split(['/', '\\']).any(is_dots)
}
