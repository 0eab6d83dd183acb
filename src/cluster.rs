//! What replicas share: a store that says who holds each owner, and a hop from one to another.
//!
//! Each replica renews one lease, and every record names its holder. A holder changes only when it
//! lets go, or when its lease has expired and it doesn't answer. What a record means is for `front`
//! to say.

mod contact;
mod lease;
mod peer;
mod rates;
mod records;
mod store;

use std::sync::{Arc, OnceLock, atomic::AtomicBool};

use dashmap::DashMap;
use http::{HeaderMap, HeaderName};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use self::{contact::Door, lease::Standing, store::Store};
pub(crate) use self::{
    peer::{HopError, Peer},
    records::{Entry, Tenure},
    store::Unavailable,
};
use crate::{
    config,
    seal::{Sealer, random_id},
};

/// Carries the password of the replica that a request is forwarded to.
pub(crate) static HOP: HeaderName = HeaderName::from_static("trunkline-hop");
/// Where a replica asks another whether it is there.
pub(crate) const PROBE_PATH: &str = "/replica";

#[derive(Debug, thiserror::Error)]
pub(crate) enum SetupError {
    #[error(
        "`store` is not a Valkey or Redis address, such as redis://valkey:6379, with any \
         password percent-encoded: {0}"
    )]
    Store(#[from] redis::RedisError),
    #[error(
        "`advertise` must be the host and port at which other replicas reach this one, \
         such as 10.0.0.7:8390, and not {0:?}"
    )]
    Advertise(String),
    #[error("the system has no randomness for a replica's id")]
    Randomness(#[from] getrandom::Error),
}

/// This replica, among the others.
pub(crate) struct Cluster {
    /// New at each start, so that a restarted replica is not taken for its former self.
    id: String,
    /// Others read it from the store, which takes the secret.
    password: String,
    advertise: Option<url::Url>,
    door: OnceLock<Door>,
    store: Store,
    sealer: Arc<Sealer>,
    standing: watch::Sender<Standing>,
    peers: DashMap<String, Arc<Peer>>,
    /// Records that the store may have lost are yet to be written again.
    pub is_recovering: AtomicBool,
    left: CancellationToken,
}

impl Cluster {
    pub fn new(config: &config::Cluster, sealer: Arc<Sealer>) -> Result<Self, SetupError> {
        let advertise = config.advertise.as_deref().map(contact::read_advertised);
        Ok(Self {
            id: random_id()?,
            password: random_id()?,
            advertise: advertise.transpose()?,
            door: OnceLock::new(),
            store: Store::new(&config.store.0)?,
            sealer,
            standing: watch::Sender::default(),
            peers: DashMap::new(),
            is_recovering: AtomicBool::new(false),
            left: CancellationToken::new(),
        })
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// `None` for a client's request, and otherwise whether it is a true hop to this replica.
    pub fn judge_hop(&self, headers: &HeaderMap) -> Option<bool> {
        let presented = headers.get(&HOP)?.as_bytes();
        let verdict =
            aws_lc_rs::constant_time::verify_slices_are_equal(presented, self.password.as_bytes());
        Some(verdict.is_ok())
    }
}
