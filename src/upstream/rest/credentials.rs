//! Keeps credentials out of results: APIs quote them in errors and in links to the next page.

use std::{borrow::Cow, cmp::Reverse};

use http::HeaderMap;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use crate::{
    config::{is_opaque, names_credential},
    urls::escape,
};

/// Anything shorter would match ordinary text.
const SHORTEST: usize = 6;

/// Narrower than what is masked in logs: versions, tenants and user names must survive in a result.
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
            if is_opaque(&value) || self.is_credential(&name.to_lowercase()) {
                self.fixed.push(value.into_owned());
            }
        }
    }

    /// Notes the password and the keys in an API's base address.
    pub(super) fn add_address(&mut self, base: &Url) {
        let password = base.password().map(percent_decode_str);
        self.fixed
            .extend(password.map(|password| password.decode_utf8_lossy().into_owned()));
        self.add_query(base.query().unwrap_or_default());
    }

    /// Replaces each credential in `text`, plain or escaped for a URL or JSON, with `***`.
    pub(super) fn hide<'a>(&self, text: &'a str, headers: &HeaderMap) -> Cow<'a, str> {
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
        let mut text = Cow::Borrowed(text);
        for spelling in spellings {
            if text.contains(&spelling) {
                text = text.replace(&spelling, "***").into();
            }
        }
        text
    }

    fn is_credential(&self, name: &str) -> bool {
        names_credential(name) || self.declared.iter().any(|declared| declared == name)
    }
}
