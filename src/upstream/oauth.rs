//! OAuth towards a server: the gateway as a client, through rmcp.
//!
//! [`Login`] runs the browser flow and saves its tokens in the token file. An [`Authorizer`] reads
//! them from there and renews them, or gets its own with client credentials.

mod authorizer;
mod client;
mod error;
mod login;
mod token_file;

pub(crate) use self::{authorizer::Authorizer, client::Client, error::OAuthError, login::Login};
