//! The gateway's parsers by themselves: `wire` imports nothing else of the crate.

#![cfg(not(test))]

#[path = "../src"]
#[expect(
    dead_code,
    unused_imports,
    reason = "their users are not in this crate"
)]
mod gateway {
    pub mod wire;
}

use gateway::wire::oracle;

pub fn json(bytes: &[u8]) {
    oracle::check_json(bytes);
}

/// The first byte is the size of the chunks.
pub fn framing(bytes: &[u8]) {
    if let [chunk_size, stream @ ..] = bytes {
        oracle::check_framing(stream, usize::from(*chunk_size));
    }
}
