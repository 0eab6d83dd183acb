//! What every end-to-end test is built from: the gateway's process, raw clients and mock servers.
//!
//! ```ignore
//! let mock = Mock::start(Kind::Stdio).await;
//! let gateway = Gateway::start(json!({"mcpServers": {"a": mock.entry()}})).await;
//! let client = gateway.client(Wire::Modern).await;
//! assert_eq!(client.text("a__echo", json!({"text": "hi"})).await, "hi");
//! assert_eq!(mock.calls("echo").len(), 1);
//! ```
//!
//! The mock's tools are listed in `tests/mock/server/tools.rs` and its switches in `home.rs`.

mod checks;
mod client;
mod gateway;
mod mock;
mod questions;
mod reply;
mod setup;
mod socket;

#[path = "../mock"]
mod shared {
    pub mod server;
}

pub use self::{
    checks::*,
    client::{Client, Dial, Received, Sent, Wire, answer_as},
    gateway::{Gateway, Launch, is_running},
    mock::{Kind, Mock},
    questions::{asking, form, roots, sampling},
    reply::{Event, Events, Reply, encode_header, http},
    setup::{Setup, both, single, twins},
    shared::server::{CAPABILITIES_KEY, LEVEL_KEY, MODERN, SUBSCRIPTION_KEY, TASKS, VERSION_KEY},
    socket::Socket,
};
