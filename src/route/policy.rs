//! Filters, profiles and rules, compiled for matching.

use globset::{GlobBuilder, GlobSet};

use super::Principal;
use crate::config;

pub(super) struct Globs(GlobSet);

impl Globs {
    pub fn new(patterns: &[String], any_case: bool) -> Result<Self, globset::Error> {
        let mut set = GlobSet::builder();
        for pattern in patterns {
            set.add(
                GlobBuilder::new(pattern)
                    .case_insensitive(any_case)
                    .backslash_escape(true)
                    .build()?,
            );
        }
        set.build().map(Self)
    }

    pub fn optional(patterns: Option<&[String]>) -> Result<Option<Self>, globset::Error> {
        patterns
            .map(|patterns| Self::new(patterns, false))
            .transpose()
    }

    pub fn matches(&self, text: &str) -> bool {
        !self.0.is_empty() && self.0.is_match(text)
    }
}

/// Globs over tools of any server, as `TOOL` or `SERVER/TOOL`. Each form is matched only against
/// its like, so that no tool can name itself into another server's grant.
pub(super) struct ToolGlobs {
    bare: Globs,
    /// Every way to read a pattern as a server and a tool, since either may hold a slash.
    qualified: Vec<(Globs, Globs)>,
}

impl ToolGlobs {
    pub fn new(patterns: &[String], any_case: bool) -> Result<Self, globset::Error> {
        let (with_server, bare): (Vec<_>, Vec<_>) = patterns
            .iter()
            .cloned()
            .partition(|pattern| pattern.contains('/'));
        Globs::new(&with_server, any_case)?;
        let one = |pattern: &str| Globs::new(&[pattern.to_owned()], any_case).ok();
        let readings = with_server.iter().flat_map(|pattern| {
            pattern
                .match_indices('/')
                .filter_map(|(at, _)| one(&pattern[..at]).zip(one(&pattern[at + 1..])))
        });
        Ok(Self {
            bare: Globs::new(&bare, any_case)?,
            qualified: readings.collect(),
        })
    }

    pub fn matches(&self, server: &str, tool: &str) -> bool {
        self.bare.matches(tool)
            || self
                .qualified
                .iter()
                .any(|(servers, tools)| servers.matches(server) && tools.matches(tool))
    }

    fn may_match_on(&self, server: &str) -> bool {
        !self.bare.0.is_empty()
            || self
                .qualified
                .iter()
                .any(|(servers, _)| servers.matches(server))
    }
}

/// A denial ignores case, as some servers and file systems do.
pub(super) struct Filter {
    allow: Option<Globs>,
    deny: Globs,
}

impl Filter {
    pub fn new(allow: Option<&[String]>, deny: &[String]) -> Result<Self, globset::Error> {
        let allow = allow.filter(|patterns| !patterns.iter().any(|pattern| pattern == "*"));
        Ok(Self {
            allow: Globs::optional(allow)?,
            deny: Globs::new(deny, true)?,
        })
    }

    pub fn is_open(&self) -> bool {
        self.allow.is_none() && self.deny.0.is_empty()
    }

    pub fn permits(&self, name: &str) -> bool {
        self.allow.as_ref().is_none_or(|allow| allow.matches(name)) && !self.deny.matches(name)
    }

    /// A URI passes only if it does however the server normalizes it.
    pub fn permits_uri(&self, uri: &str) -> bool {
        if self.is_open() {
            return true;
        }
        let decoded = percent_encoding::percent_decode_str(uri)
            .decode_utf8_lossy()
            .replace('\\', "/");
        let parsed = url::Url::parse(&decoded).map_or_else(|_| decoded.clone(), String::from);
        let parsed = percent_encoding::percent_decode_str(&parsed).decode_utf8_lossy();
        let (scheme, path) = parsed.split_once("://").unwrap_or(("", &parsed));
        let mut path = path.split(['?', '#']).next().unwrap_or_default().to_owned();
        while path.contains("//") {
            path = path.replace("//", "/");
        }
        let plain = if scheme.is_empty() {
            path
        } else {
            format!("{scheme}://{path}")
        };
        let climbs = decoded
            .split(['/', '?', '#'])
            .any(|segment| segment.trim() == "..");
        let denied = [uri, &decoded, &parsed, &plain, plain.trim_end_matches('/')]
            .iter()
            .any(|form| self.deny.matches(form));
        // URL parsers drop tabs and line breaks, which would join what was judged apart.
        let is_disguised = decoded.contains(char::is_control);
        !climbs && !is_disguised && !denied && (self.permits(uri) || self.permits(&decoded))
    }
}

pub(super) struct Profile {
    servers: Option<Globs>,
    allow: Option<ToolGlobs>,
    deny: ToolGlobs,
    /// With tool search, the tools that stay listed.
    pub pinned: Option<ToolGlobs>,
}

impl Profile {
    pub fn new(config: &config::Profile) -> Result<Self, globset::Error> {
        Ok(Self {
            servers: Globs::optional(config.servers.as_deref())?,
            allow: config
                .tools
                .allow
                .as_deref()
                .map(|allow| ToolGlobs::new(allow, false))
                .transpose()?,
            deny: ToolGlobs::new(&config.tools.deny, true)?,
            pinned: config
                .search
                .then(|| ToolGlobs::new(&config.pin, false))
                .transpose()?,
        })
    }

    pub fn includes(&self, server: &str) -> bool {
        self.servers
            .as_ref()
            .is_none_or(|servers| servers.matches(server))
    }

    pub fn includes_tool(&self, server: &str, tool: &str) -> bool {
        self.allow
            .as_ref()
            .is_none_or(|allow| allow.matches(server, tool))
            && !self.deny.matches(server, tool)
    }

    pub fn filters_tools(&self, server: &str) -> bool {
        self.allow.is_some() || self.deny.may_match_on(server)
    }
}

pub(super) struct Rule {
    config: config::Rule,
    servers: Option<Globs>,
    tools: Option<ToolGlobs>,
}

impl Rule {
    pub fn new(config: &config::Rule) -> Result<Self, globset::Error> {
        let tools = config
            .tools
            .as_deref()
            .map(|tools| ToolGlobs::new(tools, false))
            .transpose()?;
        Ok(Self {
            config: config.clone(),
            servers: Globs::optional(config.servers.as_deref())?,
            tools,
        })
    }

    pub fn is_for(&self, principal: &Principal) -> bool {
        let config::Rule {
            keys,
            subjects,
            groups,
            scopes,
            ..
        } = &self.config;
        let conditions = [
            (keys, principal.key.as_slice()),
            (subjects, principal.subject.as_slice()),
            (groups, &principal.groups),
            (scopes, &principal.scopes),
        ];
        conditions.iter().all(|(listed, _)| listed.is_none())
            || conditions
                .iter()
                .any(|(listed, own)| listed.iter().flatten().any(|name| own.contains(name)))
    }

    /// Whether it grants anything on `server`.
    pub fn reaches(&self, server: &str) -> bool {
        self.servers
            .as_ref()
            .is_none_or(|servers| servers.matches(server))
            && self
                .tools
                .as_ref()
                .is_none_or(|tools| tools.may_match_on(server))
    }

    /// Whether it grants `tool`, or with `None`, the whole server.
    pub fn grants(&self, server: &str, tool: Option<&str>) -> bool {
        self.reaches(server)
            && self
                .tools
                .as_ref()
                .is_none_or(|tools| tool.is_some_and(|tool| tools.matches(server, tool)))
    }
}
