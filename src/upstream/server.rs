//! One configured server, and the running of a call on it.

mod catalog;
mod eras;
mod opening;
mod placement;
mod pool;
mod replicas;
mod subscription;
mod upkeep;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};
use tokio::sync::SetOnce;
use tokio_util::sync::CancellationToken;

use self::{eras::Eras, placement::Lease, pool::Pool};
pub(crate) use self::{replicas::Keeps, subscription::Subscription};
use super::{
    Call, Context, Description, Embedded, Fault, Items, Origin, Owner, Profile,
    census::Census,
    dial::Address,
    link::{Link, Pinned},
    lists::Shelves,
    owner::Holding,
    peer::Peer,
    slot::Slot,
    transport::UpstreamId,
};
use crate::{
    config::{OnReset, ServerConfig},
    observe::ServerMetrics,
    wire::{Era, Field, Json, ListKind, Message, Method, code},
};

pub(crate) struct Server {
    peer: Arc<Peer>,
    address: Address,
    census: Arc<Census>,
    eras: Eras,
    /// It has given a legacy link a session.
    keeps_sessions: AtomicBool,
    /// Links that belong to no owner: catalog links and shared ones.
    common: RwLock<HashMap<Profile, Arc<Slot>>>,
    pools: Mutex<HashMap<Profile, Arc<Pool>>>,
    catalog: RwLock<HashMap<Profile, Arc<Shelves>>>,
    /// The newest lists that were fetched without a caller's credentials.
    latest: [RwLock<Option<Arc<Items>>>; ListKind::ALL.len()],
    started: tokio::time::Instant,
    settled: SetOnce<()>,
    draining: CancellationToken,
    /// Also cancels `draining`.
    stopped: CancellationToken,
}

/// For whom a request is made.
#[derive(Clone)]
pub(crate) struct Placement {
    pub owner: Arc<Owner>,
    pub profile: Profile,
}

/// Which link a request has to go back to.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Affinity {
    None,
    /// It carries a state that this link issued, and that others might not accept.
    Prefer(u64),
    /// It is about a task that lives on this link.
    Require(u64),
}

/// A response, and the link that gave it, which stays open while the answer is held.
pub(crate) struct Answer {
    pub message: Message,
    link: Pinned,
}

impl Answer {
    pub fn era(&self) -> Era {
        self.link.era
    }

    pub fn origin(&self) -> Origin {
        self.link.origin()
    }

    pub fn description(&self) -> Arc<Description> {
        self.link.description()
    }

    pub fn serves_resources(&self) -> bool {
        self.description().offers(ListKind::Resources)
    }

    /// Keeps the link open for a task that the response created.
    pub fn hold_task(&self, task: Json, owner: &Owner, call: &Call) {
        if self.link.is_stateful() {
            let token = call
                .request
                .get(Field::ProgressToken)
                .filter(|_| self.era() == Era::Legacy);
            let token = token.map(|token| token.raw().to_vec().into());
            self.link.hold_task(
                task,
                &owner.feed,
                self.message.id().and_then(UpstreamId::read).zip(token),
            );
        }
    }
}

impl Server {
    /// Starts the server in the background.
    pub fn start(
        name: &str,
        config: ServerConfig,
        embedded: Option<Embedded>,
        context: Arc<Context>,
    ) -> Arc<Self> {
        let peer = Arc::new(Peer::new(name, config, context));
        let stopped = CancellationToken::new();
        let server = Arc::new(Self {
            address: Address::new(&peer, embedded),
            census: Arc::new(Census::new(peer.clone())),
            peer,
            eras: Eras::default(),
            keeps_sessions: AtomicBool::new(false),
            common: RwLock::default(),
            pools: Mutex::default(),
            catalog: RwLock::default(),
            latest: Default::default(),
            started: tokio::time::Instant::now(),
            settled: SetOnce::new(),
            draining: stopped.child_token(),
            stopped,
        });
        tokio::spawn(server.clone().supervise());
        server
    }

    pub fn name(&self) -> &Arc<str> {
        &self.peer.name
    }

    pub fn metrics(&self) -> &ServerMetrics {
        &self.peer.metrics
    }

    /// Runs a call at most once. It is sent again only when it provably did not start.
    pub async fn call(
        self: &Arc<Self>,
        placement: &Placement,
        affinity: Affinity,
        call: &Call,
    ) -> Result<Answer, Fault> {
        let mut attempts_left = 3;
        loop {
            attempts_left -= 1;
            let Lease {
                link,
                holding,
                turn,
            } = match self.lease_at_once(placement, affinity, call)? {
                Some(lease) => lease,
                None => Box::pin(self.lease(placement, affinity, call)).await?,
            };
            let runs_tool = call.request.method == Method::CallTool && link.is_stateful();
            let holding = holding.filter(|_| link.is_stateful());
            let before = holding
                .as_ref()
                .filter(|_| runs_tool)
                .map(|held| held.ran_on.lock().replace(Arc::clone(&link)));
            let fault = match link.call(call).await {
                Ok(message) => {
                    if message.error_code() == Some(code::HEADER_MISMATCH) {
                        self.relist_tools(&link, placement);
                    }
                    return Ok(Answer { message, link });
                }
                Err(fault) => fault,
            };
            drop(turn);
            if let (Some(held), Some(before), false) = (&holding, before, fault.may_have_run()) {
                *held.ran_on.lock() = before;
            }
            if !fault.wants_new_link() || attempts_left == 0 {
                // An error that may never be fetched can't be what tells the owner.
                let told = holding.as_deref().filter(|_| !call.sink.is_unattended());
                return Err(self.account_for(fault, &link, told, placement));
            }
        }
    }

    /// Headers are made from a tool's schema, so a refusal of them means that it has changed.
    fn relist_tools(self: &Arc<Self>, link: &Link, placement: &Placement) {
        link.list_changed(ListKind::Tools);
        let server = self.clone();
        let placement = placement.clone();
        tokio::spawn(async move {
            server
                .list(&placement, ListKind::Tools, true)
                .await
                .map(drop)
        });
    }

    /// Draws the consequences of a failed call.
    fn account_for(
        &self,
        fault: Fault,
        link: &Arc<Link>,
        holding: Option<&Holding>,
        placement: &Placement,
    ) -> Fault {
        match &fault {
            Fault::Unreachable(_) | Fault::Unauthorized(_)
                if placement.profile.credentials.is_none() =>
            {
                self.peer.health.doubt.notify_one();
            }
            Fault::Status(..) => self.peer.health.doubt.notify_one(),
            // This call's error is what tells the owner of the loss.
            Fault::Lost(cause) if link.cause_of_end().is_some() && link.is_stateful() => {
                if let Some(held) = holding {
                    held.ran_on.lock().take_if(|lost| Arc::ptr_eq(lost, link));
                }
                return Fault::Lost(format!("{cause}, and its state was reset"));
            }
            _ => {}
        }
        fault
    }

    /// Tells an owner, once, that the link that ran its tools is gone.
    fn check_for_reset(&self, holding: &Holding, call: &Call) -> Result<(), Fault> {
        if !call.request.method.can_ask() {
            return Ok(());
        }
        let mut ran_on = holding.ran_on.lock();
        let cause = match ran_on.as_ref().and_then(|link| link.cause_of_end()) {
            Some(cause) => cause.to_string(),
            None if holding.was_lost.load(Relaxed) => "the replica that held it has gone".into(),
            None => return Ok(()),
        };
        holding.was_lost.store(false, Relaxed);
        *ran_on = None;
        match self.peer.config.on_reset {
            OnReset::Fail => Err(Fault::Reset(cause)),
            OnReset::Continue => Ok(()),
        }
    }

    /// Each link on which an owner has tasks, with their ids.
    pub fn tasks_of(&self, owner: &Owner) -> Vec<(u64, foldhash::HashSet<Box<str>>)> {
        let tasks = self
            .census
            .links()
            .into_iter()
            .map(|link| (link.id, link.tasks_of(&owner.feed)));
        tasks.filter(|(_, ids)| !ids.is_empty()).collect()
    }
}
