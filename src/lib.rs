//! Trunkline is one MCP endpoint in front of many MCP servers.
//!
//! ```no_run
//! # async fn run() -> Result<(), Box<dyn std::error::Error>> {
//! let config = trunkline::Config::load(["trunkline.yaml"])?;
//! let gateway = trunkline::Gateway::builder(config).build()?;
//! gateway.bind().await?.serve().await;
//! # Ok(())
//! # }
//! ```

mod access;
mod bridge;
#[doc(hidden)]
pub mod cli;
mod cluster;
pub mod config;
mod front;
mod gateway;
mod observe;
mod os;
mod route;
mod seal;
mod stored;
mod upstream;
mod urls;
mod wire;

pub use self::{
    config::Config,
    gateway::{Builder, Error, Gateway, Listener},
    observe::{ServerState, ServerStatus, Status},
};
