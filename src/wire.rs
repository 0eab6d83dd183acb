//! JSON-RPC messages as bytes: validated once, read lazily and changed by splicing.

mod capabilities;
mod chunks;
mod edits;
mod failure;
pub(crate) mod headers;
mod json;
mod level;
mod message;
mod method;
#[cfg(any(test, fuzzing))]
pub(crate) mod oracle;
mod request;
mod revision;
mod rope;
mod scan;
pub(crate) mod sse;
#[cfg(test)]
mod tests;

pub(crate) use self::{
    capabilities::{Abilities, Capabilities, extension},
    chunks::{BOM, Gather, LineReader, TooLong},
    edits::Edits,
    failure::{Failure, Outcome, code},
    json::{Document, Json, quote},
    level::Level,
    message::{Frame, Kind, Malformed, Message, MessageLimits},
    method::{ListKind, Method, Target, notice},
    request::{Field, Request, meta},
    revision::{Era, Revision},
    rope::Rope,
};

/// Property tests are seeded and quick.
#[cfg(test)]
pub(crate) fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7);
    proptest::test_runner::Config {
        rng_seed,
        cases: 512,
        failure_persistence: None,
        ..Default::default()
    }
}

/// How the gateway names itself, to clients and to servers.
pub(crate) const IDENTITY: &str = concat!(
    r#"{"name":"trunkline","version":""#,
    env!("CARGO_PKG_VERSION"),
    r#""}"#
);
