//! Which server answers, and whether this caller may use it.

mod backend;
mod caller;
mod describe;
mod destination;
mod listing;
pub(crate) mod lock;
mod names;
mod policy;
mod principal;
mod reach;
mod record;
mod replicas;
mod resolve;
pub(crate) mod search;
mod subscribe;
mod table;
mod ticket;
mod topology;
mod uris;

use std::{sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use futures_util::future::BoxFuture;

pub(crate) use self::{
    backend::Backend,
    caller::{Caller, Endpoint},
    destination::Destination,
    principal::Principal,
    reach::Reach,
    record::Record,
    resolve::Resolved,
    ticket::{Purpose, Ticket},
    topology::Topology,
};
use crate::{config::RateLimit, observe::Audit, seal::Sealer, upstream::Context};

pub(crate) struct Router {
    pub topology: ArcSwap<Topology>,
    pub context: Arc<Context>,
    pub sealer: Arc<Sealer>,
    pub audit: Option<Audit>,
    pub throttle: Box<dyn Throttle>,
}

/// Whose calls a rate limit counts.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Bucket<'a> {
    Principal(&'a str),
    Server(&'a str),
}

impl Bucket<'_> {
    pub fn key(self) -> String {
        match self {
            Self::Principal(id) => ["principal:", id].concat(),
            Self::Server(name) => ["server:", name].concat(),
        }
    }
}

/// Counts calls. The error is how long to wait.
pub(crate) trait Throttle: Send + Sync {
    fn admit<'a>(
        &'a self,
        bucket: Bucket<'a>,
        limit: RateLimit,
    ) -> BoxFuture<'a, Result<(), Duration>>;
}
