//! Who is calling, and how often.

mod api_keys;
mod authenticator;
mod denied;
mod fingerprint;
mod issuer;
mod jwks;
mod rates;

pub(crate) use self::{
    authenticator::{Authenticator, SetupError},
    denied::Denied,
    rates::Rates,
};
