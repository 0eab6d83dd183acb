//! Which link a call runs on, by the server's isolation.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use tokio::sync::{OwnedMutexGuard, OwnedSemaphorePermit};

use super::{Affinity, Placement, Server};
use crate::{
    config::Isolation,
    upstream::{
        Call, Client, Fault, Profile,
        dial::{Address, Unfinished},
        link::{Audience, Pinned},
        owner::Holding,
    },
    wire::{Abilities, Capabilities, Era},
};

/// A link, for the length of one call.
pub(super) struct Lease {
    pub link: Pinned,
    pub holding: Option<Arc<Holding>>,
    pub turn: Option<(OwnedMutexGuard<()>, OwnedSemaphorePermit)>,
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

    /// What a link of `era` is opened with for this caller: all that the link fixes and can carry.
    pub(super) fn link_profile(&self, era: Era, profile: &Profile) -> Profile {
        let declared = profile.capabilities.clone().without(Abilities::TASKS);
        let capabilities = match (era, self.peer.config.isolation) {
            (Era::Modern, _) => Capabilities::default(),
            (_, Isolation::Shared) if !self.address.has_reply_streams() => Capabilities::default(),
            // A server keeps roots for the session, where others would meet them.
            (_, Isolation::Shared) => declared.without(Abilities::ALL_ROOTS),
            // Its roots change with the lease holder, whether or not that one's own do.
            (_, Isolation::Pooled) if declared.abilities.contains(Abilities::ROOTS) => {
                declared.with(Abilities::ROOTS_CHANGE)
            }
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
            (self.known_era(&placement.profile), affinity)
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
            (Isolation::Session, Some(held)) => held.slot.pin().filter(|link| !link.awaits_roots()),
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
            match self
                .census
                .find(id)
                .and_then(|link| link.pin_for_old_work())
            {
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
        if link.awaits_roots() {
            link.settle_roots(&placement.owner, call).await;
        }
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
        let owner = &placement.owner;
        let profile = self.link_profile(era, &placement.profile);
        let inherited = owner.inherited(self.name(), &profile);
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
        let holding = owner.holding(self.name(), &profile);
        let resumes = plan.resumes.is_some();
        let open = async {
            let link = self.open(&profile, plan).await?;
            // Until its slot holds the link, nothing else would close it.
            let mut unfinished = Unfinished(Some(Arc::clone(&link)));
            if matches!(self.address, Address::Process) {
                self.census.replenish();
            }
            match call {
                // What ran before the move is unknown, so a loss is reported in any case.
                _ if resumes => {
                    *holding.ran_on.lock() = Some(Arc::clone(&link));
                    owner.take_inherited(self.name(), &profile);
                    link.take_roots_as_settled();
                }
                Some(call) => _ = link.settle_roots(owner, call).await,
                None => {}
            }
            unfinished.0 = None;
            Ok(link)
        };
        let link = holding.slot.fill(open).await?;
        owner.changed().await;
        Ok(link)
    }
}
