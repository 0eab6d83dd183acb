//! Qualifying URIs with their server, reversibly and without state.

use memchr::memmem::Finder;

use super::names::short_hash;

/// Hosts recognise these schemes, so the server's mark goes after them.
const KEPT_SCHEMES: [&str; 2] = ["ui://", "skill://"];

/// A server's mark in URIs. It is valid both in a scheme and as a host, and in lower case, to
/// which clients normalize those.
pub(super) struct Mark(String, [Finder<'static>; 2]);

impl Mark {
    /// `None` for a server without a prefix.
    pub fn new(prefix: &str) -> Option<Self> {
        let is_legal = |character: &char| matches!(character, 'a'..='z' | '0'..='9' | '-');
        let lower = prefix
            .to_ascii_lowercase()
            .replace(['_', ' ', '.', '/'], "-");
        let legal: String = lower
            .chars()
            .filter(is_legal)
            .skip_while(|first| !first.is_ascii_lowercase())
            .collect();
        let mark = match prefix {
            "" => return None,
            _ if legal == prefix => legal,
            _ => format!(
                "{:.24}-{}",
                if legal.is_empty() { "mcp" } else { &legal },
                short_hash(prefix)
            ),
        };
        let finders = ['"', '/'].map(|before| Finder::new(&format!("{before}{mark}")).into_owned());
        Some(Self(mark, finders))
    }

    /// Whether JSON text could hold a URI with this mark.
    pub fn may_occur_in(&self, json: &[u8]) -> bool {
        self.1.iter().any(|finder| finder.find(json).is_some())
    }

    pub fn qualify(&self, uri: &str) -> String {
        match split_kept_scheme(uri) {
            Some((scheme, rest)) => format!("{scheme}{}/{rest}", self.0),
            None => format!("{}+{uri}", self.0),
        }
    }

    /// The server's own URI, if this one has its mark.
    pub fn restore(&self, uri: &str) -> Option<String> {
        match split_kept_scheme(uri) {
            Some((scheme, rest)) => Some(format!(
                "{scheme}{}",
                rest.strip_prefix(&self.0)?.strip_prefix('/')?
            )),
            None => Some(uri.strip_prefix(&self.0)?.strip_prefix('+')?.to_owned()),
        }
    }
}

fn split_kept_scheme(uri: &str) -> Option<(&str, &str)> {
    KEPT_SCHEMES
        .into_iter()
        .find_map(|scheme| Some((scheme, uri.strip_prefix(scheme)?)))
}

pub(super) fn has_kept_scheme(uri: &str) -> bool {
    split_kept_scheme(uri).is_some()
}

pub(super) fn looks_like_uri(text: &str) -> bool {
    let is_scheme = |scheme: &str| {
        !scheme.is_empty()
            && scheme
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "+-._".contains(c))
    };
    text.split_once(':')
        .is_some_and(|(scheme, rest)| is_scheme(scheme) && !rest.starts_with(' '))
        && !text.contains(char::is_control)
}

pub(super) fn is_web_link(uri: &str) -> bool {
    uri.split_once(':').is_some_and(|(scheme, _)| {
        ["http", "https"]
            .iter()
            .any(|web| web.eq_ignore_ascii_case(scheme))
    })
}

/// Whether some expansion of a URI template could give `uri`.
pub(super) fn template_matches(template: &str, uri: &str) -> bool {
    let mut pieces = template.split('{');
    let Some(mut rest) = uri.strip_prefix(pieces.next().unwrap_or_default()) else {
        return false;
    };
    let mut literals = pieces.map(|piece| piece.split_once('}').map_or("", |(_, literal)| literal));
    let Some(last) = literals.next_back() else {
        return rest.is_empty();
    };
    for literal in literals {
        let Some((_, after)) = rest.split_once(literal) else {
            return false;
        };
        rest = after;
    }
    rest.ends_with(last)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
            #![proptest_config(crate::wire::seeded())]

            #[test]
            fn only_its_own_server_restores_a_uri(a in ".{1,30}|[aA_-]{1,2}", b in "[aA_-]{1,2}", uri in "(ui://|skill://|file:///|a\\+|)[a-z/+{}é ]{0,12}") {
    let own = Mark::new(&a).unwrap();
    let other = Mark::new(&b).unwrap();
                let qualified = own.qualify(&uri);
                prop_assert_eq!(own.restore(&qualified), Some(uri));
                prop_assert_eq!(other.restore(&qualified).is_some(), a == b);
                let parsed = url::Url::parse(&own.qualify("file:///x")).unwrap();
                prop_assert_eq!(parsed.as_str(), own.qualify("file:///x"));
            }
        }

    #[test]
    fn templates_match_their_expansions() {
        assert!(template_matches(
            "db://{table}/rows/{id}",
            "db://users/rows/7"
        ));
        assert!(template_matches("file:///{+path}", "file:///a/b"));
        assert!(!template_matches("db://{table}/rows/{id}", "db://users/7"));
        assert!(!template_matches("db://fixed", "db://fixed/more"));
    }
}
