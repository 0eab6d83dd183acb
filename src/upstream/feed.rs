//! What servers say outside any call, and who reads it.

use std::{mem, sync::Arc, time::Duration};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::{Ask, Origin};
use crate::wire::{ListKind, Message};

/// A burst of changes within this time makes one notice.
const COALESCE: Duration = Duration::from_millis(50);

/// A legacy session, or one `subscriptions/listen` stream.
pub(crate) trait Reader: Send + Sync {
    fn list_changed(&self, server: &str, kind: ListKind);

    /// A log message or another notice that belongs to no call.
    fn notice(&self, _origin: &Origin, _message: &Message) {}

    /// Hands the ask back if this reader can't put it to the client.
    fn ask(&self, ask: Ask) -> Result<(), Ask> {
        Err(ask)
    }
}

#[derive(Default)]
pub(crate) struct Feed(Mutex<State>);

#[derive(Default)]
struct State {
    readers: HashMap<u64, Arc<dyn Reader>>,
    next_reader: u64,
    unannounced: Vec<(Arc<str>, ListKind)>,
}

/// Keeps a reader on a feed.
pub(crate) struct Reading(Arc<Feed>, u64);

impl Drop for Reading {
    fn drop(&mut self) {
        let _reader = self.0.0.lock().readers.remove(&self.1);
    }
}

impl Feed {
    pub fn read(self: &Arc<Self>, reader: Arc<dyn Reader>) -> Reading {
        let mut state = self.0.lock();
        let id = state.next_reader;
        state.next_reader += 1;
        state.readers.insert(id, reader);
        Reading(self.clone(), id)
    }

    pub(super) fn has_readers(&self) -> bool {
        !self.0.lock().readers.is_empty()
    }

    fn readers(&self) -> Vec<Arc<dyn Reader>> {
        self.0.lock().readers.values().cloned().collect()
    }

    /// Tells the readers that a server's list changed. An empty name stands for any server.
    pub fn announce(self: &Arc<Self>, server: &Arc<str>, kind: ListKind) {
        let change = (server.clone(), kind.announced_as());
        let mut state = self.0.lock();
        if state.readers.is_empty() || state.unannounced.contains(&change) {
            return;
        }
        state.unannounced.push(change);
        if let (1, Ok(runtime)) = (state.unannounced.len(), Handle::try_current()) {
            let feed = self.clone();
            runtime.spawn(async move {
                tokio::time::sleep(COALESCE).await;
                let changes = mem::take(&mut feed.0.lock().unannounced);
                for reader in feed.readers() {
                    for (server, kind) in &changes {
                        reader.list_changed(server, *kind);
                    }
                }
            });
        }
    }

    pub fn announce_all(self: &Arc<Self>, server: &Arc<str>) {
        for kind in ListKind::ANNOUNCED {
            self.announce(server, kind);
        }
    }

    pub(super) fn notice(&self, origin: &Origin, message: &Message) {
        for reader in self.readers() {
            reader.notice(origin, message);
        }
    }

    pub(super) fn ask(&self, mut ask: Ask) -> Result<(), Ask> {
        for reader in self.readers() {
            match reader.ask(ask) {
                Ok(()) => return Ok(()),
                Err(refused) => ask = refused,
            }
        }
        Err(ask)
    }
}
