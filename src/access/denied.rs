//! Why a caller is turned away.

use http::StatusCode;

/// The text never quotes the request, so it is safe in a header, a body and a log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Denied {
    #[error("authentication is required; send the header Authorization: Bearer TOKEN")]
    Missing,
    #[error("the request has more than one Authorization header; send one")]
    Ambiguous,
    #[error("the bearer token is not a known key or a valid token")]
    Unknown,
    #[error("the token has expired; get a new one")]
    Expired,
    #[error("the token is refused: {0}")]
    Invalid(&'static str),
    #[error("the token lacks a required scope")]
    InsufficientScope,
    #[error("the issuer's keys could not be fetched; try again later")]
    IssuerUnavailable,
}

impl Denied {
    pub fn status(&self) -> StatusCode {
        match self {
            Self::Ambiguous => StatusCode::BAD_REQUEST,
            Self::InsufficientScope => StatusCode::FORBIDDEN,
            Self::IssuerUnavailable => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::UNAUTHORIZED,
        }
    }

    /// The error code of RFC 6750, which a request with no token doesn't get.
    pub(super) fn code(&self) -> Option<&'static str> {
        match self {
            Self::Missing | Self::IssuerUnavailable => None,
            Self::Ambiguous => Some("invalid_request"),
            Self::InsufficientScope => Some("insufficient_scope"),
            Self::Unknown | Self::Expired | Self::Invalid(_) => Some("invalid_token"),
        }
    }
}
