//! From the flags that name servers and addresses to a running gateway.

use std::{
    env,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use clap::{Args, builder::BoolishValueParser};
use futures_util::future::join_all;
use tokio::time::{Instant, timeout};

use super::{Failure, Outcome, demo, terminal};
use crate::{
    Gateway,
    config::{self, Config, Files, Secret, ServerConfig},
    observe::{Observer, ServerState},
    os::{Signal, Signals},
};

#[derive(Args, Clone)]
pub(super) struct ConfigFiles {
    /// A configuration file, Trunkline's or a client's. Later ones are merged over earlier ones
    /// [env: TRUNKLINE_CONFIG] [default: trunkline.yaml or .mcp.json]
    #[arg(long, short, value_name = "FILE")]
    config: Vec<PathBuf>,
}

impl ConfigFiles {
    /// The files of the flags, or else those of the variable, which lists them as `PATH` does.
    pub fn named(&self) -> Vec<PathBuf> {
        match env::var_os("TRUNKLINE_CONFIG") {
            Some(list) if self.config.is_empty() && !list.is_empty() => {
                env::split_paths(&list).collect()
            }
            _ => self.config.clone(),
        }
    }
}

/// The flags that say which servers to use.
#[derive(Args, Clone)]
pub(super) struct Servers {
    #[command(flatten)]
    files: ConfigFiles,
    /// Use two small built-in servers
    #[arg(long, env = "TRUNKLINE_DEMO", value_parser = BoolishValueParser::new())]
    demo: bool,
    /// A variable for COMMAND: NAME=VALUE, or NAME to pass on this shell's
    #[arg(long, short, value_name = "NAME[=VALUE]", requires = "command")]
    env: Vec<String>,
    /// One server's command line or URL, used with no file and no prefix
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

/// All that a configuration is loaded from, at the start and at each reload.
#[derive(Clone)]
pub(super) struct Setup {
    servers: Servers,
    pub paths: Vec<PathBuf>,
    pub listen: Option<String>,
    pub admin: Option<String>,
    /// Whether the configuration's MCP address is this gateway's.
    pub listening: bool,
    pub warn: fn(&str),
}

impl Servers {
    /// Settles which files are meant.
    pub fn setup(self) -> Outcome<Setup> {
        let mut paths = self.files.named();
        if paths.is_empty() && !self.demo && self.command.is_empty() {
            paths.push(config::default_file(Path::new("")).ok_or_else(no_configuration)?);
        }
        Ok(Setup {
            servers: self,
            paths,
            listen: None,
            admin: None,
            listening: true,
            warn: |warning| terminal::note(&format!("warning: {warning}")),
        })
    }

    /// The server after `--`, and its name.
    fn inline(&self) -> Outcome<Option<(String, ServerConfig)>> {
        let Some((program, args)) = self.command.split_first() else {
            return Ok(None);
        };
        let mut server = ServerConfig {
            prefix: Some(String::new()),
            ..ServerConfig::default()
        };
        if program.starts_with("http://") || program.starts_with("https://") {
            server.url = Some(program.clone());
        } else {
            server.command = Some(program.clone());
            server.args = args.into();
        }
        for assignment in &self.env {
            let (name, value) = match assignment.split_once('=') {
                Some((name, value)) => (name, Ok(value.into())),
                None => (assignment.as_str(), env::var(assignment)),
            };
            let unset = |_| Failure::Explained(format!("--env {name}: the variable is not set"));
            server
                .env
                .insert(name.into(), Some(Secret(value.map_err(unset)?)));
        }
        Ok(Some(("server".into(), server)))
    }
}

fn no_configuration() -> Failure {
    let mut message =
        "no --config was given, and this folder has no trunkline.yaml or .mcp.json.\n".to_owned();
    let found = config::client_files();
    if !found.is_empty() {
        message += "These files are on this machine, and can be used as they are:\n";
    }
    for (client, path) in found {
        let path = path.to_string_lossy();
        let word = shlex::try_quote(&path).unwrap_or_default();
        message += &format!("  trunkline serve --config {word}    # {client}\n");
    }
    Failure::Explained(message + "To try Trunkline with no file, run: trunkline serve --demo")
}

impl Setup {
    /// Reads the files and applies the flags. `files` is left with all that was read.
    pub fn load(&self, files: &mut Files) -> Outcome<Config> {
        let mut config = Config::load_through(files, &self.paths)?;
        let gateway = &mut config.gateway;
        for (flag, setting) in [
            (&self.listen, &mut gateway.listen),
            (&self.admin, &mut gateway.admin),
        ] {
            if let Some(address) = flag {
                setting.clone_from(address);
            }
        }
        for name in config.leave_out_self(&self.paths, self.listening) {
            (self.warn)(&format!(
                "left out the server {name}, which is this gateway itself"
            ));
        }
        for warning in &files.warnings {
            (self.warn)(warning);
        }
        config.mcp_servers.extend(self.servers.inline()?);
        if self.servers.demo {
            config.mcp_servers.extend([demo::child()?]);
        }
        if !config.mark_lineage(&self.paths) {
            let message = "a gateway on this same configuration started this one, which would loop; \
                remove the entry that runs Trunkline, or give it another --config";
            return Err(Failure::Explained(message.into()));
        }
        Ok(config)
    }

    /// A gateway whose servers are starting.
    pub fn start(&self, config: Config, observer: &Arc<Observer>) -> Outcome<Gateway> {
        observer.learn_secrets(config.secrets());
        let mut builder = Gateway::builder(config).observer(observer.clone());
        if self.servers.demo {
            builder = builder.mount(demo::EMBEDDED_NAME, || demo::Toolbox);
        }
        Ok(builder.build()?)
    }

    /// Runs `work` on a gateway that has no port, and ends its children even on Ctrl-C.
    pub async fn briefly<T>(
        &self,
        mut config: Config,
        observer: &Arc<Observer>,
        work: impl AsyncFnOnce(&Gateway) -> Outcome<T>,
    ) -> Outcome<T> {
        // It is no replica, nothing is left to drain, and no second caller will come.
        config.gateway.cluster = None;
        config.gateway.drain_timeout.0 = Duration::ZERO;
        for server in config.mcp_servers.values_mut() {
            server.warm = 0;
        }
        let mut signals = Signals::new()?;
        let gateway = self.start(config, observer)?;
        let outcome = tokio::select! {
            outcome = work(&gateway) => outcome,
            () = stopped(&mut signals) => Err(Failure::Interrupted),
        };
        gateway.shutdown().await;
        outcome
    }
}

pub(super) async fn stopped(signals: &mut Signals) {
    while !matches!(signals.next().await, Signal::Stop) {}
}

/// Waits until every server has started or failed, and says which are keeping it waiting.
pub(super) async fn settle(gateway: &Gateway) {
    let started = Instant::now();
    let servers = gateway.status().servers;
    let mut all = join_all(servers.iter().map(|server| gateway.settled(&server.name)));
    let mut pause = Duration::from_secs(2);
    while timeout(pause, &mut all).await.is_err() {
        let servers = gateway.status().servers.into_iter();
        let starting = servers.filter(|server| server.state == ServerState::Starting);
        let names: Vec<_> = starting.map(|server| server.name).collect();
        let seconds = started.elapsed().as_secs();
        terminal::note(&format!("waiting for {} ({seconds} s)", names.join(", ")));
        pause = Duration::from_secs(5);
    }
}

/// Reads `--listen` or `--admin`. A bare port is on loopback.
pub(super) fn address(text: &str) -> Result<String, &'static str> {
    let (host, port) = text.rsplit_once(':').unwrap_or(("", text));
    match port.parse::<u16>() {
        Ok(_) if host.is_empty() => Ok(format!("127.0.0.1:{port}")),
        Ok(_) if !host.contains('/') => Ok(text.into()),
        _ => Err("expected HOST:PORT, such as 127.0.0.1:8390"),
    }
}
