//! Lists as a server gave them: fetched whole, kept while fresh, and refreshed one at a time.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use foldhash::HashSet;
use parking_lot::Mutex;
use tokio::{
    sync::SetOnce,
    time::{Instant, timeout_at},
};

use super::{
    Client, Description, Fault,
    backoff::Backoff,
    link::{Audience, Link, Pinned},
};
use crate::wire::{Document, Era, Json, Kind, ListKind, Method, code};

/// How long a legacy list lasts when no change to it would be heard.
const LEGACY_LIFETIME: Duration = Duration::from_secs(5);
/// How long callers wait, in all, for a server that is slow to start or to list.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);
const MAX_PAGES: usize = 10_000;

/// The items of all pages, as one JSON array. Equal lists share one.
pub(crate) struct Items(pub Document);

pub(crate) struct List {
    pub items: Arc<Items>,
    pub is_private: bool,
    /// Whether it came in the modern era, where items may lack or add things.
    pub era: Era,
    kind: ListKind,
    expires: Instant,
    link: Weak<Link>,
    changes: u64,
}

impl List {
    /// `known` are earlier lists that this one may turn out to equal.
    pub(super) async fn fetch(
        link: &Pinned,
        kind: ListKind,
        client: &Client,
        known: &[Arc<Items>],
    ) -> Result<Self, Fault> {
        let changes = link.changes(kind);
        let mut text = b"[".to_vec();
        // A legacy server doesn't say, and may have made the list for this owner.
        let mut is_private = link.era == Era::Legacy && matches!(link.audience, Audience::Owner(_));
        let mut lifetime = Duration::MAX;
        let mut keys = HashSet::default();
        let mut cursors = HashSet::default();
        let mut params = link.description().offers(kind).then(|| "{}".to_owned());
        while let Some(page) = params.take() {
            let mut call = link.own_call(Method::List(kind), page);
            call.client.capabilities = client.capabilities.clone();
            let response = link.call(&call).await?;
            match response.kind() {
                Kind::Error if response.error_code() == Some(code::METHOD_NOT_FOUND) => break,
                Kind::Error => {
                    return Err(Fault::Refused(
                        call.request.method.name(),
                        response.describe_error(),
                    ));
                }
                _ => {}
            }
            let result = response.body();
            for item in result
                .get(kind.member())
                .into_iter()
                .flat_map(Json::elements)
            {
                if item
                    .get_str(kind.key())
                    .is_some_and(|key| keys.insert(key.into_owned()))
                {
                    text.extend_from_slice(if text.len() > 1 { b"," } else { b"" });
                    text.extend_from_slice(item.raw());
                }
            }
            let millis = result
                .get("ttlMs")
                .and_then(Json::as_i64)
                .unwrap_or_default();
            lifetime = lifetime.min(Duration::from_millis(millis.max(0) as u64));
            is_private |= link.era == Era::Modern
                && !result
                    .get("cacheScope")
                    .is_some_and(|scope| scope.is("public"));
            let limit = link.peer.context.message_limits().bytes;
            if text.len() > limit || cursors.len() >= MAX_PAGES {
                let cause = format!(
                    "the list is over {limit} bytes (gateway.limits.messageBytes) or {MAX_PAGES} pages"
                );
                return Err(Fault::Refused(call.request.method.name(), cause));
            }
            let cursor = result
                .get("nextCursor")
                .filter(|cursor| cursor.is_string() && (link.era == Era::Modern || !cursor.is("")));
            let cursor = cursor.filter(|cursor| cursors.insert(cursor.text().to_owned()));
            params = cursor.map(|cursor| format!(r#"{{"cursor":{}}}"#, cursor.text()));
        }
        text.push(b']');
        let same = known
            .iter()
            .find(|items| items.0.root().raw() == text)
            .cloned();
        let items =
            same.unwrap_or_else(|| Arc::new(Items(Document::trusted(text.into_boxed_slice()))));
        let lifetime = if link.era == Era::Legacy {
            LEGACY_LIFETIME
        } else {
            lifetime.min(Duration::from_secs(24 * 3600))
        };
        let era = link.era;
        let expires = Instant::now() + lifetime;
        Ok(Self {
            items,
            is_private,
            era,
            kind,
            expires,
            link: Arc::downgrade(link),
            changes,
        })
    }

    /// How much longer the list may be served without asking the server.
    pub fn remaining(&self) -> Duration {
        let link = self
            .link
            .upgrade()
            .filter(|link| link.cause_of_end().is_none());
        match link {
            Some(link) if link.changes(self.kind) == self.changes => {
                link.touch();
                let unchanged = self.era == Era::Legacy && link.hears_changes(self.kind);
                if unchanged {
                    LEGACY_LIFETIME
                } else {
                    self.expires.saturating_duration_since(Instant::now())
                }
            }
            _ => Duration::ZERO,
        }
    }

    /// Whether a change has been announced since it was asked for.
    pub(super) fn is_outdated(&self) -> bool {
        self.link
            .upgrade()
            .is_some_and(|link| link.changes(self.kind) != self.changes)
    }

    pub(super) fn came_over(&self, link: &Arc<Link>) -> bool {
        self.link.as_ptr() == Arc::as_ptr(link)
    }
}

/// What one kind of caller has last been told by a server.
#[derive(Default)]
pub(super) struct Shelves {
    pub description: Shelf<Description>,
    pub lists: [Shelf<List>; ListKind::ALL.len()],
    pub last_used: Mutex<Option<Instant>>,
}

impl Shelves {
    /// When the oldest refresh that is still running began.
    pub fn waiting_since(&self) -> Option<Instant> {
        self.lists
            .iter()
            .map(Shelf::started)
            .chain([self.description.started()])
            .flatten()
            .min()
    }
}

/// The last value, and the refresh in progress.
pub(super) struct Shelf<T>(Mutex<Contents<T>>);

struct Contents<T> {
    last: Option<Arc<T>>,
    refresh: Option<Arc<Refresh<T>>>,
    /// Callers have gone without it, since no refresh has worked yet: when to try again.
    owed: Option<(Instant, Backoff)>,
}

pub(super) struct Refresh<T> {
    started: Instant,
    result: SetOnce<Result<Arc<T>, Fault>>,
    /// A caller went on without it, and has to be told when it arrives.
    missed: SetOnce<()>,
}

impl<T> Default for Shelf<T> {
    fn default() -> Self {
        Self(Mutex::new(Contents {
            last: None,
            refresh: None,
            owed: None,
        }))
    }
}

impl<T> Shelf<T> {
    pub fn last(&self) -> Option<Arc<T>> {
        self.0.lock().last.clone()
    }

    pub fn put(&self, value: Arc<T>) {
        self.0.lock().last = Some(value);
    }

    fn started(&self) -> Option<Instant> {
        self.0
            .lock()
            .refresh
            .as_ref()
            .map(|refresh| refresh.started)
    }

    /// Joins the refresh in progress. The flag says that there was none, so the caller has to
    /// run it and call `finish`.
    pub fn join(&self) -> (Arc<Refresh<T>>, bool) {
        let refresh = &mut self.0.lock().refresh;
        let is_new = refresh.is_none();
        let new = || {
            Arc::new(Refresh {
                started: Instant::now(),
                result: SetOnce::new(),
                missed: SetOnce::new(),
            })
        };
        (refresh.get_or_insert_with(new).clone(), is_new)
    }

    /// Returns whether a new value has arrived too late for somebody.
    pub fn finish(&self, result: Result<Arc<T>, Fault>) -> bool {
        let mut shelf = self.0.lock();
        shelf.last = result.as_ref().ok().cloned().or(shelf.last.take());
        let owed = shelf.owed.take();
        if shelf.last.is_none() {
            let mut backoff = owed.map(|(_, backoff)| backoff).unwrap_or_default();
            shelf.owed = Some((Instant::now() + backoff.fail(), backoff));
        }
        shelf.refresh.take().is_some_and(|refresh| {
            let arrived = result.is_ok();
            let _ = refresh.result.set(result);
            arrived && (owed.is_some() || refresh.missed.initialized())
        })
    }

    pub fn is_overdue(&self) -> bool {
        let shelf = self.0.lock();
        shelf.refresh.is_none() && shelf.owed.is_some_and(|(due, _)| due <= Instant::now())
    }
}

impl<T> Refresh<T> {
    pub async fn wait(&self, deadline: Option<Instant>) -> Result<Arc<T>, Fault> {
        let Some(deadline) = deadline else {
            return self.result.wait().await.clone();
        };
        if let Ok(result) = timeout_at(deadline, self.result.wait()).await {
            return result.clone();
        }
        let _ = self.missed.set(());
        self.result.get().cloned().unwrap_or(Err(Fault::Starting))
    }
}
