//! The sessions and the sessionless owners that the gateway remembers, and their expiry.

use std::{sync::Arc, time::Duration};

use dashmap::DashMap;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::session::Session;
use crate::{
    route::{Endpoint, Principal},
    upstream::{Context, Owner},
};

/// How long an owner that holds no state is remembered.
const STATELESS_OWNER: Duration = Duration::from_secs(60);

pub(crate) struct Registry {
    context: Arc<Context>,
    sessions: DashMap<Arc<str>, Arc<Session>, foldhash::fast::RandomState>,
    owners: DashMap<Arc<str>, Arc<Owner>>,
    /// Places for sessions, for sessionless owners, and for listen streams.
    places: [Arc<Semaphore>; 2],
}

#[derive(Debug, thiserror::Error)]
#[error("The gateway is at its limit of {0} sessions (gateway.limits.sessions); try again later")]
pub(super) struct Full(usize);

impl Registry {
    pub(super) fn new(context: Arc<Context>) -> Self {
        let places = [(); 2].map(|()| {
            Arc::new(Semaphore::new(
                context.limits.sessions.min(Semaphore::MAX_PERMITS),
            ))
        });
        Self {
            context,
            sessions: DashMap::default(),
            owners: DashMap::new(),
            places,
        }
    }

    fn full(&self) -> Full {
        self.context.observer.metrics.refused("sessions");
        Full(self.context.limits.sessions)
    }

    pub(super) fn place_for_session(&self) -> Result<OwnedSemaphorePermit, Full> {
        self.places[0]
            .clone()
            .try_acquire_owned()
            .map_err(|_| self.full())
    }

    pub(super) fn place_for_listener(&self) -> Result<OwnedSemaphorePermit, Full> {
        self.places[1]
            .clone()
            .try_acquire_owned()
            .map_err(|_| self.full())
    }

    pub(super) fn add(&self, session: Arc<Session>) {
        self.sessions.insert(session.id.clone(), session);
    }

    /// To any other principal, and at any other endpoint, a session doesn't exist.
    pub(super) fn session(
        &self,
        id: &str,
        endpoint: &Endpoint,
        principal: &Principal,
    ) -> Option<Arc<Session>> {
        let session = self.sessions.get(id)?.clone();
        (session.endpoint == *endpoint && session.principal().id == principal.id).then_some(session)
    }

    pub(super) fn end(&self, session: &Session) {
        self.sessions.remove(&session.id);
        session.close();
    }

    pub fn session_count(&self) -> usize {
        self.sessions.len()
    }

    pub(super) fn owner(&self, key: &str, is_ambiguous: bool) -> Result<Arc<Owner>, Full> {
        if let Some(owner) = self.owners.get(key) {
            return Ok(owner.clone());
        }
        if self.owners.len() >= self.context.limits.sessions {
            return Err(self.full());
        }
        let key: Arc<str> = key.into();
        Ok(self
            .owners
            .entry(key.clone())
            .or_insert_with(|| Arc::new(Owner::new(key, is_ambiguous)))
            .clone())
    }

    pub(super) fn end_owner(&self, owner: &Owner) {
        self.owners.remove(&owner.key);
        owner.end();
    }

    /// Ends what has been idle too long, and the sessions of principals that are `revoked`.
    pub(super) fn sweep(&self, revoked: impl Fn(&Principal) -> bool) {
        let lifetimes = self.context.sessions;
        let idle = self.sessions.iter().filter(|session| {
            session.sweep() > lifetimes.idle_timeout.0 || revoked(&session.principal())
        });
        let idle: Vec<_> = idle.map(|session| session.clone()).collect();
        for session in &idle {
            self.end(session);
        }
        let grace = if self.owners.len() * 2 > self.context.limits.sessions {
            Duration::ZERO
        } else {
            STATELESS_OWNER
        };
        self.owners.retain(|_, owner| {
            let idle_for = owner.idle_for();
            let is_spent = idle_for > lifetimes.sessionless_idle_timeout.0
                || idle_for > grace && !owner.has_state();
            Arc::strong_count(owner) > 1 || !is_spent
        });
    }

    pub fn end_all(&self) {
        let sessions: Vec<_> = self
            .sessions
            .iter()
            .map(|session| session.clone())
            .collect();
        for session in &sessions {
            self.end(session);
        }
        self.owners.clear();
    }
}
