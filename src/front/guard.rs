//! `Host` and `Origin` checks against DNS rebinding and foreign pages, and CORS for listed origins.

use http::{HeaderMap, HeaderValue, header};
use url::Url;

use super::Entrance;
use crate::{
    config::GatewayConfig,
    urls::{address_of, is_local},
};

pub(super) struct Guard {
    hosts: Vec<String>,
    origins: Vec<String>,
    own_origin: Option<String>,
    /// A page on a rebound name has no credentials, so authentication already stops it.
    authenticates: bool,
}

fn without_port(authority: &str) -> &str {
    match authority.rsplit_once(':') {
        Some((host, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => host,
        _ => authority,
    }
}

impl Guard {
    pub fn new(config: &GatewayConfig) -> Self {
        let public = config
            .public_url
            .as_deref()
            .and_then(|url| Url::parse(url).ok());
        let listed = config.allowed_hosts.iter().map(|host| without_port(host));
        let origin_of = |text: &String| {
            Url::parse(text)
                .ok()
                .map(|url| url.origin())
                .filter(url::Origin::is_tuple)
        };
        Self {
            hosts: listed
                .chain(public.as_ref().and_then(Url::host_str))
                .map(str::to_ascii_lowercase)
                .collect(),
            origins: (config.allowed_origins.iter())
                .map(|text| {
                    origin_of(text)
                        .map_or_else(|| text.clone(), |origin| origin.ascii_serialization())
                })
                .collect(),
            own_origin: public.map(|url| url.origin().ascii_serialization()),
            authenticates: config.auth.as_ref().is_some_and(|auth| !auth.is_none()),
        }
    }

    pub fn check_host(&self, authority: &str, entrance: Entrance) -> Result<(), String> {
        let host = without_port(authority);
        let is_listed = |listed: &String| match listed.strip_prefix('*') {
            Some(suffix) => host.to_ascii_lowercase().ends_with(suffix),
            None => listed.eq_ignore_ascii_case(host),
        };
        // Only a name can be rebound.
        let is_harmless =
            || address_of(host).is_some() || self.authenticates && self.hosts.is_empty();
        if is_local(host)
            || self.hosts.iter().any(is_listed)
            || !entrance.is_loopback && is_harmless()
        {
            return Ok(());
        }
        Err(format!(
            "The Host {host:.200} is not allowed; add it to gateway.allowedHosts"
        ))
    }

    /// Returns the origin if it is one that CORS lets read the response.
    pub fn check_origin(
        &self,
        headers: &HeaderMap,
        entrance: Entrance,
    ) -> Result<Option<HeaderValue>, String> {
        let Some(value) = headers.get(header::ORIGIN) else {
            return Ok(None);
        };
        let origin = String::from_utf8_lossy(value.as_bytes());
        if self
            .origins
            .iter()
            .any(|listed| listed == "*" || listed.eq_ignore_ascii_case(&origin))
        {
            return Ok(Some(value.clone()));
        }
        let authority = origin
            .strip_prefix("http://")
            .or(origin.strip_prefix("https://"));
        let is_local = entrance.is_loopback
            && authority.is_some_and(|authority| is_local(without_port(authority)));
        if is_local || self.own_origin.as_deref() == Some(&origin) {
            return Ok(None);
        }
        Err(format!(
            "The Origin {origin:.200} is not allowed; add it to gateway.allowedOrigins"
        ))
    }
}

pub(super) fn allow_origin(origin: HeaderValue, response: &mut HeaderMap) {
    let exposed = "mcp-session-id, mcp-protocol-version, www-authenticate, retry-after";
    response.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    response.insert(
        header::ACCESS_CONTROL_EXPOSE_HEADERS,
        HeaderValue::from_static(exposed),
    );
    response.insert(header::VARY, HeaderValue::from_static("origin"));
}

/// Tools name their own `Mcp-Param-*` headers, so whatever is asked for is allowed.
pub(super) fn allow_preflight(request: &HeaderMap, response: &mut HeaderMap) {
    response.insert(
        header::ACCESS_CONTROL_ALLOW_METHODS,
        HeaderValue::from_static("GET, POST, DELETE"),
    );
    response.insert(
        header::ACCESS_CONTROL_MAX_AGE,
        HeaderValue::from_static("600"),
    );
    let asked = request.get(header::ACCESS_CONTROL_REQUEST_HEADERS);
    response.extend(asked.map(|asked| (header::ACCESS_CONTROL_ALLOW_HEADERS, asked.clone())));
}
