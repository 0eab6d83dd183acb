//! The real binary, in a directory of its own.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    thread,
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use super::{Client, Dial, Reply, Wire, eventually, http, until};

/// A gateway that is yet to start.
pub struct Launch {
    directory: TempDir,
    config: PathBuf,
    command: Command,
}

impl Launch {
    pub fn json(config: Value) -> Self {
        Self::new("gateway.json", &config.to_string())
    }

    pub fn yaml(config: &str) -> Self {
        Self::new("gateway.yaml", config)
    }

    fn new(name: &str, text: &str) -> Self {
        let directory = TempDir::new().unwrap();
        let config = directory.path().join(name);
        fs::write(&config, text).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_trunkline"));
        command.current_dir(&directory).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", directory.path());
        command.arg("serve").arg("--config").arg(&config);
        Self {
            directory,
            config,
            command,
        }
    }

    /// Sets a variable. The gateway otherwise has only `PATH` and `HOME`.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    /// Writes a file beside the configuration, which is also the working directory.
    pub fn file(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        fs::write(self.directory.path().join(name), contents).unwrap();
        self
    }

    /// Starts the gateway and waits until it is ready.
    pub async fn start(self) -> Gateway {
        let gateway = self.listening().await;
        eventually("readiness", async || {
            (gateway.admin("/readyz").await.status == 200).then_some(())
        })
        .await;
        gateway
    }

    /// Starts the gateway and waits only until it listens.
    pub async fn listening(self) -> Gateway {
        let mut gateway = self.spawn();
        (gateway.url, gateway.admin_url) = eventually("the banner", async || {
            let ended = gateway.child.try_wait().unwrap();
            assert_eq!(ended, None, "the gateway ended on starting");
            let log = gateway.log();
            let after = |label| Some(log.split_once(label)?.1.split_once('\n')?.0.trim());
            let url = after("MCP endpoint: ")?.strip_suffix("/mcp")?;
            Some((url.into(), after("Admin: ")?.into()))
        })
        .await;
        gateway
    }

    /// Starts the gateway and waits for nothing, so its addresses are empty.
    pub fn spawn(mut self) -> Gateway {
        for flag in ["--listen", "--admin"] {
            if !self.command.get_args().any(|given| given == flag) {
                self.command.args([flag, "127.0.0.1:0"]);
            }
        }
        let log = log_file(self.directory.path());
        self.command.stdin(Stdio::null()).stderr(log);
        self.command.stdout(log_file(self.directory.path()));
        Gateway {
            url: String::new(),
            admin_url: String::new(),
            child: self.command.spawn().unwrap(),
            config: self.config,
            command: self.command,
            directory: self.directory,
        }
    }
}

fn log_file(directory: &Path) -> fs::File {
    let mut options = fs::File::options();
    options.create(true).append(true);
    options.open(directory.join("log")).unwrap()
}

/// A running gateway. Dropping it kills it, and shows its log if the test is failing.
pub struct Gateway {
    /// The MCP listener, without a path.
    pub url: String,
    pub admin_url: String,
    pub config: PathBuf,
    child: Child,
    command: Command,
    directory: TempDir,
}

impl Gateway {
    /// Starts a gateway on this configuration and waits until it is ready.
    pub async fn start(config: Value) -> Self {
        Launch::json(config).start().await
    }

    /// A client of the merged endpoint that declares no capabilities.
    pub async fn client(&self, wire: Wire) -> Client {
        self.dial(wire).connect().await
    }

    /// A client to be set up. A stdio client gets a second process, on the same configuration.
    pub fn dial(&self, wire: Wire) -> Dial {
        let mut command = tokio::process::Command::new(self.command.get_program());
        command.current_dir(self.directory()).env_clear();
        let variables = self.command.get_envs();
        command.envs(variables.filter_map(|(name, value)| Some((name, value?))));
        command.args(["serve", "--stdio", "--config"]);
        command.arg(&self.config).stderr(log_file(self.directory()));
        Dial::new(&self.url, wire).command(command)
    }

    pub async fn admin(&self, path: &str) -> Reply {
        Reply::to(http().get(format!("{}{path}", self.admin_url))).await
    }

    /// The sum of a metric's series.
    pub async fn metric(&self, name: &str) -> f64 {
        let page = self.admin("/metrics").await.body;
        let series = page
            .lines()
            .filter(|line| line.split(['{', ' ']).next() == Some(name));
        let values: Vec<f64> = series
            .map(|line| line.rsplit(' ').next().unwrap().parse().unwrap())
            .collect();
        assert!(!values.is_empty(), "no metric {name}");
        values.iter().sum()
    }

    /// Waits until a gauge has this value.
    pub async fn gauge_reaches(&self, name: &str, value: usize) {
        eventually(&format!("{name} to be {value}"), async || {
            (self.metric(name).await == value as f64).then_some(())
        })
        .await;
    }

    /// The MCP listener, as `host:port`.
    pub fn address(&self) -> &str {
        self.url.split_once("://").unwrap().1
    }

    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// All that the gateway has written to stderr and stdout.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.directory().join("log")).unwrap()).into()
    }

    /// Waits until the log has this text.
    pub async fn logged(&self, text: &str) {
        until(&format!("{text:?} in the log"), || {
            self.log().contains(text)
        })
        .await;
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    pub async fn exit(&mut self) -> ExitStatus {
        eventually("the gateway's exit", async || {
            self.child.try_wait().unwrap()
        })
        .await
    }

    pub fn descriptors(&self) -> usize {
        let open = fs::read_dir(format!("/proc/{}/fd", self.child.id()));
        open.unwrap().count()
    }

    pub fn resident_kib(&self) -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let mut figure = status.split_once("VmRSS:").unwrap().1.split_whitespace();
        figure.next().unwrap().parse().unwrap()
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
        if thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("--- the end of the gateway's log");
            for line in &lines[lines.len().saturating_sub(40)..] {
                eprintln!("{line:.400}");
            }
        }
    }
}

/// Whether this process exists and has not ended.
pub fn is_running(pid: &str) -> bool {
    let status = fs::read_to_string(format!("/proc/{pid}/status"));
    status.is_ok_and(|status| !status.contains("State:\tZ"))
}
