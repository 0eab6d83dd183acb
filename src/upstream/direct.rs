//! A legacy session with one server and no gateway around it, as the command line needs.

use std::sync::Arc;

use super::{
    Call, Client, Context, Embedded, Events, Fault, Items, List, Sink,
    census::Census,
    dial::{Address, Plan},
    link::{Audience, Pinned},
    peer::Peer,
};
use crate::{
    config::ServerConfig,
    wire::{ListKind, Request},
};

/// Dropping it ends the session, as work that the context's `cleanup` waits for.
pub(crate) struct Direct {
    link: Pinned,
    client: Client,
}

impl Direct {
    pub async fn open(
        config: ServerConfig,
        embedded: Option<Embedded>,
        client: Client,
        context: Arc<Context>,
    ) -> Result<Self, Fault> {
        let plan = Plan {
            client: client.clone(),
            credentials: None,
            audience: Audience::Owner(Arc::default()),
            may_evict: false,
            patience: config.startup_timeout.0,
            resumes: None,
        };
        let peer = Arc::new(Peer::new("gateway", config, context));
        let census = Arc::new(Census::new(peer.clone()));
        let address = Address::new(&peer, embedded);
        let link = address.open(&peer, &census, plan).await?;
        Ok(Self { link, client })
    }

    pub async fn list(&self, kind: ListKind) -> Result<Arc<Items>, Fault> {
        let list = List::fetch(&self.link, kind, &self.client, &[]).await?;
        Ok(list.items)
    }

    pub fn start(&self, request: Request) -> Events {
        let link = Arc::clone(&self.link);
        let sink = Sink::new(link.peer.context.limits.buffered_bytes.0);
        let call = Call::new(request, self.client.clone(), sink.clone());
        Events::new(sink, async move { Ok(link.call(&call).await?) })
    }
}

impl Drop for Direct {
    fn drop(&mut self) {
        self.link.retire("the command has ended");
    }
}
