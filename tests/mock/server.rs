//! An MCP server of either era on raw JSON, apart from any transport.

mod catalog;
mod home;
mod link;
mod methods;
mod tasks;
mod tools;

pub use self::{
    home::{Era, Home, Switches},
    link::{BREAK, Link, Output},
};

pub const MODERN: &str = "2026-07-28";
pub const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
pub const LEVEL_KEY: &str = "io.modelcontextprotocol/logLevel";
pub const SUBSCRIPTION_KEY: &str = "io.modelcontextprotocol/subscriptionId";
pub const TASKS: &str = "io.modelcontextprotocol/tasks";
