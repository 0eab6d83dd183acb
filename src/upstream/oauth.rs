//! OAuth towards a server: the gateway as a client, through rmcp.
//!
//! [`Login`] runs the browser flow and saves its tokens in the token file. An [`Authorizer`] reads
//! them from there and renews them, or gets its own with client credentials.

mod authorizer;
mod client;
mod error;
mod login;
mod token_file;

use url::{Host, Url};

pub(crate) use self::{authorizer::Authorizer, client::Client, error::OAuthError, login::Login};

/// Whether what is sent to this address is safe from the network: it is https, or on loopback.
pub(crate) fn is_confidential(url: &Url) -> bool {
    url.scheme() == "https" || is_loopback_http(url)
}

fn is_loopback_http(url: &Url) -> bool {
    let loopback = match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    loopback && url.scheme() == "http"
}
