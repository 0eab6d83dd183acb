//! Opening links, and what success or failure says about the server's health.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use tokio::time::Instant;

use super::Server;
use crate::{
    config::Isolation,
    upstream::{
        Fault, Profile,
        dial::Plan,
        link::{Audience, Pinned},
    },
    wire::Era,
};

impl Server {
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

    pub(super) fn plan(&self, profile: &Profile, audience: Audience) -> Plan {
        let client = profile.client();
        let credentials = profile.credentials.clone();
        Plan {
            client,
            credentials,
            audience,
            may_evict: true,
            patience: self.peer.config.startup_timeout.0,
            resumes: None,
        }
    }

    pub(super) async fn open(&self, profile: &Profile, plan: Plan) -> Result<Pinned, Fault> {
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
        self.peer.health.opened(started.elapsed());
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
        opened.map_err(|fault| {
            if profile.credentials.is_none()
                && !matches!(fault, Fault::Busy(_))
                && !self.draining.is_cancelled()
            {
                self.forget_eras(&fault);
                self.peer.health.failed(&fault);
            }
            fault.before_the_call()
        })
    }
}
