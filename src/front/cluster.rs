//! One replica among several: each request is served here, or by the replica that holds its owner.
//!
//! `claim` says whose state a request needs, `place` finds or becomes its holder, and `forward`
//! sends it there. `tenants` keeps what this replica holds in step with the store, and `leave`
//! hands it over.

mod adopt;
mod claim;
mod forward;
mod leave;
mod place;
mod rates;
mod tenant;
mod tenants;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use dashmap::DashMap;
use http::{HeaderValue, Request, StatusCode, header};
use tokio::time::{Instant, sleep};
use tokio_util::task::TaskTracker;

pub(crate) use self::rates::SharedRates;
use self::{
    claim::{Claim, Need},
    place::Place,
    tenant::{Occupant, Tenant},
};
use super::{
    Front,
    http::{Errand, Visit},
    reply::{self, Response},
    session::Session,
};
use crate::cluster::{Cluster, PROBE_PATH, Peer};

/// How long a request waits for its owner to have a holder that answers.
const PATIENCE: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);
/// How long connections stay open after the listener has closed. A balancer can't repeat a POST
/// that meets a closing connection, so each is told first, on its next response.
pub(super) const LINGER: Duration = Duration::from_secs(1);
const TURNS: usize = 1024;

pub(crate) struct Replica {
    pub cluster: Arc<Cluster>,
    /// What this replica holds, by name.
    tenants: DashMap<Arc<str>, Arc<Tenant>, foldhash::fast::RandomState>,
    /// Who was last seen to hold the others, and when.
    holders: DashMap<Arc<str>, (Arc<Peer>, Instant)>,
    /// Dealings with the store about one name take turns, so that none overtakes another.
    turns: Vec<tokio::sync::Mutex<()>>,
    hasher: foldhash::fast::RandomState,
    /// Requests that are being placed, served or relayed, other than standing streams.
    requests: TaskTracker,
    is_syncing: AtomicBool,
    is_closed: AtomicBool,
}

impl Replica {
    pub fn new(cluster: Arc<Cluster>) -> Arc<Self> {
        Arc::new(Self {
            cluster,
            tenants: DashMap::default(),
            holders: DashMap::new(),
            turns: (0..TURNS).map(|_| Default::default()).collect(),
            hasher: Default::default(),
            requests: TaskTracker::new(),
            is_syncing: AtomicBool::new(false),
            is_closed: AtomicBool::new(false),
        })
    }

    /// Answers a probe, or a hop that is forged or was meant for an earlier replica at this address.
    pub(super) fn intercept<B>(&self, request: &Request<B>) -> Option<Response> {
        if !self.cluster.judge_hop(request.headers())? {
            return Some(misdirected());
        }
        (request.uri().path() == PROBE_PATH).then(|| match self.is_closed.load(Relaxed) {
            // So that no hop is under way when the last connections close.
            true => misdirected(),
            false => reply::empty(StatusCode::NO_CONTENT),
        })
    }

    pub(super) async fn serve(
        self: &Arc<Self>,
        front: &Arc<Front>,
        visit: &Visit,
        errand: Errand,
    ) -> Response {
        let _request = self.requests.token();
        let mut response = match self.claim(front, visit, &errand).await {
            Some(claim) => self.serve_claim(front, visit, errand, &claim).await,
            None => front.perform(visit, errand).await,
        };
        if let Some(session) = response.extensions_mut().remove::<Arc<Session>>() {
            let name = claim::session_name(&session.id, session.kind, visit);
            let tenant = self.house(front, name, 0, Occupant::Session(session));
            tenant.open();
            self.save(front, &tenant).await;
        }
        if front.closing.is_cancelled() {
            let close = HeaderValue::from_static("close");
            response.headers_mut().insert(header::CONNECTION, close);
        }
        response
    }

    async fn serve_claim(
        self: &Arc<Self>,
        front: &Arc<Front>,
        visit: &Visit,
        errand: Errand,
        claim: &Claim,
    ) -> Response {
        let mut pause = FIRST_PAUSE;
        let mut deadline = None;
        let mut offers = 0;
        let cause = loop {
            let is_late = deadline.is_some_and(|deadline| Instant::now() >= deadline);
            match self.place(front, visit, claim, &mut offers).await {
                Place::Here(stay) => {
                    let response = front.perform(visit, errand).await;
                    if stay.has_ended() {
                        self.save(front, &stay).await;
                    }
                    return response;
                }
                Place::Nowhere => return front.perform(visit, errand).await,
                Place::There(_) if claim.has_hopped => return misdirected(),
                Place::There(peer) => match self.forward(front, &peer, visit, &errand, claim).await
                {
                    Some(response) => return response,
                    None => drop(self.holders.remove(&claim.name)),
                },
                Place::Unsettled => {}
                Place::Unknown if claim.need < Need::Holder => {
                    return front.perform(visit, errand).await;
                }
                Place::Unknown => break "the cluster's store is unavailable",
                Place::Full(full) => return reply::unavailable(full.to_string()),
            }
            if is_late {
                break "its replica does not answer (see gateway.cluster.advertise)";
            }
            deadline.get_or_insert(Instant::now() + PATIENCE);
            sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        };
        front.context().observer.metrics.refused("unplaced");
        reply::unavailable(format!(
            "The caller's state can't be reached, because {cause}; not run. Try again"
        ))
    }
}

/// Tells the replica that forwarded a request to look again. A hop is never forwarded further.
fn misdirected() -> Response {
    reply::refuse(
        StatusCode::MISDIRECTED_REQUEST,
        "This request is not for this replica. Only replicas may send Trunkline-Hop",
    )
}
