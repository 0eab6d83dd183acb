//! Links to servers, and who owns them.

pub(crate) mod oauth;
pub(crate) mod rest;
