//! Becoming an owner's holder, and going on where the last one stopped.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use tokio::{sync::OwnedSemaphorePermit, time::timeout};

use super::{
    Replica,
    claim::{Claim, Subject},
    place::Place,
    tenant::{Occupant, Record},
    tenants::record_life,
};
use crate::{
    cluster::{Entry, Tenure, Unavailable},
    front::{
        Front,
        http::Visit,
        session::{Session, SessionKind},
    },
    route::Caller,
    upstream::Client,
};

/// How long requests wait for the links and subscriptions to be back. The work goes on after it.
const RESUMPTION: Duration = Duration::from_secs(2);

impl Replica {
    pub(super) async fn adopt(
        self: &Arc<Self>,
        front: &Arc<Front>,
        visit: &Visit,
        claim: &Claim,
        entry: Entry,
        is_unwanted: bool,
    ) -> Result<Place, Unavailable> {
        let room = match claim.subject {
            Subject::Sessionless(..) => None,
            Subject::Session(_) => match front.registry.place_for_session() {
                Ok(room) => Some(room),
                Err(full) => return Ok(Place::Full(full)),
            },
        };
        let name = &claim.name;
        let life = record_life(front, claim.subject.is_session());
        let _turn = self.turn(name).await;
        if self.tenant(name).is_some() {
            return Ok(Place::Unsettled);
        }
        let Some((epoch, record)) = self.cluster.take(name, &entry, life).await? else {
            return Ok(Place::Unsettled);
        };
        let record = serde_json::from_slice(&record).unwrap_or_default();
        let Some(heir) = Heir::new(front, visit, &claim.subject, (epoch, record), room) else {
            self.cluster
                .write((name, epoch), Tenure::Ended, life)
                .await?;
            return Ok(Place::Nowhere);
        };
        front.context().observer.metrics.clustered("taken");
        let occupant = match &heir.session {
            Some(session) => Occupant::Session(session.clone()),
            None => Occupant::Sessionless(Arc::downgrade(&heir.caller.owner)),
        };
        let tenant = self.house(front, name.clone(), epoch, occupant);
        tenant.is_unwanted.store(is_unwanted, Relaxed);
        let replica = self.clone();
        let front = front.clone();
        // In a task, since the request that began it may be dropped.
        tokio::spawn(async move {
            let mut resuming = tokio::spawn(heir.resume(front.clone()));
            let is_slow = timeout(RESUMPTION, &mut resuming).await.is_err();
            tenant.open();
            if is_slow {
                let _ = resuming.await;
            }
            replica.save(&front, &tenant).await;
        });
        Ok(Place::Unsettled)
    }
}

/// An owner that has just come to this replica.
struct Heir {
    session: Option<Arc<Session>>,
    caller: Caller,
    client: Client,
    record: Record,
}

impl Heir {
    /// `None` for a session that can't go on.
    fn new(
        front: &Arc<Front>,
        visit: &Visit,
        subject: &Subject,
        (epoch, mut record): (u64, Record),
        room: Option<OwnedSemaphorePermit>,
    ) -> Option<Self> {
        let (session, caller, client) = match subject {
            Subject::Sessionless(caller, client) => {
                // The request's own may have been handed over while it waited.
                let key = &caller.owner.key;
                let is_ambiguous = caller.owner.is_ambiguous;
                let owner = front.registry.owner(key, is_ambiguous).ok()?;
                (
                    None,
                    Caller {
                        owner,
                        ..caller.clone()
                    },
                    client.clone(),
                )
            }
            Subject::Session(id) => {
                let client = record.session.as_ref()?.client()?;
                let endpoint = visit.endpoint.clone();
                let principal = visit.principal.clone();
                let kind = SessionKind::Streamable;
                let session = Session::new(front, (id, epoch), kind, endpoint, principal, room);
                session.restore(client.clone());
                front.registry.add(session.clone());
                let caller = session.caller(visit.sender());
                (Some(session), caller, client)
            }
        };
        caller.owner.touch();
        let links = std::mem::take(&mut record.links);
        caller.owner.inherit(links, epoch);
        Some(Self {
            session,
            caller,
            client,
            record,
        })
    }

    async fn resume(self, front: Arc<Front>) {
        let caller = &self.caller;
        let client = &self.client;
        front.router().reach(caller).resume_links(client).await;
        if let Some((session, snapshot)) = self.session.zip(self.record.session) {
            session.subscribe_again(&snapshot, caller, client).await;
        }
    }
}
