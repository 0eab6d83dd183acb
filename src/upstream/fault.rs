//! What can go wrong on the way to a server, and whether the call may have run.

use std::{error::Error, time::Duration};

use http::StatusCode;

use crate::wire::Failure;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("{0}")]
    Unreachable(String),
    #[error("{0}")]
    Unauthorized(String),
    #[error("it answered HTTP {0}{1}")]
    Status(StatusCode, String),
    /// It answered one of the gateway's own requests with an error.
    #[error("it refused {0}: {1}")]
    Refused(&'static str, String),
    #[error("it no longer knows the session")]
    Forgotten,
    /// The link had closed before the request was sent.
    #[error("{0}")]
    Closed(String),
    /// The request was sent, and no answer will come.
    #[error("{0}")]
    Lost(String),
    #[error("timed out: no answer within {0:?} ({1})")]
    Timeout(Duration, &'static str),
    #[error("timed out: it did not start within {0:?} (startupTimeout)")]
    StartupTimeout(Duration),
    #[error("it is still starting")]
    Starting,
    #[error("{0}")]
    Busy(String),
    #[error("state was reset; not run ({0}). Call again to start afresh")]
    Reset(String),
    #[error(
        "it keeps state for each caller, and anonymous callers can't be told apart off loopback. \
         Send a Trunkline-Scope header or ?scope=, authenticate, or set its isolation to shared or pooled"
    )]
    Unscoped,
}

impl Fault {
    pub fn may_have_run(&self) -> bool {
        match self {
            Self::Lost(_) | Self::Timeout(..) => true,
            Self::Status(status, _) => status.is_server_error(),
            _ => false,
        }
    }

    /// The fault as it concerns a call that was waiting for the failed request, and wasn't sent.
    pub fn before_the_call(self) -> Self {
        if self.may_have_run() {
            Self::Unreachable(self.to_string())
        } else {
            self
        }
    }

    /// The fault as it concerns a call whose first request has already run.
    pub fn within_the_call(self) -> Self {
        match self {
            Self::Reset(cause) => Self::Lost(format!("state was reset ({cause})")),
            fault if fault.may_have_run() => fault,
            fault => Self::Lost(format!("the call could not go on: {fault}")),
        }
    }

    /// Whether the request provably did not start, and would fare better on a new link.
    pub(super) fn wants_new_link(&self) -> bool {
        matches!(self, Self::Forgotten | Self::Closed(_))
    }

    pub fn label(&self) -> &'static str {
        match self {
            Self::Unreachable(_) | Self::Closed(_) | Self::Starting => "unavailable",
            Self::Unauthorized(_) => "unauthorized",
            Self::Status(..) | Self::Refused(..) => "refused",
            Self::Forgotten | Self::Reset(_) => "reset",
            Self::Lost(_) => "lost",
            Self::Timeout(..) | Self::StartupTimeout(_) => "timeout",
            Self::Busy(_) => "busy",
            Self::Unscoped => "unscoped",
        }
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self::internal(fault.label(), fault.to_string())
    }
}

/// Trouble that goes by, and says nothing of what a server offers. 500 does: some Java servers
/// answer an unknown method with it.
pub(super) fn is_passing(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 429 | 502..)
}

/// An error with its causes, which is where libraries put the part that helps.
pub(crate) fn explain(error: &dyn Error) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    let causes: Vec<_> = causes.map(ToString::to_string).collect();
    causes.join(": ")
}
