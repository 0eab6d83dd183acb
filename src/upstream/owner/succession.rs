//! An owner's links, as they pass from one replica to the next.

use std::sync::{Arc, OnceLock, atomic::Ordering::Relaxed};

use aws_lc_rs::digest::{SHA256, digest};
use futures_util::future::BoxFuture;
use http::HeaderValue;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::SetOnce;

use super::{Holding, Owner};
use crate::upstream::Profile;

type Hook = Box<dyn Fn() -> BoxFuture<'static, ()> + Send + Sync>;

#[derive(Default)]
pub(super) struct Succession {
    /// What is yet to be taken up, and how many times the owner has moved.
    inheritance: Mutex<(Vec<Bequest>, u64)>,
    on_change: OnceLock<Hook>,
    moved: SetOnce<()>,
}

/// One link that held state.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Bequest {
    server: Arc<str>,
    /// A digest, so that a session is resumed only with the credentials that opened it.
    profile: String,
    pub remains: Remains,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Remains {
    /// A session on an HTTP server, which any replica can go on with.
    Session(String),
    /// A process or a connection, which ends with its replica.
    Bound,
    /// Nothing, and the owner has not been told.
    Lost,
}

/// A session on an HTTP server that a new link goes on with.
pub(in crate::upstream) struct UpstreamSession {
    pub id: HeaderValue,
    /// Request ids are made distinct by it.
    pub epoch: u64,
}

fn digest_of(profile: &Profile) -> String {
    let given = profile.credentials.iter();
    let headers = given.clone().flat_map(|given| &given.headers);
    let parts = serde_json::json!([
        profile.era.latest().as_str(),
        profile.capabilities.to_json(profile.era),
        Vec::from_iter(headers.map(|(name, value)| (name.as_str(), value.as_bytes()))),
        Vec::from_iter(given.map(|given| &given.env)),
    ]);
    hex::encode(&digest(&SHA256, parts.to_string().as_bytes()).as_ref()[..16])
}

impl Bequest {
    fn is_for(&self, server: &str, profile: &Profile) -> bool {
        *self.server == *server && self.profile == digest_of(profile)
    }
}

impl Holding {
    fn bequest(&self) -> Option<Bequest> {
        let has_lost = || {
            let ran_on = self.ran_on.lock();
            self.was_lost.load(Relaxed) || ran_on.iter().any(|link| link.cause_of_end().is_some())
        };
        let remains = match self.slot.current().filter(|link| link.is_stateful()) {
            Some(link) => link.session_id().map_or(Remains::Bound, |id| {
                Remains::Session(String::from_utf8_lossy(id.as_bytes()).into())
            }),
            None => has_lost().then_some(Remains::Lost)?,
        };
        Some(Bequest {
            server: self.server.clone(),
            profile: digest_of(&self.profile),
            remains,
        })
    }
}

impl Owner {
    /// What another replica would need to know of the owner's links.
    pub fn bequests(&self) -> Vec<Bequest> {
        let holdings = self.holdings.lock();
        let mut all = self.succession.inheritance.lock().0.clone();
        all.extend(holdings.iter().filter_map(|held| held.bequest()));
        all
    }

    /// Has the owner's next links go on where another replica's stopped.
    pub fn inherit(&self, mut bequests: Vec<Bequest>, epoch: u64) {
        for bequest in &mut bequests {
            if bequest.remains == Remains::Bound {
                bequest.remains = Remains::Lost;
            }
        }
        *self.succession.inheritance.lock() = (bequests, epoch);
        for held in self.holdings.lock().iter() {
            let was_lost = self.take_loss(&held.server, &held.profile);
            held.was_lost.fetch_or(was_lost, Relaxed);
        }
    }

    pub(super) fn has_inheritance(&self) -> bool {
        !self.succession.inheritance.lock().0.is_empty()
    }

    pub(crate) fn inherits_from(&self, server: &str) -> bool {
        let bequests = &self.succession.inheritance.lock().0;
        bequests.iter().any(|bequest| *bequest.server == *server)
    }

    pub(in crate::upstream) fn inherited(
        &self,
        server: &str,
        profile: &Profile,
    ) -> Option<UpstreamSession> {
        let (bequests, epoch) = &*self.succession.inheritance.lock();
        match &bequests
            .iter()
            .find(|it| it.is_for(server, profile))?
            .remains
        {
            Remains::Session(id) => Some(UpstreamSession {
                id: id.try_into().ok()?,
                epoch: *epoch,
            }),
            _ => None,
        }
    }

    /// A link has taken the inherited session up.
    pub(in crate::upstream) fn take_inherited(&self, server: &str, profile: &Profile) {
        let bequests = &mut self.succession.inheritance.lock().0;
        bequests.retain(|bequest| !bequest.is_for(server, profile));
    }

    pub(super) fn take_loss(&self, server: &str, profile: &Profile) -> bool {
        let is_it = |it: &mut Bequest| it.remains == Remains::Lost && it.is_for(server, profile);
        let bequests = &mut self.succession.inheritance.lock().0;
        bequests.extract_if(.., is_it).count() > 0
    }

    pub fn on_change(&self, hook: Hook) {
        let _ = self.succession.on_change.set(hook);
    }

    /// Waits until what another replica would need has been recorded.
    pub async fn changed(&self) {
        if let Some(hook) = self.succession.on_change.get() {
            hook().await;
        }
    }

    /// Closes the owner's links, but leaves its upstream sessions for another replica.
    pub fn hand_over(&self) {
        for link in self.links() {
            link.hand_over();
        }
        let _ = self.succession.moved.set(());
    }

    /// Waits until the owner has been handed over.
    pub async fn moved(&self) {
        self.succession.moved.wait().await;
    }
}
