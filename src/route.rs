//! Which server answers, and whether this caller may use it.

pub(crate) mod lock;
mod principal;
pub(crate) mod search;

pub(crate) use principal::Principal;
