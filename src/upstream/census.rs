//! All links and processes of one server, and the limit on the processes.

use std::{cmp::Reverse, sync::Arc, time::Duration};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{
    Credentials, Fault,
    link::{Audience, Link},
    peer::Peer,
    process::{Process, Started},
};

/// How often a caller that waits for a process looks for a link that has become idle.
const RECHECK: Duration = Duration::from_millis(50);

pub(super) struct Census {
    peer: Arc<Peer>,
    links: Mutex<HashMap<u64, Arc<Link>>>,
    places: Arc<Semaphore>,
    /// Processes that have been started and sent nothing. `None` once the server is retired.
    spares: Mutex<Option<Vec<Started>>>,
}

impl Census {
    pub fn new(peer: Arc<Peer>) -> Self {
        let places = Arc::new(Semaphore::new(
            peer.config.max_processes.min(Semaphore::MAX_PERMITS),
        ));
        Self {
            peer,
            links: Mutex::default(),
            places,
            spares: Mutex::new(Some(Vec::new())),
        }
    }

    /// Runs a new link until it has closed.
    pub fn enrol(self: &Arc<Self>, link: Arc<Link>) {
        self.links.lock().insert(link.id, link.clone());
        if self.is_retired() {
            link.retire("the server was removed or changed");
        }
        let census = self.clone();
        self.peer.context.cleanup.spawn(async move {
            link.run().await;
            census.links.lock().remove(&link.id);
        });
    }

    pub fn find(&self, id: u64) -> Option<Arc<Link>> {
        self.links.lock().get(&id).cloned()
    }

    pub fn links(&self) -> Vec<Arc<Link>> {
        self.links.lock().values().cloned().collect()
    }

    pub fn processes(&self) -> usize {
        self.peer
            .config
            .max_processes
            .saturating_sub(self.places.available_permits())
    }

    pub fn is_retired(&self) -> bool {
        self.spares.lock().is_none()
    }

    pub fn retire(&self, cause: &str) {
        self.spares.lock().take();
        for link in self.links() {
            link.retire(cause);
        }
    }

    /// A process that has served nobody. Without `may_evict`, no owner loses its link for it.
    pub async fn fresh_process(
        &self,
        credentials: Option<&Credentials>,
        may_evict: bool,
    ) -> Result<Started, Fault> {
        while let Some(spare) = self.spares.lock().as_mut().and_then(Vec::pop) {
            if !spare.2.has_exited() {
                return Ok(spare);
            }
        }
        let place = match self.places.clone().try_acquire_owned() {
            Ok(place) => place,
            Err(_) => {
                let limit = ("maxProcesses", self.peer.config.max_processes);
                self.peer
                    .wait_for(limit, self.make_room(may_evict))
                    .await??
            }
        };
        Process::start(&self.peer, credentials, place)
    }

    /// Closes idle links, one at a time, until a place is free.
    async fn make_room(&self, may_evict: bool) -> Result<OwnedSemaphorePermit, Fault> {
        let evict = async {
            loop {
                match self.evict_one(may_evict) {
                    // Its place may go to a caller that has waited longer.
                    Some(link) => link.finished().await,
                    None if may_evict => tokio::time::sleep(RECHECK).await,
                    None => {
                        return Fault::Busy(
                            "all of its processes are in use (maxProcesses)".into(),
                        );
                    }
                }
            }
        };
        tokio::select! {
            biased;
            Ok(place) = self.places.clone().acquire_owned() => Ok(place),
            fault = evict => Err(fault),
        }
    }

    /// Links that hold nobody's state go first, and then the one that has been idle longest.
    fn evict_one(&self, may_evict: bool) -> Option<Arc<Link>> {
        let links = self.links();
        let for_lists = |link: &Link| matches!(link.audience, Audience::Catalog);
        let candidates = links.iter().filter(|link| may_evict || for_lists(link));
        let mut idle: Vec<_> = candidates
            .filter_map(|link| Some((link.idle_for()?, link)))
            .collect();
        idle.sort_by_key(|(idle_for, link)| Reverse((for_lists(link), *idle_for)));
        let cause = "its idle process was closed to stay within maxProcesses";
        let mut links = idle.into_iter().map(|(_, link)| link);
        links.find(|link| link.close_if_idle(cause)).cloned()
    }

    /// Starts spares, as far as there is room without closing anything.
    pub fn replenish(&self) {
        let mut spares = self.spares.lock();
        let Some(spares) = spares
            .as_mut()
            .filter(|_| self.peer.config.forward.env.is_empty())
        else {
            return;
        };
        while spares.len() < self.peer.config.warm {
            let place = self.places.clone().try_acquire_owned().ok();
            let Some(Ok(spare)) = place.map(|place| Process::start(&self.peer, None, place)) else {
                return;
            };
            spares.push(spare);
        }
    }
}
