//! What the gateways of one row share: a fresh upstream, and a folder for their files.

use std::{env, fs, path::PathBuf};

use http::Method;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::{
    Options, Result,
    client::Connection,
    machine::Cores,
    process::{self, Process},
    setup::Setup,
    upstream::http::Listening,
};

pub struct Stage<'a> {
    pub options: &'a Options,
    pub cores: Cores,
    pub folder: TempDir,
    /// The upstream's, as a PEM file.
    pub certificate: PathBuf,
    listening: Listening,
    _upstream: Process,
}

impl<'a> Stage<'a> {
    pub async fn new(options: &'a Options, cores: Cores) -> Result<Self> {
        let mut command = process::pinned(&[cores.load], &env::current_exe()?);
        command.arg("http-upstream");
        let mut upstream = Process::spawn(command, true)?;
        let output = upstream.child.stdout.take().ok_or("no pipe")?;
        let line = BufReader::new(output).lines().next_line().await?;
        let line = line.ok_or_else(|| upstream.explain("the upstream did not start"))?;
        let listening: Listening = serde_json::from_str(&line)?;

        let folder = TempDir::new()?;
        let certificate = folder.path().join("upstream.pem");
        fs::write(&certificate, &listening.certificate)?;
        Ok(Self {
            options,
            cores,
            folder,
            certificate,
            listening,
            _upstream: upstream,
        })
    }

    pub fn write(&self, name: &str, content: &str) -> Result<PathBuf> {
        let path = self.folder.path().join(name);
        fs::write(&path, content)?;
        Ok(path)
    }

    pub fn port(&self, setup: &Setup) -> u16 {
        if setup.tls {
            self.listening.tls_port
        } else {
            self.listening.port
        }
    }

    pub fn path(setup: &Setup, server: usize) -> String {
        format!("/{}/{}/{server}", setup.back.name(), setup.tools)
    }

    pub fn url(&self, setup: &Setup, server: usize) -> String {
        let scheme = if setup.tls { "https" } else { "http" };
        let port = self.port(setup);
        let path = Self::path(setup, server);
        format!("{scheme}://127.0.0.1:{port}{path}")
    }

    /// The arguments of `taskset` that start a stdio upstream, away from its parent's core.
    pub fn taskset_arguments(&self, setup: &Setup) -> Result<Vec<String>> {
        Ok(vec![
            "-c".into(),
            self.cores.load.to_string(),
            env::current_exe()?.display().to_string(),
            "stdio-upstream".into(),
            setup.back.name(),
            setup.tools.to_string(),
        ])
    }

    /// Has the upstream change its tools and say so.
    pub async fn announce(&self) -> Result<()> {
        Connection::once(self.listening.port, Method::POST, "/announce").await
    }
}
