//! The MCP client behind `tools` and `call`, for a configuration or a running gateway.

use std::{collections::HashMap, error::Error, sync::Arc, time::Duration};

use clap::Args;
use http::{HeaderName, HeaderValue};
use rmcp::{
    RoleClient, ServiceError, ServiceExt,
    service::{ClientInitializeError, RunningService},
    transport::{
        IntoTransport, StreamableHttpClientTransport,
        streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError},
    },
};
use tokio::{io, time::timeout};
use url::Url;

use super::{
    Failure, Outcome,
    questions::Terminal,
    setup::{self, Servers, stopped},
    terminal,
};
use crate::{
    Gateway,
    config::{Config, Files},
    observe::{Observer, ServerState},
    os::Signals,
};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);
/// The gateway has already applied its own limit.
const LARGEST_MESSAGE: usize = 1 << 30;

pub(super) type Client = RunningService<RoleClient, Terminal>;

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
        work: impl AsyncFnOnce(&Client) -> Outcome<T>,
    ) -> Outcome<T> {
        if let Some(url) = &self.url {
            let mut signals = Signals::new()?;
            let transport = StreamableHttpClientTransport::from_config(self.http(url, observer)?);
            return session(transport, stopped(&mut signals), work).await;
        }
        let setup = self.servers.setup()?;
        let mut config = setup.load(&mut Files::default())?;
        for tool in &tool {
            keep_candidates(&mut config, tool);
        }
        let conversation = setup.briefly(config, observer, async |gateway| {
            setup::settle(gateway).await;
            report_down(gateway)?;
            let (ours, theirs) = io::duplex(64 << 10);
            let (input, output) = io::split(theirs);
            let serving = gateway.clone();
            tokio::spawn(async move { serving.serve_stdio(input, output).await });
            session(ours, std::future::pending(), work).await
        });
        conversation.await
    }

    fn http(&self, url: &Url, observer: &Observer) -> Outcome<StreamableHttpClientTransportConfig> {
        let mut url = url.clone();
        if !matches!(url.scheme(), "http" | "https") {
            return Err(Failure::Explained(
                "--url must start with http:// or https://".into(),
            ));
        }
        if url.path() == "/" {
            url.set_path("/mcp");
        }
        let parse = |header: &String| {
            let (name, value) = header.split_once(':')?;
            Some((
                HeaderName::try_from(name).ok()?,
                HeaderValue::try_from(value.trim()).ok()?,
            ))
        };
        let headers: Option<HashMap<_, _>> = self.header.iter().map(parse).collect();
        let headers =
            headers.ok_or_else(|| Failure::Explained("--header takes `NAME: VALUE`".into()))?;
        // Starting over in a new session could run a call twice.
        let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
            .custom_headers(headers)
            .max_sse_event_size(LARGEST_MESSAGE)
            .max_json_response_size(LARGEST_MESSAGE)
            .reinit_on_expired_session(false);
        config.auth_header = self.token.clone();
        observer.learn_secrets(self.token.clone());
        Ok(config)
    }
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
        .any(|(name, server)| fits(server.prefix.as_ref().unwrap_or(name)))
    {
        for (name, server) in servers {
            let prefix = server.prefix.as_ref().unwrap_or(name);
            server.disabled |= !prefix.is_empty() && !fits(prefix);
        }
    }
}

async fn session<T, E: Error + Send + Sync + 'static, A>(
    transport: impl IntoTransport<RoleClient, E, A>,
    interruption: impl Future<Output = ()>,
    work: impl AsyncFnOnce(&Client) -> Outcome<T>,
) -> Outcome<T> {
    let mut client = None;
    let conversation = async {
        let greeting = timeout(HANDSHAKE_TIMEOUT, Terminal::default().serve(transport)).await;
        let silent = |_| Failure::Explained("the gateway did not answer the handshake".into());
        work(client.insert(greeting.map_err(silent)?.map_err(refusal)?)).await
    };
    let outcome = tokio::select! {
        outcome = conversation => outcome,
        () = interruption => Err(Failure::Interrupted),
    };
    // Ending the session cancels its calls and frees its links at the gateway.
    if let Some(client) = client {
        timeout(HANDSHAKE_TIMEOUT, client.cancel()).await.ok();
    }
    outcome
}

fn refusal(error: ClientInitializeError) -> Failure {
    let cause = match &error {
        _ if error.is_authorization_required() => {
            "it wants a valid key or token; give one with --token or TRUNKLINE_TOKEN".into()
        }
        ClientInitializeError::TransportError { error, .. } => match error.error.downcast_ref() {
            Some(StreamableHttpError::<reqwest::Error>::Client(error)) => root_cause(error),
            _ => root_cause(error),
        },
        other => other.to_string(),
    };
    Failure::Explained(format!("can't connect to the gateway: {cause}"))
}

impl From<ServiceError> for Failure {
    fn from(error: ServiceError) -> Self {
        Self::Explained(match error {
            ServiceError::McpError(error) => format!("{} (code {})", error.message, error.code.0),
            other => root_cause(&other),
        })
    }
}

/// The innermost error, which is the one that says "connection refused".
pub(super) fn root_cause(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.last().unwrap_or(error).to_string()
}
