//! Finding an owner's holder.

use std::{hash::BuildHasher, sync::Arc, time::Duration};

use tokio::time::{Instant, sleep};

use super::{
    Replica,
    claim::{Claim, Conduct, Need, Subject},
    tenant::{Admission, Stay, Tenant},
};
use crate::{
    cluster::{Peer, Unavailable},
    front::{Front, http::Visit, registry::Full},
};

/// How long a new call is held back for a hand-over while calls from before the drain still run,
/// since one of those may be waiting for it.
const HOLDING_BACK: Duration = Duration::from_secs(1);
/// With the pauses between them, these outlast a list of members that is out of date.
const MOST_OFFERS: usize = 12;

pub(super) enum Place {
    Here(Stay),
    There(Arc<Peer>),
    /// Nobody holds it, and this request doesn't change that.
    Nowhere,
    /// It is between holders; look again soon.
    Unsettled,
    /// The store is down.
    Unknown,
    Full(Full),
}

impl Replica {
    /// `offers` counts the replicas that this one, leaving, has asked to take the owner.
    pub(super) async fn place(
        self: &Arc<Self>,
        front: &Arc<Front>,
        visit: &Visit,
        claim: &Claim,
        offers: &mut usize,
    ) -> Place {
        let term = self.cluster.term().await;
        if let Some(tenant) = self.tenant(&claim.name)
            && let Some(place) = self.admit(front, claim, &tenant, term).await
        {
            return place;
        }
        if let Some(mut known) = self
            .holders
            .get_mut(&claim.name)
            .filter(|_| !claim.has_hopped)
        {
            known.1 = Instant::now();
            return Place::There(known.0.clone());
        }
        match Box::pin(self.look_up(front, visit, claim, offers)).await {
            Ok(place) => place,
            Err(_) if self.cluster.is_store_down() => Place::Unknown,
            Err(_) => Place::Unsettled,
        }
    }

    /// `None` if it turns out to be this replica's no longer.
    async fn admit(
        &self,
        front: &Front,
        claim: &Claim,
        tenant: &Arc<Tenant>,
        term: u64,
    ) -> Option<Place> {
        if !tenant.is_confirmed_in(term) || tenant.has_ended() {
            Box::pin(self.save(front, tenant)).await;
        }
        let flights = &front.bridge.flights;
        let mut since = None;
        loop {
            let holds_back = matches!(claim.conduct, Conduct::Call | Conduct::Query)
                && flights.is_draining()
                && self.can_hand_over(tenant)
                && (flights.begun_before_drain() + front.bridge.parked() == 0
                    || since.get_or_insert_with(Instant::now).elapsed() < HOLDING_BACK);
            match tenant.admit(holds_back) {
                Admission::Granted(stay) => return Some(Place::Here(stay)),
                Admission::Gone => return None,
                // The store is yet to hear of its end.
                Admission::Ended => {
                    return Some(match claim.subject {
                        Subject::Session(_) => Place::Nowhere,
                        Subject::Sessionless(..) => Place::Unknown,
                    });
                }
                Admission::Later => sleep(Duration::from_millis(5)).await,
            }
        }
    }

    async fn look_up(
        self: &Arc<Self>,
        front: &Arc<Front>,
        visit: &Visit,
        claim: &Claim,
        offers: &mut usize,
    ) -> Result<Place, Unavailable> {
        let cluster = &self.cluster;
        let is_session = claim.subject.is_session();
        let entry = cluster.find(&claim.name).await?;
        if let Some(holder) = entry.holder.as_ref().filter(|id| *id != cluster.id()) {
            match cluster.peer(holder).await? {
                Some(peer) if entry.is_leased || peer.answers().await => {
                    if self.holders.len() < front.context().limits.sessions {
                        let known = (peer.clone(), Instant::now());
                        self.holders.insert(claim.name.clone(), known);
                    }
                    return Ok(Place::There(peer));
                }
                None if entry.is_leased => return Ok(Place::Unsettled),
                _ => {}
            }
        }
        let is_vacant = entry.holder.is_none() && !entry.has_record;
        if is_vacant && claim.need == Need::View {
            return Ok(Place::Nowhere);
        } else if entry.may_be_lost || entry.may_be_missing && is_session {
            return Ok(Place::Unsettled);
        } else if is_vacant && is_session {
            return Ok(Place::Nowhere);
        }
        // A replica that is leaving takes an owner only when no other will.
        let is_leaving = front.bridge.flights.is_draining();
        let first_choice = self.hasher.hash_one(&claim.name) as u16;
        if is_leaving
            && *offers < MOST_OFFERS
            && let Some(other) = cluster.other(usize::from(first_choice) + *offers)
        {
            *offers += 1;
            let peer = cluster.peer(&other).await?;
            return Ok(peer.map_or(Place::Unsettled, Place::There));
        }
        self.adopt(front, visit, claim, entry, is_leaving).await
    }
}
