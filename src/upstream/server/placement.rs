//! Which link a call runs on, by the server's isolation.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use tokio::{
    sync::{Mutex, OwnedMutexGuard, OwnedSemaphorePermit, Semaphore},
    time::Instant,
};

use super::{Affinity, Placement, Server};
use crate::{
    config::Isolation,
    upstream::{
        Call, Client, Fault, Profile,
        dial::{Address, Plan},
        link::{Audience, Pinned},
        owner::Holding,
        slot::Slot,
    },
    wire::{Abilities, Capabilities, Era},
};

/// A link, for the length of one call.
pub(super) struct Lease {
    pub link: Pinned,
    pub holding: Option<Arc<Holding>>,
    pub turn: Option<(OwnedMutexGuard<()>, OwnedSemaphorePermit)>,
}

pub(super) struct Pool {
    pub members: Vec<(Slot, Arc<Mutex<()>>)>,
    turns: Arc<Semaphore>,
}

impl Server {
    /// A modern HTTP server keeps no state, so there is nothing to isolate.
    pub(super) fn isolation(&self, era: Era) -> Isolation {
        let stateless = era == Era::Modern && self.address.has_reply_streams();
        if stateless {
            Isolation::Shared
        } else {
            self.peer.config.isolation
        }
    }

    /// Whether calls for this caller depend on what this replica holds. True until that is known.
    pub fn needs_state(&self, era: Era) -> bool {
        self.known_era(era) != Some(Era::Modern) || !self.address.has_reply_streams()
    }

    /// What a link of `era` is opened with for this caller: all that the link fixes and can carry.
    pub(super) fn link_profile(&self, era: Era, profile: &Profile) -> Profile {
        let declared = profile.capabilities.clone().without(Abilities::TASKS);
        let capabilities = match (era, self.peer.config.isolation) {
            (Era::Modern, _) => Capabilities::default(),
            (_, Isolation::Shared) if !self.address.has_reply_streams() => Capabilities::default(),
            // A server keeps roots for the session, where others would meet them.
            (_, Isolation::Shared) => declared.without(Abilities::ALL_ROOTS),
            _ => declared,
        };
        Profile {
            era,
            capabilities,
            credentials: profile.credentials.clone(),
        }
    }

    /// The usual case, which waits for nothing: the caller's link is open.
    pub(super) fn lease_at_once(
        &self,
        placement: &Placement,
        affinity: Affinity,
        call: &Call,
    ) -> Result<Option<Lease>, Fault> {
        let (Some(era), Affinity::None | Affinity::Prefer(_)) =
            (self.known_era(placement.profile.era), affinity)
        else {
            return Ok(None);
        };
        let profile = self.link_profile(era, &placement.profile);
        let isolation = self.isolation(era);
        let stateless = era == Era::Modern && self.address.has_reply_streams();
        let holding = (!stateless && isolation != Isolation::Pooled)
            .then(|| placement.owner.holding(self.name(), &profile));
        holding
            .iter()
            .try_for_each(|held| self.check_for_reset(held, call))?;
        let link = match (isolation, &holding) {
            (Isolation::Session, Some(held)) => held.slot.pin(),
            (Isolation::Shared, _) => self.common.read().get(&profile).and_then(|slot| slot.pin()),
            _ => None,
        };
        Ok(link.map(|link| Lease {
            link,
            holding,
            turn: None,
        }))
    }

    /// Detects, opens and queues as far as is needed.
    pub(super) async fn lease(
        self: &Arc<Self>,
        placement: &Placement,
        affinity: Affinity,
        call: &Call,
    ) -> Result<Lease, Fault> {
        if let Affinity::Require(id @ 1..) = affinity {
            match self.census.find(id).and_then(|link| link.pin()) {
                Some(link) => {
                    return Ok(Lease {
                        link,
                        holding: None,
                        turn: None,
                    });
                }
                // An owner's upstream session may live on under another replica's link.
                None if self.address.has_reply_streams()
                    && self.peer.config.isolation == Isolation::Session => {}
                None => return Err(Fault::Reset("the task was lost with its link".into())),
            }
        }
        let era = self.era_for(&placement.profile).await?;
        let profile = self.link_profile(era, &placement.profile);
        if self.isolation(era) == Isolation::Pooled {
            return self
                .lease_from_pool(placement, &profile, affinity, call)
                .await;
        }
        let holding = placement.owner.holding(self.name(), &profile);
        self.check_for_reset(&holding, call)?;
        let link = self
            .lasting_link(era, placement, &call.client, Some(call))
            .await?;
        Ok(Lease {
            link,
            holding: Some(holding),
            turn: None,
        })
    }

    /// The link that holds an owner's subscriptions and, unless it is pooled, runs its calls.
    pub(super) async fn lasting_link(
        self: &Arc<Self>,
        era: Era,
        placement: &Placement,
        client: &Client,
        call: Option<&Call>,
    ) -> Result<Pinned, Fault> {
        if self.isolation(era) != Isolation::Session {
            return self.common_link(era, &placement.profile, true).await;
        }
        let (owner, profile) = (&placement.owner, self.link_profile(era, &placement.profile));
        let inherited = owner.take_inherited(self.name());
        if owner.is_ambiguous || inherited.is_some() {
            // The catalog link's handshake shows what kind of server this is.
            self.description(&placement.profile, false).await?;
        }
        if owner.is_ambiguous
            && (!self.address.has_reply_streams() || self.keeps_sessions.load(Relaxed))
        {
            return Err(Fault::Unscoped);
        }
        let description = self.shelves(&placement.profile).description.last();
        let mut plan = self.plan(&profile, Audience::Owner(owner.feed.clone()));
        if era == Era::Legacy {
            plan.client = Client {
                revision: era.latest(),
                ..client.clone()
            };
            plan.resumes = inherited.zip(description);
        }
        let (holding, resumes) = (owner.holding(self.name(), &profile), plan.resumes.is_some());
        let open = async {
            let link = self.open(&profile, plan).await?;
            if matches!(self.address, Address::Process) {
                self.census.replenish();
            }
            match call {
                // What ran before the move is unknown, so a loss is reported in any case.
                _ if resumes => *holding.ran_on.lock() = Some(Arc::clone(&link)),
                Some(call) => link.settle_roots(&owner.key, call).await,
                None => {}
            }
            Ok(link)
        };
        holding.slot.fill(open).await
    }

    async fn lease_from_pool(
        self: &Arc<Self>,
        placement: &Placement,
        profile: &Profile,
        affinity: Affinity,
        call: &Call,
    ) -> Result<Lease, Fault> {
        let size = self
            .peer
            .config
            .pool_size
            .min(self.peer.config.max_processes)
            .max(1);
        let new = || {
            Arc::new(Pool {
                members: (0..size).map(|_| Default::default()).collect(),
                turns: Semaphore::new(size).into(),
            })
        };
        let pool = self
            .pools
            .lock()
            .entry(profile.clone())
            .or_insert_with(new)
            .clone();
        let claim = async {
            let place = pool.turns.clone().acquire_owned().await.ok()?;
            let issued = |slot: &Slot| matches!((affinity, slot.current()), (Affinity::Prefer(id), Some(link)) if link.id == id);
            if let Some((slot, lease)) = pool.members.iter().find(|(slot, _)| issued(slot)) {
                return Some((slot, (lease.clone().lock_owned().await, place)));
            }
            // A place means that a member is free. Open ones go first.
            let by_readiness = [true, false].into_iter().flat_map(|open| {
                pool.members
                    .iter()
                    .filter(move |(slot, _)| !open || slot.current().is_some())
            });
            let free = by_readiness
                .filter_map(|(slot, lease)| Some((slot, lease.clone().try_lock_owned().ok()?)))
                .next();
            let (slot, lease) = match free {
                Some(free) => free,
                None => {
                    pool.members
                        .first()
                        .map(async |(slot, lease)| (slot, lease.clone().lock_owned().await))?
                        .await
                }
            };
            Some((slot, (lease, place)))
        };
        let (slot, turn) = self
            .peer
            .wait_for(("poolSize", size), claim)
            .await?
            .ok_or(Fault::Starting)?;
        let link = match slot.pin() {
            Some(link) => link,
            None => {
                slot.fill(self.open(profile, self.plan(profile, Audience::Lease)))
                    .await?
            }
        };
        link.settle_roots(&placement.owner.key, call).await;
        Ok(Lease {
            link,
            holding: None,
            turn: Some(turn),
        })
    }

    /// The link that belongs to no owner: a catalog link, or the shared one.
    pub(super) async fn common_link(
        self: &Arc<Self>,
        era: Era,
        profile: &Profile,
        may_evict: bool,
    ) -> Result<Pinned, Fault> {
        if let Some(link) = self
            .common
            .read()
            .get(&self.link_profile(era, profile))
            .and_then(|slot| slot.pin())
        {
            return Ok(link);
        }
        self.admit(profile)?;
        self.note_opening(
            profile,
            self.open_common(era, profile, may_evict, self.peer.config.startup_timeout.0)
                .await,
        )
    }

    pub(super) async fn open_common(
        &self,
        era: Era,
        profile: &Profile,
        may_evict: bool,
        patience: Duration,
    ) -> Result<Pinned, Fault> {
        let profile = self.link_profile(era, profile);
        let audience = if self.isolation(era) == Isolation::Shared {
            Audience::Shared
        } else {
            Audience::Catalog
        };
        let plan = Plan {
            may_evict,
            patience,
            ..self.plan(&profile, audience)
        };
        let slot = self.common.write().entry(profile).or_default().clone();
        slot.fill(self.dial(plan)).await
    }

    fn plan(&self, profile: &Profile, audience: Audience) -> Plan {
        let (client, credentials) = (profile.client(), profile.credentials.clone());
        Plan {
            client,
            credentials,
            audience,
            may_evict: true,
            patience: self.peer.config.startup_timeout.0,
            resumes: None,
        }
    }

    async fn open(&self, profile: &Profile, plan: Plan) -> Result<Pinned, Fault> {
        self.admit(profile)?;
        self.note_opening(profile, self.dial(plan).await)
    }

    async fn dial(&self, plan: Plan) -> Result<Pinned, Fault> {
        let started = Instant::now();
        let opening = self.stopped.run_until_cancelled(Box::pin(self.address.open(
            &self.peer,
            &self.census,
            plan,
        )));
        let link = opening
            .await
            .ok_or_else(|| Fault::Unreachable("the gateway is shutting down".into()))??;
        self.keeps_sessions
            .fetch_or(link.session_id().is_some(), Relaxed);
        self.peer.health.worked(Some(started.elapsed()));
        Ok(link)
    }

    /// One caller's credentials say nothing about the server's health.
    pub(super) fn admit(&self, profile: &Profile) -> Result<(), Fault> {
        if profile.credentials.is_some() {
            Ok(())
        } else {
            self.peer.health.admit()
        }
    }

    pub(super) fn note_opening<T>(
        &self,
        profile: &Profile,
        opened: Result<T, Fault>,
    ) -> Result<T, Fault> {
        opened.inspect_err(|fault| {
            if profile.credentials.is_none()
                && !matches!(fault, Fault::Busy(_))
                && !self.draining.is_cancelled()
            {
                self.forget_eras(fault);
                self.peer.health.failed(fault);
            }
        })
    }
}
