//! The values of a configuration that must never be printed.

use percent_encoding::percent_decode_str;
use url::Url;

use super::{Config, Secret, ServerConfig};

/// Masking anything shorter would garble ordinary words and numbers.
const SHORTEST: usize = 4;

impl Config {
    /// Every value that must be masked in logs, errors and pages, longest first.
    ///
    /// Plain settings such as `LOG_LEVEL=warn` are left out, so that messages stay readable.
    pub fn secrets(&self) -> Vec<String> {
        let mut found = Found::default();
        let gateway = &self.gateway;
        let keys = gateway.auth.iter().flat_map(|auth| auth.api_keys.values());
        let seals = gateway.secret.iter().chain(&gateway.previous_secrets);
        for Secret(text) in keys.chain(seals).chain(&self.substituted) {
            found.secret(text);
        }
        if let Some(cluster) = &gateway.cluster {
            found.address(&cluster.store.0);
        }
        for server in self.mcp_servers.values() {
            found.server(server);
        }
        let Found(mut secrets) = found;
        secrets.sort_by(|a, b| b.len().cmp(&a.len()).then_with(|| a.cmp(b)));
        secrets.dedup();
        secrets
    }
}

#[derive(Default)]
struct Found(Vec<String>);

impl Found {
    fn server(&mut self, server: &ServerConfig) {
        for (name, Secret(value)) in server.headers.iter().chain(&server.query) {
            // Any of these may be a credential, whatever it is called.
            let standard = ["accept", "content-type", "user-agent"];
            if !is_plain(value) && !standard.contains(&name.to_lowercase().as_str()) {
                self.secret(value);
            }
            self.named(name, value);
        }
        for (name, value) in &server.env {
            if let Some(Secret(value)) = value {
                self.named(name, value);
            }
        }
        let mut flag = "";
        for argument in &server.args {
            let is_flag = argument.starts_with('-');
            self.named(if is_flag { "" } else { flag }, argument);
            flag = if is_flag && !argument.contains('=') {
                argument
            } else {
                ""
            };
        }
        for address in server.url.iter().chain(&server.openapi) {
            self.address(address);
        }
        for operation in server.operations.values() {
            // Only the query can be told from a template's own text.
            if let Some((_, query)) = operation.path.0.split_once('?') {
                self.named("", query);
            }
        }
        if let Some(oauth) = &server.oauth
            && let Some(Secret(secret)) = &oauth.client_secret
        {
            self.secret(secret);
        }
        for change in server.tools.overrides.values() {
            for (name, value) in &change.arguments {
                if let Some(text) = value.as_str() {
                    self.named(name, text);
                }
            }
        }
    }

    /// A value that is secret if its name or its look says so, or that holds one that is.
    fn named(&mut self, name: &str, value: &str) {
        let is_path = value.starts_with(['/', '.', '~']) && std::path::Path::new(value).exists();
        if is_path {
            return;
        }
        if value.contains("://") {
            for word in value.split_whitespace() {
                self.address(word);
            }
        } else if names_credential(name) || is_opaque(value) {
            self.secret(value);
        }
        // `--token=x`, `Authorization: Bearer x`, `Server=db;Password=x` and `{"key": "x"}`.
        for part in value.split([';', ',', '&']) {
            if let Some((name, inner)) = part.split_once(['=', ':']) {
                let inner = inner.trim_matches([' ', '"', '\'', '}']);
                if (names_credential(name) && !inner.starts_with(['/', '{'])) || is_opaque(inner) {
                    self.secret(inner);
                }
            }
        }
    }

    fn address(&mut self, text: &str) {
        let start = text
            .find("://")
            .and_then(|end| text[..end].rfind(['=', ':']));
        let Ok(url) = Url::parse(&text[start.map_or(0, |at| at + 1)..]) else {
            return;
        };
        let segments = url.path().split('/').filter(|segment| is_opaque(segment));
        let pairs = url.query().unwrap_or_default().split('&');
        let query = pairs
            .filter_map(|pair| pair.split_once('='))
            .filter_map(|(name, value)| {
                (names_credential(name) || !is_plain(value)).then_some(value)
            });
        let login = url.password().unwrap_or(url.username());
        for encoded in segments.chain(query).chain([login]) {
            self.secret(encoded);
            self.secret(&percent_decode_str(encoded).decode_utf8_lossy());
        }
    }

    fn secret(&mut self, text: &str) {
        self.0.extend(secret_parts(text).map(String::from));
    }
}

/// What has to be masked of a secret: the whole, each line, since logs go line by line, and the
/// token without its scheme.
pub(crate) fn secret_parts(text: &str) -> impl Iterator<Item = &str> {
    let is_one_of =
        |text: &str, words: [&str; 4]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    let token = text.trim().split_once(' ').and_then(|(scheme, token)| {
        is_one_of(scheme, ["bearer", "basic", "token", "apikey"]).then_some(token)
    });
    let parts = text.lines().chain(token).chain([text]).map(str::trim);
    parts.filter(move |part| {
        part.len() >= SHORTEST && !is_one_of(part, ["true", "false", "none", "null"])
    })
}

/// Whether a variable, header or flag of this name holds a credential.
pub(crate) fn names_credential(name: &str) -> bool {
    const ENDINGS: [&str; 18] = [
        "token",
        "secret",
        "password",
        "passwd",
        "passphrase",
        "pass",
        "pwd",
        "key",
        "keys",
        "credential",
        "credentials",
        "auth",
        "authorization",
        "cookie",
        "signature",
        "bearer",
        "appid",
        "jwt",
    ];
    const ABOUT_ONE: [&str; 10] = [
        "file", "path", "dir", "url", "type", "mode", "method", "name", "header", "enabled",
    ];
    let name = name.to_lowercase();
    let words: Vec<_> = name
        .split(|c: char| !c.is_alphabetic())
        .filter(|w| !w.is_empty())
        .collect();
    let is_credential = |word: &&str| {
        matches!(*word, "pat" | "sig" | "dsn") || ENDINGS.iter().any(|end| word.ends_with(end))
    };
    name != "pwd"
        && words.iter().any(is_credential)
        && !words.last().is_some_and(|last| ABOUT_ONE.contains(last))
}

/// Whether text looks generated: long, unbroken, and mixing letters with digits.
pub(crate) fn is_opaque(text: &str) -> bool {
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    text.len() >= 16
        && digits >= 3
        && text.bytes().any(|byte| byte.is_ascii_alphabetic())
        && !text.starts_with(['-', '/'])
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_+/=.".contains(&byte))
        && text.split(['-', '_', '/', '.']).any(|run| run.len() >= 12)
}

/// A word, a number or a date.
fn is_plain(text: &str) -> bool {
    text.len() <= 12
        && (text.bytes().all(|byte| byte.is_ascii_alphabetic())
            || text
                .bytes()
                .all(|byte| byte.is_ascii_digit() || b"-.v".contains(&byte)))
}
