//! Trunkline is one MCP endpoint in front of many MCP servers.

mod access;
pub mod config;
mod observe;
mod route;
mod upstream;
