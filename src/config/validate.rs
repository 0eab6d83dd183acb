//! What the types alone don't rule out.

use http::{HeaderName, HeaderValue};
use url::Url;

use super::{
    CallerValue, Config, GatewayConfig, RateLimit, ServerConfig, TransportKind, error::Problem,
    tree::Node,
};
use crate::urls::is_http;

/// A section under inspection, so that a failed check can point at its key.
struct Section<'a>(&'a Node);

impl Section<'_> {
    fn problem(&self, path: &[&str], message: &str) -> Problem {
        let nearest = path.iter().fold(self.0, |node, key| {
            let item = || node.items().get(key.parse::<usize>().ok()?);
            node.get(key).or_else(item).unwrap_or(node)
        });
        let keys = path.iter().rev();
        keys.fold(nearest.problem(message), |problem, key| problem.under(key))
    }

    fn require(&self, holds: bool, path: &[&str], message: &str) -> Result<(), Problem> {
        holds
            .then_some(())
            .ok_or_else(|| self.problem(path, message))
    }

    /// Each of `keys` under `parent` is above zero.
    fn positive(&self, parent: &[&str], keys: &[(&str, u128)]) -> Result<(), Problem> {
        keys.iter().try_for_each(|&(key, value)| {
            self.require(
                value > 0,
                &[parent, &[key]].concat(),
                "must be more than `0`",
            )
        })
    }

    fn rate(&self, rate: Option<RateLimit>) -> Result<(), Problem> {
        rate.map_or(Ok(()), |RateLimit { requests, per, .. }| {
            let keys = [("requests", requests.into()), ("per", per.0.as_millis())];
            self.positive(&["rateLimit"], &keys)
        })
    }

    fn globs<'g>(
        &self,
        path: &[&str],
        globs: impl IntoIterator<Item = &'g String>,
    ) -> Result<(), Problem> {
        globs
            .into_iter()
            .try_for_each(|glob| match globset::Glob::new(glob) {
                Ok(_) => Ok(()),
                Err(error) => {
                    let message = format!("`{glob}` is not a valid glob: {}", error.kind());
                    Err(self.problem(path, &message))
                }
            })
    }

    /// Names that are meant to hold a tool back, and as written could match none.
    fn own_names<'n>(
        &self,
        path: &[&str],
        names: impl IntoIterator<Item = &'n String>,
        prefixes: &[&str],
    ) -> Result<(), Problem> {
        for name in names {
            let unprefixed = |prefix: &&str| name.strip_prefix(prefix)?.strip_prefix("__");
            if let Some(own) = prefixes
                .iter()
                .filter(|prefix| !prefix.is_empty())
                .find_map(unprefixed)
            {
                let message = format!(
                    "`{name}` has the gateway's prefix; use the server's own name, `{own}`"
                );
                return Err(self.problem(path, &message));
            }
            let is_list = name.contains(", ") && !name.contains('{');
            self.require(!is_list, path, "several names need a list, as in [a, b]")?;
        }
        Ok(())
    }

    fn web_address(&self, path: &[&str], address: Option<&String>) -> Result<(), Problem> {
        let valid =
            address.is_none_or(|address| Url::parse(address).is_ok_and(|url| is_http(&url)));
        self.require(
            valid,
            path,
            "expected an address that starts with http:// or https://",
        )
    }

    fn header_name(&self, path: &[&str], name: &str) -> Result<(), Problem> {
        let valid = HeaderName::try_from(name).is_ok();
        self.require(
            valid,
            path,
            "a header's name has only letters, digits and dashes",
        )
    }

    fn caller_value(&self, path: &[&str], value: &CallerValue) -> Result<(), Problem> {
        let one_source = value.header.is_some() != value.claim.is_some();
        self.require(one_source, path, "give either `header` or `claim`")?;
        value
            .header
            .iter()
            .try_for_each(|name| self.header_name(path, name))
    }
}

pub(super) fn gateway(gateway: &GatewayConfig, node: &Node) -> Result<(), Problem> {
    let section = Section(node);
    for (key, address) in [("listen", &gateway.listen), ("admin", &gateway.admin)] {
        let parts = address.rsplit_once(':');
        let valid = parts.is_some_and(|(host, port)| {
            !host.is_empty() && !host.contains('/') && port.parse::<u16>().is_ok()
        });
        section.require(valid, &[key], "expected HOST:PORT, such as 127.0.0.1:8390")?;
    }
    section.web_address(&["publicUrl"], gateway.public_url.as_ref())?;
    let name_length = (16..=128).contains(&gateway.max_name_length);
    section.require(name_length, &["maxNameLength"], "must be from 16 to 128")?;
    limits(gateway, &section)?;
    policy(gateway, &section)?;

    let has_secret = gateway
        .secret
        .as_ref()
        .map(|secret| !secret.0.trim().is_empty());
    section.require(has_secret != Some(false), &["secret"], "must not be empty")?;
    let message = "needs `gateway.secret`, the same on every replica";
    section.require(
        gateway.cluster.is_none() || has_secret.is_some(),
        &["cluster"],
        message,
    )?;
    for (name, key) in gateway.auth.iter().flat_map(|auth| &auth.api_keys) {
        let path = ["auth", "apiKeys", name];
        section.require(!key.0.trim().is_empty(), &path, "must not be empty")?;
    }
    Ok(())
}

fn limits(gateway: &GatewayConfig, section: &Section<'_>) -> Result<(), Problem> {
    let sessions = &gateway.sessions;
    let limits = &gateway.limits;
    section.positive(
        &["sessions"],
        &[
            ("idleTimeout", sessions.idle_timeout.0.as_millis()),
            (
                "sessionlessIdleTimeout",
                sessions.sessionless_idle_timeout.0.as_millis(),
            ),
            ("parkTimeout", sessions.park_timeout.0.as_millis()),
        ],
    )?;
    section.positive(
        &["limits"],
        &[
            ("messageBytes", limits.message_bytes.0 as u128),
            ("bufferedBytes", limits.buffered_bytes.0 as u128),
            ("sessions", limits.sessions as u128),
            ("callsInFlight", limits.calls_in_flight as u128),
            ("callsPerOwner", limits.calls_per_owner as u128),
            ("headerTimeout", limits.header_timeout.0.as_millis()),
            ("bodyTimeout", limits.body_timeout.0.as_millis()),
        ],
    )?;
    let nesting = (8..=2048).contains(&limits.nesting);
    section.require(nesting, &["limits", "nesting"], "must be from 8 to 2048")?;
    section.rate(gateway.rate_limit)
}

fn policy(gateway: &GatewayConfig, section: &Section<'_>) -> Result<(), Problem> {
    for (index, rule) in gateway.rules.iter().enumerate() {
        let globs = rule.servers.iter().chain(&rule.tools).flatten();
        section.globs(&["rules", &index.to_string()], globs)?;
    }
    for (name, profile) in &gateway.profiles {
        let optional = profile.servers.iter().chain(&profile.tools.allow).flatten();
        let globs = optional.chain(&profile.tools.deny).chain(&profile.pin);
        section.globs(&["profiles", name], globs)?;
    }
    Ok(())
}

/// Profiles, like a server's own filters, name tools as their servers do.
pub(super) fn profiles(config: &Config, gateway: &Node) -> Result<(), Problem> {
    let servers = config.mcp_servers.iter();
    let prefixes: Vec<_> = servers
        .map(|(name, server)| server.prefix_for(name))
        .collect();
    for (name, profile) in &config.gateway.profiles {
        Section(gateway).own_names(
            &["profiles", name, "tools", "deny"],
            &profile.tools.deny,
            &prefixes,
        )?;
    }
    Ok(())
}

/// A server's limits and filters. A mistake in these stops the whole load.
pub(super) fn server(name: &str, server: &ServerConfig, node: &Node) -> Result<(), Problem> {
    let section = Section(node);
    section.positive(
        &[],
        &[
            ("poolSize", server.pool_size as u128),
            ("maxProcesses", server.max_processes as u128),
            (
                "maxConcurrency",
                server.max_concurrency.unwrap_or(1) as u128,
            ),
            ("queueTimeout", server.queue_timeout.0.as_millis()),
            ("requestTimeout", server.request_timeout.0.as_millis()),
            ("maxRequestTime", server.max_request_time.0.as_millis()),
            ("startupTimeout", server.startup_timeout.0.as_millis()),
        ],
    )?;
    let pool = server.pool_size <= 4096;
    section.require(pool, &["poolSize"], "must be at most 4096")?;
    let warm = server.warm <= server.max_processes;
    section.require(warm, &["warm"], "must be at most `maxProcesses`")?;
    section.rate(server.rate_limit)?;
    for (key, allow, deny) in [
        ("tools", &server.tools.allow, &server.tools.deny),
        ("prompts", &server.prompts.allow, &server.prompts.deny),
        ("resources", &server.resources.allow, &server.resources.deny),
    ] {
        section.globs(&[key, "allow"], allow.iter().flatten())?;
        section.globs(&[key, "deny"], deny)?;
    }
    let prefix = [server.prefix_for(name)];
    section.own_names(&["tools", "deny"], &server.tools.deny, &prefix)?;
    section.own_names(
        &["tools", "overrides"],
        server.tools.overrides.keys(),
        &prefix,
    )?;
    section.own_names(&["prompts", "deny"], &server.prompts.deny, &prefix)?;
    for (name, value) in &server.forward.headers {
        let path = ["forward", "headers", name];
        section.header_name(&path, name)?;
        section.caller_value(&path, value)?;
    }
    for (name, value) in &server.forward.env {
        section.caller_value(&["forward", "env", name], value)?;
    }
    Ok(())
}

/// How a server is reached. A mistake here fails that server alone.
pub(super) fn connection(server: &ServerConfig, node: &Node) -> Result<(), Problem> {
    let section = Section(node);
    let remote = server.url.is_some() || server.openapi.is_some();
    let mistake = match (server.transport, server.command.is_some(), remote) {
        (_, false, false) => Some("it has neither `command` nor `url`"),
        (_, true, true) => Some("it has both `command` and `url`; keep one"),
        (Some(TransportKind::Stdio), false, _) => Some("a stdio server needs `command`"),
        (Some(TransportKind::Http | TransportKind::Sse), _, false) => {
            Some("an HTTP server needs `url`")
        }
        _ => None,
    };
    section.require(mistake.is_none(), &[], mistake.unwrap_or_default())?;
    section.web_address(&["url"], server.url.as_ref())?;
    for (name, value) in &server.headers {
        // A name is not shown until it is known to be one: it may be a whole header line.
        section.header_name(&["headers"], name)?;
        let valid = HeaderValue::try_from(&value.0).is_ok();
        section.require(
            valid,
            &["headers", name],
            "has a line break or control character",
        )?;
        let blank = value.0.trim().eq_ignore_ascii_case("bearer");
        section.require(
            !blank,
            &["headers", name],
            "the token after `Bearer` is empty",
        )?;
    }
    let named = server
        .env
        .keys()
        .all(|name| !name.is_empty() && !name.contains(['=', '\0']));
    section.require(
        named,
        &["env"],
        "a variable's name can't be empty or hold `=`",
    )
}
