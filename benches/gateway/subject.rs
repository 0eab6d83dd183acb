//! The programs that are measured, and starting one.

mod nginx;
mod peers;
mod trunkline;

use std::{
    fmt,
    net::{Ipv4Addr, TcpListener},
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use http::Method;
use tokio::{process::Command, time::sleep};

use crate::{
    Options, Result,
    client::{Connection, Endpoint, Pipe},
    issuer::Issuer,
    process::{self, Process},
    setup::{Back, Front, Setup},
    stage::Stage,
    work::Work,
};

const START_LIMIT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    Trunkline,
    Nginx,
    McpProxy,
    Supergateway,
    Agentgateway,
}

/// How a configured subject is spoken to.
#[derive(Default)]
struct Launch {
    path: String,
    /// What it puts before the first server's tool names.
    prefix: &'static str,
    token: Option<String>,
    /// The port of `/readyz`. Without one, it is ready when it listens.
    admin: Option<u16>,
    issuer: Option<Issuer>,
}

pub struct Running {
    pub process: Process,
    /// The setup as this subject carries it.
    pub setup: Setup,
    pub endpoint: Endpoint,
    pub prefix: &'static str,
    /// The time from its start to being ready.
    pub ready: Duration,
    _issuer: Option<Issuer>,
}

impl Subject {
    pub const PEERS: [Self; 3] = [Self::Agentgateway, Self::McpProxy, Self::Supergateway];

    /// Trunkline, nginx, and the peers that were given.
    pub fn all(options: &Options) -> Vec<Self> {
        let subjects = [Self::Trunkline, Self::Nginx]
            .into_iter()
            .chain(Self::PEERS);
        subjects
            .filter(|subject| subject.program(options).is_some())
            .collect()
    }

    pub fn program(self, options: &Options) -> Option<&Path> {
        match self {
            Self::Trunkline => Some(&options.trunkline),
            Self::Nginx => Some(&options.nginx),
            Self::McpProxy => options.mcp_proxy.as_deref(),
            Self::Supergateway => options.supergateway.as_deref(),
            Self::Agentgateway => options.agentgateway.as_deref(),
        }
    }

    pub fn can_carry(self, setup: &Setup) -> bool {
        let plain = !setup.tls && !matches!(setup.work, Work::Search | Work::Announce { .. });
        match (self, setup.front, setup.back) {
            (Self::Trunkline | Self::Nginx, ..) => true,
            (Self::McpProxy, Front::Legacy, Back::Legacy | Back::SseReplies) => {
                plain && !matches!(setup.work, Work::Progress { .. })
            }
            (Self::McpProxy, Front::Legacy, Back::Stdio) => setup.shared,
            (Self::Supergateway | Self::Agentgateway, Front::Legacy, Back::Stdio) => !setup.shared,
            (Self::Supergateway, Front::Stdio, Back::Legacy)
            | (Self::Agentgateway, Front::Legacy, Back::Legacy | Back::SseReplies)
            | (Self::Agentgateway, Front::Modern, Back::Modern) => plain,
            _ => false,
        }
    }

    pub async fn start(self, stage: &Stage<'_>, setup: Setup) -> Result<Running> {
        let setup = if self == Self::Nginx {
            setup.forwarded()
        } else {
            setup
        };
        let cores = [stage.cores.gateway, stage.cores.load];
        let cores = if setup.two_cores {
            &cores[..]
        } else {
            &cores[..1]
        };
        let program = self.program(stage.options).ok_or("no program was given")?;
        let mut command = process::pinned(cores, program);
        command.env("NO_PROXY", "127.0.0.1");
        let port = free_port()?;
        let launch = self.configure(&mut command, stage, &setup, port).await?;

        let started = Instant::now();
        let mut process = Process::spawn(command, setup.front == Front::Stdio)?;
        let endpoint = if let Some(output) = process.child.stdout.take() {
            let input = process.child.stdin.take().ok_or("no pipe")?;
            Endpoint::Stdio(Arc::new(Pipe::new(input, output)))
        } else {
            while let Err(error) = probe(port, launch.admin).await {
                if let Some(status) = process.child.try_wait()? {
                    return Err(process.explain(format!("ended with {status}")).into());
                }
                if started.elapsed() > START_LIMIT {
                    return Err(process.explain(format!("never ready: {error}")).into());
                }
                sleep(Duration::from_millis(1)).await;
            }
            Endpoint::Http {
                port,
                path: launch.path,
                token: launch.token,
            }
        };
        Ok(Running {
            process,
            setup,
            endpoint,
            prefix: launch.prefix,
            ready: started.elapsed(),
            _issuer: launch.issuer,
        })
    }

    /// Writes the subject's configuration and adds its arguments.
    async fn configure(
        self,
        command: &mut Command,
        stage: &Stage<'_>,
        setup: &Setup,
        port: u16,
    ) -> Result<Launch> {
        match self {
            Self::Trunkline => trunkline::configure(command, stage, setup, port).await,
            Self::Nginx => nginx::configure(command, stage, setup, port),
            Self::McpProxy => peers::mcp_proxy(command, stage, setup, port),
            Self::Supergateway => peers::supergateway(command, stage, setup, port),
            Self::Agentgateway => peers::agentgateway(command, stage, setup, port),
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Trunkline => "Trunkline",
            Self::Nginx => "nginx",
            Self::McpProxy => "mcp-proxy",
            Self::Supergateway => "supergateway",
            Self::Agentgateway => "agentgateway",
        })
    }
}

async fn probe(port: u16, admin: Option<u16>) -> Result<()> {
    if let Some(admin) = admin {
        Connection::once(admin, Method::GET, "/readyz").await?;
    }
    Connection::open(port).await.map(drop)
}

fn free_port() -> Result<u16> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?
        .local_addr()?
        .port())
}
