//! One session, or sessionless owner, that this replica holds.
//!
//! It arrives, is open to requests, and leaves. It can begin to leave only while no request is
//! inside, and none gets in after that, so a hand-over cuts off no call.

use std::{
    ops::Deref,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::{
    front::{
        registry::Registry,
        session::{Session, SessionKind, Snapshot},
    },
    upstream::{Bequest, Owner, Remains},
};

pub(super) enum Occupant {
    Session(Arc<Session>),
    /// Weak, so that the registry's expiry ends it.
    Sessionless(Weak<Owner>),
}

/// What the next holder is told.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Record {
    /// Absent for a sessionless owner, and for a session that can't move.
    pub session: Option<Snapshot>,
    pub links: Vec<Bequest>,
}

pub(super) struct Tenant {
    pub name: Arc<str>,
    pub epoch: u64,
    /// No other replica would take it from this one, which so keeps it to the end.
    pub is_unwanted: AtomicBool,
    occupant: Occupant,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    phase: Phase,
    stays: usize,
    /// The term in which the store last named this replica as the holder.
    confirmed_in: Option<u64>,
    /// When the record was written, and its hash. `None` while a write is owed.
    written: Option<(Instant, u64)>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    #[default]
    Arriving,
    Open,
    Leaving,
    Gone,
}

pub(super) enum Admission {
    Granted(Stay),
    Later,
    Ended,
    Gone,
}

/// A request's time inside.
pub(super) struct Stay(Arc<Tenant>);

impl Deref for Stay {
    type Target = Tenant;

    fn deref(&self) -> &Tenant {
        &self.0
    }
}

impl Drop for Stay {
    fn drop(&mut self) {
        self.state.lock().stays -= 1;
    }
}

impl Tenant {
    pub fn new(name: Arc<str>, epoch: u64, occupant: Occupant, term: Option<u64>) -> Self {
        let state = State {
            confirmed_in: term,
            ..State::default()
        };
        Self {
            name,
            epoch,
            is_unwanted: AtomicBool::new(false),
            occupant,
            state: state.into(),
        }
    }

    pub fn is_session(&self) -> bool {
        matches!(self.occupant, Occupant::Session(_))
    }

    /// `None` once it has ended.
    pub fn owner(&self) -> Option<Arc<Owner>> {
        match &self.occupant {
            Occupant::Session(session) => (!session.is_closed()).then(|| session.owner.clone()),
            Occupant::Sessionless(owner) => owner.upgrade(),
        }
    }

    pub fn has_ended(&self) -> bool {
        self.owner().is_none()
    }

    /// Whether another replica could go on with all of it.
    pub fn can_move(&self) -> bool {
        let has_stream =
            matches!(&self.occupant, Occupant::Session(it) if it.kind != SessionKind::Streamable);
        let links = self.owner().map(|owner| owner.bequests());
        !has_stream && links.is_some_and(|all| all.iter().all(|it| it.remains != Remains::Bound))
    }

    /// `None` once it has ended.
    pub fn record(&self) -> Option<Vec<u8>> {
        let links = self.owner()?.bequests();
        let session = match &self.occupant {
            Occupant::Session(session) if self.can_move() => session.snapshot(),
            _ => None,
        };
        serde_json::to_vec(&Record { session, links }).ok()
    }

    pub fn open(&self) {
        let phase = &mut self.state.lock().phase;
        if *phase == Phase::Arriving {
            *phase = Phase::Open;
        }
    }

    pub fn is_open(&self) -> bool {
        self.state.lock().phase == Phase::Open
    }

    pub fn admit(self: &Arc<Self>, holds_back: bool) -> Admission {
        let has_ended = self.has_ended();
        let mut state = self.state.lock();
        match state.phase {
            Phase::Gone => Admission::Gone,
            Phase::Open if has_ended => Admission::Ended,
            Phase::Open if !holds_back => {
                state.stays += 1;
                Admission::Granted(Stay(self.clone()))
            }
            _ => Admission::Later,
        }
    }

    pub fn calls(&self) -> usize {
        let on_servers = self.owner().map_or(0, |it| it.calls.load(Relaxed));
        match &self.occupant {
            Occupant::Session(session) => session.calls().max(on_servers),
            Occupant::Sessionless(_) => on_servers,
        }
    }

    /// Its calls, or the requests inside that may be about to start one.
    pub fn business(&self) -> usize {
        let stays = self.state.lock().stays;
        stays.max(self.calls())
    }

    /// Shuts requests out, unless one is inside or a call runs. `regardless` cuts those off.
    pub fn begin_leaving(&self, regardless: bool) -> bool {
        let mut state = self.state.lock();
        let is_busy = state.stays > 0 || self.calls() > 0;
        let leaves = state.phase == Phase::Open && (regardless || !is_busy);
        if leaves {
            state.phase = Phase::Leaving;
        }
        leaves
    }

    /// Stops serving it, and leaves its upstream sessions for the next holder.
    pub fn evict(&self, registry: &Registry) {
        if let Some(owner) = self.owner() {
            owner.hand_over();
        }
        match (&self.occupant, self.owner()) {
            (Occupant::Session(session), _) => registry.end(session),
            (_, Some(owner)) => registry.end_owner(&owner),
            (_, None) => {}
        }
    }

    pub fn mark_gone(&self) {
        self.state.lock().phase = Phase::Gone;
    }

    pub fn is_confirmed_in(&self, term: u64) -> bool {
        self.state.lock().confirmed_in == Some(term)
    }

    pub fn written(&self) -> Option<(Instant, u64)> {
        self.state.lock().written
    }

    pub fn owe_write(&self) {
        self.state.lock().written = None;
    }

    pub fn note_written(&self, term: u64, hash: u64) {
        let mut state = self.state.lock();
        state.confirmed_in = Some(term);
        state.written = Some((Instant::now(), hash));
    }
}
