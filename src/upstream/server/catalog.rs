//! A server's description and lists, for each kind of caller.

use std::sync::Arc;

use tokio::time::Instant;

use super::{Placement, Server};
use crate::{
    config::Isolation,
    observe::ServerState,
    upstream::{
        Description, Fault, Items, List, Profile,
        link::Pinned,
        lists::{PATIENCE, Shelves},
        owner::Holding,
    },
    wire::ListKind,
};

impl Server {
    pub(super) fn shelves(&self, profile: &Profile) -> Arc<Shelves> {
        let known = self.catalog.read().get(profile).cloned();
        let shelves = known.unwrap_or_else(|| {
            self.catalog
                .write()
                .entry(profile.clone())
                .or_default()
                .clone()
        });
        *shelves.last_used.lock() = Some(Instant::now());
        shelves
    }

    /// Until when a caller that can do without this server waits for it.
    fn deadline(&self, shelves: &Shelves, profile: &Profile) -> Instant {
        let condition = self.peer.health.condition();
        match condition.state {
            ServerState::Starting => self.started + PATIENCE,
            // Long enough for one that has come back, or that fails at once.
            ServerState::Down if profile.credentials.is_none() => {
                shelves.waiting_since().unwrap_or_else(Instant::now) + PATIENCE / 10
            }
            _ => shelves.waiting_since().unwrap_or_else(Instant::now) + PATIENCE,
        }
    }

    /// What the server says of itself to such a caller. A `hurried` caller waits a bounded time.
    pub async fn description(
        self: &Arc<Self>,
        profile: &Profile,
        hurried: bool,
    ) -> Result<Arc<Description>, Fault> {
        let shelves = self.shelves(profile);
        if let Some(description) = shelves.description.last() {
            return Ok(description);
        }
        let (refresh, is_new) = shelves.description.join();
        if is_new {
            let server = self.clone();
            let shelves = shelves.clone();
            let profile = profile.clone();
            tokio::spawn(async move {
                let link = server.catalog_link(&profile, true).await;
                if shelves
                    .description
                    .finish(link.map(|link| link.description()))
                {
                    server.peer.context.everyone.announce_all(server.name());
                }
            });
        }
        let described = refresh
            .wait(hurried.then(|| self.deadline(&shelves, profile)))
            .await;
        described.or_else(|fault| {
            self.stand_in(profile)
                .and_then(|plain| plain.description.last())
                .ok_or(fault)
        })
    }

    /// What the gateway was told at the server's start, for a caller whose own answer is missing.
    fn stand_in(&self, profile: &Profile) -> Option<Arc<Shelves>> {
        self.catalog
            .read()
            .get(&Profile::plain())
            .filter(|_| profile.credentials.is_none())
            .cloned()
    }

    pub(super) async fn catalog_link(
        self: &Arc<Self>,
        profile: &Profile,
        may_evict: bool,
    ) -> Result<Pinned, Fault> {
        self.common_link(self.era_for(profile).await?, profile, may_evict)
            .await
    }

    fn own_holding(&self, placement: &Placement) -> Option<Arc<Holding>> {
        let era = self
            .known_era(&placement.profile)
            .filter(|era| self.isolation(*era) == Isolation::Session)?;
        placement
            .owner
            .find(self.name(), &self.link_profile(era, &placement.profile))
    }

    /// The newest list at hand, however old. It never waits.
    pub fn known_items(&self, placement: &Placement, kind: ListKind) -> Option<Arc<Items>> {
        let on = |shelves: &Shelves| shelves.lists[kind as usize].last();
        let own = self.own_holding(placement).and_then(|held| {
            on(&held.shelves).filter(|list| {
                held.slot
                    .current()
                    .is_some_and(|link| list.came_over(&link))
            })
        });
        let list = own.or_else(|| on(self.catalog.read().get(&placement.profile)?));
        let without_credentials = || {
            self.latest_items(kind)
                .filter(|_| placement.profile.credentials.is_none())
        };
        list.map(|list| list.items.clone())
            .or_else(without_credentials)
    }

    pub fn latest_items(&self, kind: ListKind) -> Option<Arc<Items>> {
        self.latest[kind as usize].read().clone()
    }

    /// The list from the owner's own link if it has one, and otherwise the catalog's.
    pub async fn list(
        self: &Arc<Self>,
        placement: &Placement,
        kind: ListKind,
        hurried: bool,
    ) -> Result<Arc<List>, Fault> {
        let profile = &placement.profile;
        if let Some(held) = self.own_holding(placement)
            && let Some(link) = held.slot.pin()
        {
            match self
                .fresh_list(&held.shelves, Some(link), profile, kind, hurried)
                .await
            {
                Ok(list) => return Ok(list),
                // The caller's patience is spent.
                Err(Fault::Starting) if held.slot.current().is_some() => {
                    return held.shelves.lists[kind as usize]
                        .last()
                        .or_else(|| self.last_list(profile, kind))
                        .ok_or(Fault::Starting);
                }
                Err(_) => {}
            }
        }
        self.catalog_list(profile, kind, hurried).await
    }

    /// A server that is down or slow keeps its last list.
    pub async fn catalog_list(
        self: &Arc<Self>,
        profile: &Profile,
        kind: ListKind,
        hurried: bool,
    ) -> Result<Arc<List>, Fault> {
        let shelves = self.shelves(profile);
        self.fresh_list(&shelves, None, profile, kind, hurried)
            .await
            .or_else(|fault| {
                let refused =
                    matches!(fault, Fault::Unauthorized(_)) && profile.credentials.is_some();
                self.last_list(profile, kind)
                    .filter(|_| !refused)
                    .ok_or(fault)
            })
    }

    fn last_list(&self, profile: &Profile, kind: ListKind) -> Option<Arc<List>> {
        let last = |shelves: Arc<Shelves>| shelves.lists[kind as usize].last();
        last(self.shelves(profile)).or_else(|| last(self.stand_in(profile)?))
    }

    async fn fresh_list(
        self: &Arc<Self>,
        shelves: &Arc<Shelves>,
        own_link: Option<Pinned>,
        profile: &Profile,
        kind: ListKind,
        hurried: bool,
    ) -> Result<Arc<List>, Fault> {
        let shelf = &shelves.lists[kind as usize];
        let usable = |list: &Arc<List>| {
            !list.remaining().is_zero() && own_link.as_ref().is_none_or(|link| list.came_over(link))
        };
        let cached = shelf.last().filter(usable);
        self.peer.metrics.catalog(cached.is_some());
        if let Some(list) = cached {
            return Ok(list);
        }
        let mut deadline = None;
        loop {
            let (refresh, is_new) = shelf.join();
            if is_new {
                let link = own_link.as_ref().and_then(|link| link.pin());
                tokio::spawn(
                    self.clone()
                        .refresh(shelves.clone(), link, profile.clone(), kind),
                );
            }
            let is_second = deadline.is_some();
            let list = refresh
                .wait(
                    *deadline
                        .get_or_insert_with(|| hurried.then(|| self.deadline(shelves, profile))),
                )
                .await?;
            // A refresh that began before this caller came may predate a change that it has heard of.
            if is_new || is_second || !list.is_outdated() {
                return Ok(list);
            }
        }
    }

    /// A client lists once, so tools that a running server failed to list are asked for again.
    pub(super) fn retry_owed_tools(self: &Arc<Self>) {
        let is_up = self.peer.health.condition().state == ServerState::Up;
        if !is_up || self.draining.is_cancelled() || !self.peer.context.everyone.has_readers() {
            return;
        }
        for (profile, shelves) in self.catalog.read().iter() {
            let shelf = &shelves.lists[ListKind::Tools as usize];
            if profile.credentials.is_none()
                && shelf.is_overdue()
                && let (_, true) = shelf.join()
            {
                tokio::spawn(self.clone().refresh(
                    shelves.clone(),
                    None,
                    profile.clone(),
                    ListKind::Tools,
                ));
            }
        }
    }

    async fn refresh(
        self: Arc<Self>,
        shelves: Arc<Shelves>,
        own_link: Option<Pinned>,
        profile: Profile,
        kind: ListKind,
    ) {
        let shelf = &shelves.lists[kind as usize];
        let known: Vec<_> = shelf
            .last()
            .map(|list| list.items.clone())
            .into_iter()
            .chain(self.latest_items(kind))
            .collect();
        let client = profile.client();
        let from_catalog = async || {
            let link = self.catalog_link(&profile, known.is_empty()).await?;
            shelves.description.put(link.description());
            List::fetch(&link, kind, &client, &known).await
        };
        let fetched = match &own_link {
            // A stalled list mustn't keep the link of an owner that has gone.
            Some(link) => (link
                .retired
                .run_until_cancelled(List::fetch(link, kind, &client, &known))
                .await)
                .unwrap_or(Err(Fault::Starting)),
            None => match from_catalog().await {
                Err(fault) if fault.wants_new_link() || matches!(fault, Fault::Lost(_)) => {
                    from_catalog().await
                }
                fetched => fetched,
            },
        };
        let is_for_all = own_link.is_none() && profile.credentials.is_none();
        match &fetched {
            _ if kind != ListKind::Tools || !is_for_all => {}
            Ok(_) | Err(Fault::Refused("tools/list", _)) => self.peer.health.worked(),
            Err(fault @ Fault::Lost(_)) => self.peer.health.failed(fault),
            Err(_) => {}
        }
        match &fetched {
            Ok(list) if is_for_all => {
                *self.latest[kind as usize].write() = Some(list.items.clone());
            }
            Ok(_) | Err(Fault::Busy(_)) => {}
            Err(fault @ Fault::Refused(..)) => self.peer.log_noise(format_args!("{fault}")),
            Err(_) => self.peer.health.doubt.notify_one(),
        }
        if shelf.finish(fetched.map(Arc::new)) {
            self.peer.context.everyone.announce(self.name(), kind);
        }
    }
}
