//! Configuration files: every dialect, variables, merging, errors and live reload.

mod dialects;
mod errors;
mod mapping;
mod reference;
mod reload;
mod samples;
mod snippets;
mod variables;

use std::{fs, path::PathBuf};

use tempfile::TempDir;
use trunkline::config::{Config, Error};

/// A project's folder.
pub struct Folder(pub TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    fn load(&self, name: &str, content: impl AsRef<[u8]>) -> Result<Config, Error> {
        Config::load([self.write(name, content)])
    }
}

#[track_caller]
fn parse(text: &str) -> Config {
    text.parse().unwrap_or_else(|error| panic!("{error}"))
}

/// The one server of a configuration whose entry is this YAML or JSON.
#[track_caller]
fn entry(text: &str) -> trunkline::config::ServerConfig {
    parse(&format!("mcpServers:\n  a: {text}")).mcp_servers["a"].clone()
}
