//! One conversation with a server: a process, an upstream session, or a stateless endpoint.
//!
//! A link is open, then retired (it takes no new work), then closed. A retired link closes when
//! its last [`Pinned`] goes; a lost one closes at once and fails its calls.

mod description;
mod exchange;
mod handshake;
mod inbound;
mod stamp;
mod tasks;
mod watch;

use std::{
    collections::BTreeMap,
    ops::Deref,
    sync::{
        Arc, OnceLock, Weak,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use foldhash::HashMap;
use http::HeaderValue;
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, Semaphore},
    time::Instant,
};
use tokio_util::sync::CancellationToken;

pub(super) use self::watch::Watch;
pub(crate) use self::{
    description::Description,
    watch::{Topic, Watcher},
};
use self::{exchange::Pending, handshake::Roots, tasks::TaskHold, watch::Watched};
use super::{
    Ask, Client, Fault, Origin,
    feed::Feed,
    peer::Peer,
    transport::{Transport, UpstreamId},
};
use crate::wire::{Era, Level, ListKind};

/// Who hears what a link's server says outside a call.
#[derive(Clone)]
pub(super) enum Audience {
    Owner(Arc<Feed>),
    /// Whichever call holds the pooled link.
    Lease,
    /// Many owners, so nobody in particular.
    Shared,
    /// The gateway, which lists over it.
    Catalog,
}

pub(super) struct Link {
    /// Random, so that a sealed id from before a restart names no link after it.
    pub id: u64,
    pub era: Era,
    pub opened: Instant,
    pub audience: Audience,
    pub peer: Arc<Peer>,
    /// Cancelled on retirement, and so also on closing.
    pub retired: CancellationToken,
    closed: CancellationToken,
    finished: CancellationToken,
    me: Weak<Self>,
    transport: Box<dyn Transport>,
    /// As whom the link was opened.
    client: Client,
    /// Added to request ids, so that a link that resumes a session repeats none.
    id_base: u64,
    description: OnceLock<Arc<Description>>,
    concurrency: Option<Semaphore>,
    state: Mutex<State>,
    /// How many changes have been announced, or may have been missed, for each list.
    changes: [AtomicU64; 3],
    watching: AtomicBool,
    roots_asked: Notify,
    roots_answered: Notify,
}

#[derive(Default)]
struct State {
    pins: usize,
    idle_since: Option<Instant>,
    retired: bool,
    end: Option<Fault>,
    /// Another replica goes on with the upstream session, so it isn't deleted.
    handed_over: bool,
    has_run_tools: bool,
    level: Option<Level>,
    /// In the order of their start.
    pending: BTreeMap<UpstreamId, Pending>,
    /// Questions being put to a client, by the server's id.
    open_asks: HashMap<Box<[u8]>, CancellationToken>,
    /// Questions that wait for a call that can carry them.
    held_asks: Vec<Ask>,
    roots: Roots,
    watched: HashMap<Topic, Watched>,
    subscribing: HashMap<Topic, Arc<tokio::sync::Mutex<()>>>,
    tasks: HashMap<Box<str>, TaskHold>,
}

/// Keeps a link from being closed for idleness or to make room.
pub(super) struct Pinned(Arc<Link>);

impl Deref for Pinned {
    type Target = Arc<Link>;

    fn deref(&self) -> &Arc<Link> {
        &self.0
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        let mut state = self.state.lock();
        state.pins -= 1;
        if state.pins == 0 {
            state.idle_since = Some(Instant::now());
            if state.retired {
                drop(state);
                self.closed.cancel();
            }
        }
    }
}

impl Link {
    /// A link that is pinned for its opener, and yet to shake hands.
    pub fn pinned(
        peer: Arc<Peer>,
        transport: Box<dyn Transport>,
        client: Client,
        audience: Audience,
        epoch: u64,
    ) -> Pinned {
        let closed = CancellationToken::new();
        Pinned(Arc::new_cyclic(|me| Self {
            id: fastrand::u64(1..),
            era: client.era(),
            opened: Instant::now(),
            audience,
            retired: closed.child_token(),
            closed,
            finished: CancellationToken::new(),
            me: me.clone(),
            transport,
            client,
            id_base: (epoch % (1 << 12)) << 40,
            description: OnceLock::new(),
            concurrency: peer
                .config
                .max_concurrency
                .map(|most| Semaphore::new(most.min(Semaphore::MAX_PERMITS))),
            state: Mutex::new(State {
                pins: 1,
                ..State::default()
            }),
            changes: Default::default(),
            watching: AtomicBool::new(false),
            roots_asked: Notify::new(),
            roots_answered: Notify::new(),
            peer,
        }))
    }

    /// Reads from the server until the link closes, and then ends the conversation.
    pub async fn run(&self) {
        let counted = self.peer.metrics.link();
        if let Some(fault) = self
            .closed
            .run_until_cancelled(self.transport.run(self))
            .await
        {
            self.lose(fault);
        }
        self.close(Fault::Lost("the gateway closed the link".into()));
        drop(counted);
        if !self.state.lock().handed_over {
            self.transport.close().await;
        }
        self.finished.cancel();
    }

    /// Closes a link that failed on the server's side.
    pub fn lose(&self, fault: Fault) {
        if self.close(fault) && self.description.get().is_some() {
            self.peer.metrics.restarted();
            self.peer.health.doubt.notify_one();
        }
    }

    /// Fails whatever is in flight. Returns whether the link was still open.
    pub fn close(&self, cause: Fault) -> bool {
        let mut state = self.state.lock();
        let was_open = !self.closed.is_cancelled();
        state.retired = true;
        state.end.get_or_insert(cause);
        for (_, withdrawn) in state.open_asks.drain() {
            withdrawn.cancel();
        }
        let abandoned = (
            std::mem::take(&mut state.pending),
            std::mem::take(&mut state.held_asks),
            std::mem::take(&mut state.watched),
            std::mem::take(&mut state.tasks),
        );
        self.closed.cancel();
        drop(state);
        drop(abandoned);
        // The owner's lists go back to the catalog's.
        if let (true, Audience::Owner(feed)) = (was_open, &self.audience) {
            let changed = ListKind::ANNOUNCED
                .into_iter()
                .filter(|kind| self.changes(*kind) > 0);
            for kind in changed {
                feed.announce(&self.peer.name, kind);
            }
        }
        was_open
    }

    /// Lets the work in flight finish, and then closes.
    pub fn retire(&self, cause: &str) {
        self.retire_if(cause, |_| true);
    }

    /// Closes the link unless something pins it.
    pub fn close_if_idle(&self, cause: &str) -> bool {
        self.retire_if(cause, |state| state.idle_for().is_some())
    }

    fn retire_if(&self, cause: &str, condition: impl FnOnce(&mut State) -> bool) -> bool {
        let mut state = self.state.lock();
        if state.retired || !condition(&mut state) {
            return false;
        }
        state.retired = true;
        state.end = Some(Fault::Lost(cause.into()));
        let unpinned = state.pins == 0;
        drop(state);
        self.retired.cancel();
        if unpinned {
            self.close(Fault::Lost(cause.into()));
        }
        true
    }

    /// Closes the link, but leaves the upstream session for another replica.
    pub fn hand_over(&self) {
        self.state.lock().handed_over = self.session_id().is_some();
        self.close(Fault::Lost("the session moved to another replica".into()));
    }

    /// Waits until the process has ended or the upstream session is deleted.
    pub async fn finished(&self) {
        self.finished.cancelled().await;
    }

    pub fn pin(self: &Arc<Self>) -> Option<Pinned> {
        self.pin_if(|state| !state.retired)
    }

    /// Also pins a retired link that is still finishing its work.
    pub fn pin_for_old_work(self: &Arc<Self>) -> Option<Pinned> {
        self.pin_if(|state| !state.retired || state.pins > 0 && !self.closed.is_cancelled())
    }

    fn pin_if(self: &Arc<Self>, condition: impl FnOnce(&State) -> bool) -> Option<Pinned> {
        let mut state = self.state.lock();
        condition(&state).then(|| {
            state.pins += 1;
            Pinned(self.clone())
        })
    }

    /// `None` while it is pinned, and once it is retired.
    pub fn idle_for(&self) -> Option<Duration> {
        self.state.lock().idle_for()
    }

    /// Counts as use.
    pub fn touch(&self) {
        self.state.lock().idle_since = Some(Instant::now());
    }

    /// Why the link takes no more work, if it doesn't.
    pub fn cause_of_end(&self) -> Option<Fault> {
        self.state.lock().end.clone()
    }

    pub fn has_run_tools(&self) -> bool {
        self.state.lock().has_run_tools
    }

    pub fn description(&self) -> Arc<Description> {
        self.description.get().cloned().unwrap_or_default()
    }

    pub fn origin(&self) -> Origin {
        Origin {
            server: self.peer.name.clone(),
            link: if self.is_stateful() { self.id } else { 0 },
        }
    }

    pub fn is_stateful(&self) -> bool {
        self.transport.is_stateful()
    }

    pub fn has_reply_streams(&self) -> bool {
        self.transport.has_reply_streams()
    }

    pub fn session_id(&self) -> Option<HeaderValue> {
        self.transport.session_id()
    }

    pub fn changes(&self, kind: ListKind) -> u64 {
        self.changes[kind.announced_as() as usize].load(Relaxed)
    }

    /// Whether a change to this list would be heard.
    pub fn hears_changes(&self, kind: ListKind) -> bool {
        self.watching.load(Relaxed)
            && self
                .description
                .get()
                .is_some_and(|server| server.announces(kind))
    }
}

impl State {
    fn idle_for(&mut self) -> Option<Duration> {
        self.tasks.retain(|_, task| !task.has_expired());
        let idle = self.pins == 0 && self.tasks.is_empty() && !self.retired;
        self.idle_since
            .filter(|_| idle)
            .map(|since| since.elapsed())
    }
}
