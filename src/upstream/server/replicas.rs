//! What a server means to a gateway that is one of several replicas.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use super::{Placement, Server};
use crate::{
    config::Isolation,
    observe::ServerState,
    upstream::{Client, Fault, Profile},
    wire::Era,
};

/// What a call leaves on the replica that ran it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Keeps {
    Nothing,
    /// At most a parked call or a task.
    Calls,
    /// A link that is its owner's.
    State,
}

impl Server {
    /// For such a caller. What is not known yet is taken to be kept.
    pub fn keeps(&self, profile: &Profile) -> Keeps {
        let era = self.known_era(profile);
        let is_http = self.address.has_reply_streams();
        let has_no_sessions = || {
            !self.keeps_sessions.load(Relaxed)
                && self.peer.health.condition().state == ServerState::Up
        };
        match era {
            Some(Era::Modern) if is_http => Keeps::Nothing,
            _ if self.peer.config.isolation != Isolation::Session => Keeps::Calls,
            Some(Era::Legacy) if is_http && has_no_sessions() => Keeps::Calls,
            _ => Keeps::State,
        }
    }

    /// Takes up the owner's inherited session, so that its lists and notices are as they were.
    pub async fn resume(
        self: &Arc<Self>,
        placement: &Placement,
        client: &Client,
    ) -> Result<(), Fault> {
        let era = self.era_for(&placement.profile).await?;
        let profile = self.link_profile(era, &placement.profile);
        if placement.owner.inherited(self.name(), &profile).is_some() {
            self.lasting_link(era, placement, client, None).await?;
        }
        Ok(())
    }
}
