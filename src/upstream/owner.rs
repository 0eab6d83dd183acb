//! An owner: a client session, or a sessionless caller's principal and scope.

mod succession;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::Instant;

use self::succession::Succession;
pub(super) use self::succession::UpstreamSession;
pub(crate) use self::succession::{Bequest, Remains};
use super::{
    Profile,
    feed::Feed,
    link::{Link, Pinned},
    lists::Shelves,
    slot::Slot,
};
use crate::wire::{Era, Level, Message, notice};

/// The most sets of capabilities and credentials for which one owner keeps a link to one server.
const MAX_HOLDINGS: usize = 16;

pub(crate) struct Owner {
    /// Names the owner, the same on every replica. Sealed ids are bound to it.
    pub key: Arc<str>,
    /// It may stand for several callers, so it mustn't be given state of its own.
    pub is_ambiguous: bool,
    pub feed: Arc<Feed>,
    /// Calls in flight.
    pub calls: AtomicUsize,
    roots_changes: AtomicU64,
    last_active: Mutex<Instant>,
    holdings: Mutex<Vec<Arc<Holding>>>,
    succession: Succession,
}

/// An owner's dealings with one server.
pub(super) struct Holding {
    server: Arc<str>,
    profile: Profile,
    /// Its own link, under `session` isolation, and the lists that came over it.
    pub slot: Arc<Slot>,
    pub shelves: Arc<Shelves>,
    /// The link that has run its tools, whose loss it must be told of.
    pub ran_on: Mutex<Option<Arc<Link>>>,
    /// The same for a link on another replica.
    pub was_lost: AtomicBool,
}

impl Owner {
    pub fn new(key: Arc<str>, is_ambiguous: bool) -> Self {
        Self {
            key,
            is_ambiguous,
            feed: Default::default(),
            calls: Default::default(),
            roots_changes: AtomicU64::new(0),
            last_active: Instant::now().into(),
            holdings: Default::default(),
            succession: Default::default(),
        }
    }

    pub fn touch(&self) {
        *self.last_active.lock() = Instant::now();
    }

    /// Zero while a call is in flight.
    pub fn idle_for(&self) -> Duration {
        if self.calls.load(Relaxed) > 0 {
            Duration::ZERO
        } else {
            self.last_active.lock().elapsed()
        }
    }

    /// Whether forgetting this owner would lose anything.
    pub fn has_state(&self) -> bool {
        let stateful = |holding: &Arc<Holding>| {
            holding.ran_on.lock().is_some()
                || holding.was_lost.load(Relaxed)
                || holding
                    .slot
                    .current()
                    .is_some_and(|link| link.is_stateful())
        };
        self.has_inheritance() || self.holdings.lock().iter().any(stateful)
    }

    pub(super) fn find(&self, server: &str, profile: &Profile) -> Option<Arc<Holding>> {
        self.holdings
            .lock()
            .iter()
            .find(|held| *held.server == *server && held.profile == *profile)
            .cloned()
    }

    pub(super) fn holding(&self, server: &Arc<str>, profile: &Profile) -> Arc<Holding> {
        let mut holdings = self.holdings.lock();
        let for_server = |held: &&Arc<Holding>| held.server == *server;
        if let Some(held) = holdings
            .iter()
            .filter(for_server)
            .find(|held| held.profile == *profile)
        {
            return held.clone();
        }
        if holdings.iter().filter(for_server).count() >= MAX_HOLDINGS
            && let Some(oldest) = holdings.iter().position(|held| held.server == *server)
        {
            holdings.remove(oldest);
        }
        let held = Arc::new(Holding {
            server: server.clone(),
            profile: profile.clone(),
            slot: Default::default(),
            shelves: Default::default(),
            ran_on: Default::default(),
            was_lost: self.take_loss(server, profile).into(),
        });
        holdings.push(held.clone());
        held
    }

    fn links(&self) -> Vec<Pinned> {
        self.holdings
            .lock()
            .iter()
            .filter_map(|held| held.slot.pin())
            .collect()
    }

    /// Sends a client's notification to the owner's own legacy links, or only to `server`'s.
    pub fn notify(&self, server: Option<&str>, message: &Message) {
        let wanted = |link: &&Pinned| server.is_none_or(|server| *link.peer.name == *server);
        let links = self.links();
        let legacy = links
            .iter()
            .filter(wanted)
            .filter(|link| link.era == Era::Legacy);
        for link in legacy {
            link.post_later(message.clone(), ());
        }
    }

    /// Tells the owner's own links now, and a pooled one when the owner next leases it.
    pub fn change_roots(&self) {
        self.roots_changes.fetch_add(1, Relaxed);
        self.notify(None, &Message::notification(notice::ROOTS_CHANGED, "{}"));
    }

    pub(super) fn roots_changes(&self) -> u64 {
        self.roots_changes.load(Relaxed)
    }

    pub async fn set_level(&self, level: Level) {
        let links = self.links();
        futures_util::future::join_all(links.iter().map(|link| link.ensure_level(level))).await;
    }

    /// Closes the owner's links.
    pub fn end(&self) {
        let _holdings = std::mem::take(&mut *self.holdings.lock());
    }
}
