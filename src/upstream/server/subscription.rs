//! A subscription that outlives the links that carry it.

use std::sync::Arc;

use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use super::{Placement, Server};
use crate::{
    upstream::{
        Client, Fault, Topic, Watcher,
        backoff::Backoff,
        link::{Pinned, Watch},
    },
    wire::Message,
};

/// Dropping it unsubscribes.
pub(crate) struct Subscription {
    _keeper: AbortOnDropHandle<()>,
}

impl Server {
    /// Subscribes on the owner's link, or on `link` for a topic that lives there. The inner error
    /// is the server's refusal. `renewed` finds the server again after a reload has replaced it.
    pub async fn subscribe(
        self: &Arc<Self>,
        (placement, client): (Placement, Client),
        (topic, link): (Topic, u64),
        watcher: Arc<dyn Watcher>,
        renewed: impl Fn() -> Option<Arc<Self>> + Send + 'static,
    ) -> Result<Result<Subscription, Message>, Fault> {
        let wish = Wish {
            placement,
            client,
            topic,
            link,
            watcher,
        };
        let first = match wish.attach(self).await {
            Err(fault) if fault.wants_new_link() => wish.attach(self).await?,
            attached => attached?,
        };
        let mut attached = match first {
            Ok(attached) => Some(attached),
            Err(refusal) => return Ok(Err(refusal)),
        };
        let keeper = tokio::spawn(async move {
            let mut backoff = Backoff::default();
            loop {
                let since = Instant::now();
                if let Some((link, _watch)) = attached {
                    link.retired.cancelled().await;
                }
                sleep(backoff.after(since.elapsed())).await;
                let Some(server) = renewed() else { return };
                attached = wish.attach(&server).await.ok().and_then(Result::ok);
            }
        });
        Ok(Ok(Subscription {
            _keeper: AbortOnDropHandle::new(keeper),
        }))
    }
}

struct Wish {
    placement: Placement,
    client: Client,
    topic: Topic,
    link: u64,
    watcher: Arc<dyn Watcher>,
}

type Attached = (Pinned, Watch);

impl Wish {
    async fn attach(&self, server: &Arc<Server>) -> Result<Result<Attached, Message>, Fault> {
        let link = match self.link {
            0 => {
                let era = server.era_for(&self.placement.profile).await?;
                server
                    .lasting_link(era, &self.placement, &self.client, None)
                    .await?
            }
            id => server
                .census
                .find(id)
                .and_then(|link| link.pin())
                .ok_or(Fault::Forgotten)?,
        };
        if let Some(level) = self.client.level {
            link.ensure_level(level).await;
        }
        Ok(link
            .watch(&self.topic, self.watcher.clone())
            .await?
            .map(|watch| (link, watch)))
    }
}
