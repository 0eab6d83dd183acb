//! Finding out which eras a server speaks, and remembering it.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use parking_lot::RwLock;

use super::Server;
use crate::{
    config::{Isolation, Protocol},
    upstream::{Fault, Profile, fault, link::Link, slot::Turns},
    wire::{Abilities, Era},
};

/// Some legacy servers meet `server/discover` with silence.
const PROBE_WAIT: Duration = Duration::from_secs(4);

#[derive(Default)]
pub(super) struct Eras {
    /// For each era, whether the server speaks it, if that is known.
    speaks: RwLock<[Option<bool>; 2]>,
    detecting: Turns,
}

impl Server {
    /// The era of a link for such a caller, if that is known without asking the server.
    pub fn known_era(&self, profile: &Profile) -> Option<Era> {
        let pinned = match self.peer.config.protocol {
            Protocol::Auto => self.address.only_era(),
            Protocol::Legacy => Some(self.address.only_era().unwrap_or(Era::Legacy)),
            Protocol::Modern => Some(Era::Modern),
        };
        let wanted = self.preferred_era(profile.era);
        let speaks = *self.eras.speaks.read();
        pinned.or(
            match (speaks[wanted as usize], speaks[wanted.other() as usize]) {
                (Some(true), Some(true)) if self.can_ask_only_if_modern(profile) => {
                    Some(Era::Modern)
                }
                (Some(true), _) => Some(wanted),
                (Some(false), Some(true)) => Some(wanted.other()),
                _ => None,
            },
        )
    }

    /// Without a session, a legacy server forgets that its caller can be asked.
    fn can_ask_only_if_modern(&self, profile: &Profile) -> bool {
        profile
            .capabilities
            .abilities
            .intersects(Abilities::BASIC_ASKS)
            && self.address.has_reply_streams()
            && !self.keeps_sessions.load(Relaxed)
    }

    /// A process that many callers share has one era, and only the modern one lets it ask them.
    fn preferred_era(&self, callers: Era) -> Era {
        let one_for_many =
            self.peer.config.isolation != Isolation::Session && !self.address.has_reply_streams();
        if one_for_many { Era::Modern } else { callers }
    }

    /// Detects by opening the catalog link that the caller would need anyway.
    pub(super) async fn era_for(self: &Arc<Self>, profile: &Profile) -> Result<Era, Fault> {
        if let Some(era) = self.known_era(profile) {
            return Ok(era);
        }
        let detect = async {
            if let Some(era) = self.known_era(profile) {
                return Ok(era);
            }
            self.admit(profile)?;
            let detected = self.note_opening(profile, self.detect(profile).await)?;
            Ok(self.known_era(profile).unwrap_or(detected))
        };
        self.eras.detecting.take(detect).await
    }

    async fn detect(self: &Arc<Self>, profile: &Profile) -> Result<Era, Fault> {
        let wanted = self.preferred_era(profile.era);
        let patience = self.peer.config.startup_timeout.0;
        let try_era = async |era: Era, patience| {
            let known = self.eras.speaks.read()[era as usize] == Some(true);
            if known {
                Ok(())
            } else {
                self.open_common(era, profile, true, patience)
                    .await
                    .map(drop)
            }
        };
        let first_patience = if wanted == Era::Modern {
            PROBE_WAIT.min(patience)
        } else {
            patience
        };
        let spoken = match try_era(wanted, first_patience).await {
            Ok(()) => wanted,
            Err(fault) if !suggests_other_era(&fault) => return Err(fault),
            Err(first) => match try_era(wanted.other(), patience).await {
                Ok(()) => {
                    self.eras.speaks.write()[wanted as usize] = Some(false);
                    wanted.other()
                }
                // It refuses `initialize`, so the silence was only a slow start.
                Err(Fault::Refused(..) | Fault::Status(..))
                    if matches!(first, Fault::StartupTimeout(_)) =>
                {
                    try_era(wanted, patience).await?;
                    self.eras.speaks.write()[wanted.other() as usize] = Some(false);
                    wanted
                }
                Err(second) => return Err(second),
            },
        };
        self.eras.speaks.write()[spoken as usize] = Some(true);
        Ok(spoken)
    }

    /// Forgets what was detected, when a server stops speaking it.
    /// An owner that has state on a link keeps that link's era, whatever a new handshake meets.
    pub(super) fn forget_eras(&self, fault: &Fault) {
        let has_state = |link: &Arc<Link>| {
            link.is_stateful() && link.has_run_tools() && link.cause_of_end().is_none()
        };
        let refuses = matches!(fault, Fault::Refused(..) | Fault::Status(..)) && !is_passing(fault);
        if refuses && !self.census.links().iter().any(has_state) {
            *self.eras.speaks.write() = [None; 2];
        }
    }
}

fn is_passing(fault: &Fault) -> bool {
    matches!(fault, Fault::Status(status, _) if fault::is_passing(*status))
}

fn suggests_other_era(fault: &Fault) -> bool {
    !is_passing(fault)
        && matches!(
            fault,
            Fault::Refused(..)
                | Fault::Status(..)
                | Fault::StartupTimeout(_)
                | Fault::Lost(_)
                | Fault::Closed(_)
        )
}
