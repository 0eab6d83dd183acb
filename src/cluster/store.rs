//! The connection to Valkey or Redis, and the names of the keys there.

use std::time::Duration;

use arc_swap::ArcSwapOption;
use aws_lc_rs::digest::{SHA256, digest};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use redis::{
    AsyncConnectionConfig, Client, ConnectionAddr, FromRedisValue, RedisError, RedisResult, Script,
    ScriptInvocation, aio::MultiplexedConnection,
};
use tokio::sync::Notify;

const TIMEOUT: Duration = Duration::from_millis(1500);

#[derive(Debug, thiserror::Error)]
pub(crate) enum Unavailable {
    #[error("it is not connected")]
    Disconnected,
    #[error(transparent)]
    Failed(#[from] RedisError),
    #[error("this machine's address could not be found ({0}); set gateway.cluster.advertise")]
    NoAddress(#[from] std::io::Error),
}

/// Every operation is one script, and so one atomic round trip.
pub(super) struct Scripts {
    pub renew: Script,
    pub resign: Script,
    pub contact: Script,
    pub find: Script,
    pub take: Script,
    pub write: Script,
    pub count: Script,
}

pub(super) struct Store {
    client: Client,
    /// Any failure drops it, so that callers fail at once until the next renewal connects again.
    connection: ArcSwapOption<MultiplexedConnection>,
    pub broke: Notify,
    pub scripts: Scripts,
}

/// The number is the version of the layout.
pub(super) fn key(kind: &str, name: &str) -> String {
    ["trunkline:1:", kind, ":", name].concat()
}

/// For a name that the store mustn't show, such as a session's id or a principal.
pub(super) fn hidden_key(kind: &str, name: &str) -> String {
    let hash = digest(&SHA256, name.as_bytes());
    key(kind, &BASE64_URL_SAFE_NO_PAD.encode(hash))
}

impl Store {
    pub fn new(address: &str) -> RedisResult<Self> {
        use super::{contact, lease, rates, records};
        Ok(Self {
            client: Client::open(address)?,
            connection: ArcSwapOption::empty(),
            broke: Notify::new(),
            scripts: Scripts {
                renew: Script::new(lease::RENEW),
                resign: Script::new(lease::RESIGN),
                contact: Script::new(contact::READ),
                find: Script::new(records::FIND),
                take: Script::new(records::TAKE),
                write: Script::new(records::WRITE),
                count: Script::new(rates::COUNT),
            },
        })
    }

    /// `None` for a Unix socket.
    pub fn host(&self) -> Option<(&str, u16)> {
        match self.client.get_connection_info().addr() {
            ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } => {
                Some((host, *port))
            }
            _ => None,
        }
    }

    pub fn is_connected(&self) -> bool {
        self.connection.load().is_some()
    }

    pub async fn connect(&self) -> Result<(), Unavailable> {
        if !self.is_connected() {
            let config = AsyncConnectionConfig::new()
                .set_connection_timeout(Some(TIMEOUT))
                .set_response_timeout(Some(TIMEOUT));
            let connecting = self
                .client
                .get_multiplexed_async_connection_with_config(&config);
            self.connection.store(Some(connecting.await?.into()));
        }
        Ok(())
    }

    pub async fn run<T: FromRedisValue>(
        &self,
        script: &ScriptInvocation<'_>,
    ) -> Result<T, Unavailable> {
        let used = self.connection.load_full();
        let mut connection = used.as_deref().ok_or(Unavailable::Disconnected)?.clone();
        script.invoke_async(&mut connection).await.map_err(|error| {
            tracing::debug!("the cluster's store failed: {error}");
            self.connection.compare_and_swap(&used, None);
            self.broke.notify_one();
            error.into()
        })
    }
}
