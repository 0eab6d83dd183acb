//! The MCP client behind `tools` and `call`, for a configuration or a running gateway.

use std::{collections::BTreeMap, sync::Arc};

use clap::Args;
use tokio::io;
use url::Url;

use super::{
    Failure, Outcome,
    setup::{self, Servers, stopped},
    terminal,
};
use crate::{
    Gateway,
    config::{Config, Files, GatewayConfig, Period, Secret, ServerConfig, Size},
    observe::{Observer, ServerState},
    os::Signals,
    upstream::{Client, Context, Direct, Embedded, Fault},
    urls::is_http,
    wire::{Abilities, Capabilities, Era},
};

const IDENTITY: &str = concat!(
    r#"{"name":"trunkline-cli","version":""#,
    env!("CARGO_PKG_VERSION"),
    r#""}"#
);
const HANDSHAKE_TIMEOUT: Period = Period::seconds(30);
/// The gateway applies its own limits on size, nesting and time, so these are the widest.
const LARGEST_MESSAGE: Size = Size(1 << 30);
pub(super) const DEEPEST_NESTING: usize = 2048;
const LONGEST_CALL: Period = Period(Period::LONGEST);

/// The flags that say what to talk to.
#[derive(Args)]
pub(super) struct Target {
    /// A running gateway's endpoint, used in place of a configuration
    #[arg(long, env = "TRUNKLINE_URL")]
    url: Option<Url>,
    /// An API key or token for --url
    #[arg(long, env = "TRUNKLINE_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// A header for --url
    #[arg(long, short = 'H', value_name = "NAME: VALUE", requires = "url")]
    header: Vec<String>,
    #[command(flatten)]
    servers: Servers,
}

impl Target {
    /// Connects, runs `work` and disconnects. With `tool`, servers that can't have it aren't started.
    pub async fn converse<T>(
        self,
        observer: &Arc<Observer>,
        tool: Option<&str>,
        work: impl AsyncFnOnce(&Direct) -> Outcome<T>,
    ) -> Outcome<T> {
        if let Some(url) = &self.url {
            let remote = self.remote(url)?;
            observer.learn_secrets(self.token);
            return session(remote, None, observer, work).await;
        }
        let setup = self.servers.setup()?;
        let mut config = setup.load(&mut Files::default())?;
        if let Some(tool) = tool {
            keep_candidates(&mut config, tool);
        }
        let conversation = setup.briefly(config, observer, async |gateway| {
            setup::settle(gateway).await;
            report_down(gateway)?;
            let own = Some(in_process(gateway.clone()));
            session(ServerConfig::default(), own, observer, work).await
        });
        conversation.await
    }

    fn remote(&self, url: &Url) -> Outcome<ServerConfig> {
        let mut url = url.clone();
        if !is_http(&url) {
            return Err(Failure::Explained(
                "--url must start with http:// or https://".into(),
            ));
        }
        if url.path() == "/" {
            url.set_path("/mcp");
        }
        let mut headers = BTreeMap::new();
        for header in &self.header {
            let malformed = || Failure::Explained("--header takes `NAME: VALUE`".into());
            let (name, value) = header.split_once(':').ok_or_else(malformed)?;
            headers.insert(name.to_lowercase(), Secret(value.trim().into()));
        }
        if let Some(token) = &self.token {
            headers.insert(
                "authorization".into(),
                Secret(format!("Bearer {}", token.trim())),
            );
        }
        Ok(ServerConfig {
            url: Some(url.into()),
            headers,
            ..ServerConfig::default()
        })
    }
}

fn in_process(gateway: Gateway) -> Embedded {
    Arc::new(move |pipe| {
        let (input, output) = io::split(pipe);
        let gateway = gateway.clone();
        tokio::spawn(async move { gateway.serve_stdio(input, output).await });
    })
}

/// Warns of each server that is down, and fails if they all are.
fn report_down(gateway: &Gateway) -> Outcome {
    let servers = gateway.status().servers;
    let down: Vec<_> = servers
        .iter()
        .filter(|server| server.state == ServerState::Down)
        .collect();
    for server in &down {
        let cause = server.last_error.as_deref().unwrap_or_default();
        terminal::note(&format!("warning: {} is down: {cause}", server.name));
    }
    if down.is_empty() || down.len() < servers.len() {
        return Ok(());
    }
    Err(Failure::Explained(
        "no server could be reached; `trunkline check` shows more".into(),
    ))
}

/// Disables the servers whose prefix rules `tool` out, if some server's prefix fits it.
fn keep_candidates(config: &mut Config, tool: &str) {
    let servers = &mut config.mcp_servers;
    let fits = |prefix: &str| {
        tool.strip_prefix(prefix)
            .is_some_and(|rest| rest.starts_with("__"))
    };
    if servers
        .iter()
        .any(|(name, server)| fits(server.prefix_for(name)))
    {
        for (name, server) in servers {
            let prefix = server.prefix_for(name);
            server.disabled |= !prefix.is_empty() && !fits(prefix);
        }
    }
}

/// A legacy session, since that ends with the command and takes its child processes with it.
async fn session<T>(
    gateway: ServerConfig,
    embedded: Option<Embedded>,
    observer: &Arc<Observer>,
    work: impl AsyncFnOnce(&Direct) -> Outcome<T>,
) -> Outcome<T> {
    let gateway = ServerConfig {
        startup_timeout: HANDSHAKE_TIMEOUT,
        request_timeout: LONGEST_CALL,
        max_request_time: LONGEST_CALL,
        ..gateway
    };
    let mut settings = GatewayConfig::default();
    settings.limits.message_bytes = LARGEST_MESSAGE;
    settings.limits.nesting = DEEPEST_NESTING;
    let context = Arc::new(Context::new(&settings, observer.clone()));
    let abilities =
        Abilities::ELICITATION | Abilities::ELICITATION_FORM | Abilities::ELICITATION_URL;
    let client = Client {
        info: Some(IDENTITY.into()),
        ..Client::gateway(Era::Legacy, Capabilities::only(abilities))
    };

    let mut signals = Signals::new()?;
    let conversation = async {
        let opening = Direct::open(gateway, embedded, client, context.clone());
        work(&opening.await?).await
    };
    let outcome = tokio::select! {
        outcome = conversation => outcome,
        () = stopped(&mut signals) => Err(Failure::Interrupted),
    };
    // Ending the session cancels its calls and frees its links at the gateway.
    context.cleanup.close();
    context.cleanup.wait().await;
    outcome
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self::Explained(match fault {
            Fault::Unauthorized(_) => {
                "the gateway refused this caller; give a valid key or token with \
                --token or TRUNKLINE_TOKEN, and a host name that it allows"
                    .into()
            }
            fault => format!("the gateway: {fault}"),
        })
    }
}
