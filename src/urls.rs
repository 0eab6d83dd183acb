//! What a URL or its host says about safety, and escaping text for one.

use std::net::IpAddr;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// Percent-encodes every character that has a meaning anywhere in a URL.
pub(crate) fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// The address that a host spells out, if it isn't a name.
pub(crate) fn address_of(host: &str) -> Option<IpAddr> {
    let address: IpAddr = host.trim_matches(['[', ']']).parse().ok()?;
    Some(address.to_canonical())
}

/// Whether a host, given without its port, can only be this machine.
pub(crate) fn is_local(host: &str) -> bool {
    host == "127.0.0.1"
        || host.eq_ignore_ascii_case("localhost")
        || address_of(host).is_some_and(|address| address.is_loopback())
}

pub(crate) fn is_http(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

pub(crate) fn is_local_http(url: &Url) -> bool {
    url.scheme() == "http" && url.host_str().is_some_and(is_local)
}

/// Whether what is sent to this address is safe from the network.
pub(crate) fn is_confidential(url: &Url) -> bool {
    url.scheme() == "https" || is_local_http(url)
}
