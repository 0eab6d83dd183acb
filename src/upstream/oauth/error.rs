//! Why the gateway has no token for a server.

use std::path::PathBuf;

use rmcp::transport::auth::AuthError;

use crate::upstream::explain;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum OAuthError {
    #[error("it needs a login: run `{}`, or give it an Authorization header", login(.0, ""))]
    LoginNeeded(String),
    #[error("it needs more scopes: run `{}`", login(.server, .scope))]
    ScopeNeeded { server: String, scope: String },
    #[error("the gateway's credentials don't allow this")]
    Forbidden,
    #[error(
        "it refuses one new token after another; check `oauth.scopes` and the issuer's audience"
    )]
    NewTokensRefused,
    #[error(
        "it now names the issuer {0:?}, which `oauth.clientId` was not used with; if that is right, set `oauth.issuer`"
    )]
    IssuerChanged(String),
    #[error("{0}")]
    Unusable(&'static str),
    #[error("the issuer refused the login: {0:?}")]
    Refused(String),
    #[error("{0}")]
    Protocol(String),
    #[error("cannot use the token file {}: {cause}", .path.display())]
    File { path: PathBuf, cause: String },
}

impl From<AuthError> for OAuthError {
    fn from(error: AuthError) -> Self {
        // An issuer's words are part of the text.
        let text = explain(&error).replace(char::is_control, " ");
        Self::Protocol(text.chars().take(600).collect())
    }
}

/// The command to run, quoted, since the server chose the scopes.
fn login(server: &str, scope: &str) -> String {
    let scopes = scope
        .split_whitespace()
        .flat_map(|scope| ["--scope", scope]);
    shlex::try_join(["trunkline", "login", server].into_iter().chain(scopes)).unwrap_or_default()
}
