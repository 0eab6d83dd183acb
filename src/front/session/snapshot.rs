//! The little that another replica needs to go on with a session.

use std::sync::Arc;

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};

use super::Session;
use crate::{
    route::Caller,
    upstream::Client,
    wire::{Capabilities, Document, Era, Level, Revision},
};

#[derive(Serialize, Deserialize)]
pub(in crate::front) struct Snapshot {
    revision: String,
    capabilities: String,
    info: Option<String>,
    level: Option<String>,
    subscriptions: Vec<String>,
}

impl Snapshot {
    pub fn client(&self) -> Option<Client> {
        let declared = Document::trusted(self.capabilities.clone());
        Some(Client {
            revision: Revision::parse(self.revision.as_bytes())?,
            capabilities: Capabilities::read(declared.root(), true).0,
            info: self.info.clone().map(Into::into),
            level: self.level.as_deref().and_then(Level::named),
        })
    }
}

impl Session {
    /// `None` before its handshake and after its end.
    pub fn snapshot(&self) -> Option<Snapshot> {
        let state = self.state.lock();
        let client = state.client.as_ref()?;
        let info = client.info.as_deref().map(String::from_utf8_lossy);
        Some(Snapshot {
            revision: client.revision.as_str().into(),
            capabilities: client.capabilities.to_json(Era::Legacy),
            info: info.map(Into::into),
            level: client.level.map(|level| level.as_str().into()),
            subscriptions: state.subscriptions.keys().cloned().collect(),
        })
    }

    pub fn calls(&self) -> usize {
        self.state.lock().calls.len()
    }

    pub fn is_closed(&self) -> bool {
        self.state.lock().held.is_none()
    }

    /// Stands in for the handshake.
    pub fn restore(self: &Arc<Self>, client: Client) {
        self.state.lock().client = Some(client);
        self.start_reading();
        // The last replica may have had other servers, and nobody listened in between.
        self.owner.feed.announce_all(&Arc::default());
    }

    pub async fn subscribe_again(&self, snapshot: &Snapshot, caller: &Caller, client: &Client) {
        let subscribe = async |uri: &String| {
            if self.wish_for(uri).is_err() || self.subscribe(caller, client, uri).await.is_err() {
                tracing::warn!("a session that moved here lost its subscription to {uri:.200}");
            }
        };
        let mut all = Vec::new();
        for uri in &snapshot.subscriptions {
            all.push(subscribe(uri));
        }
        join_all(all).await;
    }
}
