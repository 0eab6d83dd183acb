//! Keeps credentials out of results: APIs quote them in errors and in links to the next page.

use std::cmp::Reverse;

use http::HeaderMap;
use serde_json::Value;

use super::encode::escape;

/// Parts of the names that credentials go by. Other headers carry versions, tenants and user
/// names, which must survive in a result.
const NAME_PARTS: [&str; 10] = [
    "appid",
    "auth",
    "cookie",
    "credential",
    "jwt",
    "key",
    "pass",
    "secret",
    "sig",
    "token",
];
/// Anything shorter would match ordinary text.
const SHORTEST: usize = 6;
/// A fixed query value of this length is taken for a key, whatever its name.
const SHORTEST_UNNAMED: usize = 16;

pub(super) struct Credentials {
    /// Names from the description's security schemes, in lower case.
    declared: Vec<String>,
    fixed: Vec<String>,
}

impl Credentials {
    pub(super) fn declared_in(document: &Value) -> Self {
        let schemes = document["components"]["securitySchemes"].as_object();
        let schemes = schemes.into_iter().flatten();
        let names = schemes.filter_map(|(_, scheme)| scheme["name"].as_str());
        Self {
            declared: names.map(str::to_lowercase).collect(),
            fixed: Vec::new(),
        }
    }

    /// Notes the keys in a configured query string.
    pub(super) fn add_query(&mut self, query: &str) {
        for (name, value) in form_urlencoded::parse(query.as_bytes()) {
            if value.len() >= SHORTEST_UNNAMED || self.is_credential(&name.to_lowercase()) {
                self.fixed.push(value.into_owned());
            }
        }
    }

    /// Replaces each credential in `text`, plain or escaped for a URL or JSON, with `***`.
    pub(super) fn hide(&self, text: &str, headers: &HeaderMap) -> String {
        let sent = headers.iter();
        let sent = sent.filter(|(name, _)| self.is_credential(name.as_str()));
        let sent = sent.flat_map(|(name, value)| {
            // The secret follows the scheme in `Bearer x`, and the name in each cookie.
            let label = if name == "cookie" { '=' } else { ' ' };
            let parts = value.to_str().unwrap_or_default().split(';');
            parts.map(move |part| part.split_once(label).map_or(part, |(_, secret)| secret))
        });
        let secrets = sent.chain(self.fixed.iter().map(String::as_str));
        let mut spellings: Vec<_> = secrets
            .filter(|secret| secret.len() >= SHORTEST)
            .flat_map(|secret| [secret.into(), escape(secret), secret.replace('/', "\\/")])
            .collect();
        spellings.dedup();
        spellings.sort_by_key(|spelling| Reverse(spelling.len()));
        let hide = |text: String, spelling: &String| text.replace(spelling, "***");
        spellings.iter().fold(text.to_owned(), hide)
    }

    fn is_credential(&self, name: &str) -> bool {
        NAME_PARTS.iter().any(|part| name.contains(part))
            || self.declared.iter().any(|declared| declared == name)
    }
}
