//! Why a gateway can't be built, bound or reloaded.

use std::io;

/// Why a gateway can't be built, bound or reloaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting, or a file that it names, can't be used.
    #[error("{setting}: {cause}")]
    Setting {
        /// The setting's place in the configuration.
        setting: &'static str,
        /// What is wrong with it.
        cause: Box<dyn std::error::Error + Send + Sync>,
    },
    /// The listen address can't be bound.
    #[error("could not listen on {address}: {cause}; choose another address with --listen")]
    Bind {
        /// The address as configured.
        address: String,
        /// What the system said.
        cause: io::Error,
    },
    /// Other machines could reach the gateway, and nothing says who may.
    #[error(
        "{0} can be reached from other machines, and gateway.auth is not set. \
         Add API keys or an issuer there, or write `auth: none` to let anyone in"
    )]
    Unprotected(String),
}

impl Error {
    pub(super) fn about<E: Into<Box<dyn std::error::Error + Send + Sync>>>(
        setting: &'static str,
    ) -> impl Fn(E) -> Self {
        move |cause| Self::Setting {
            setting,
            cause: cause.into(),
        }
    }
}
