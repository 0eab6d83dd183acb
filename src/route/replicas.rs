//! What a caller's servers mean to a gateway that is one of several replicas.

use futures_util::future::join_all;

use super::{Backend, Reach};
use crate::upstream::{Client, Keeps};

impl Reach<'_> {
    /// The least and the most that any of the caller's servers keeps.
    pub fn keeps(&self, client: &Client) -> (Keeps, Keeps) {
        let each = self.backends().map(|backend| {
            let placement = backend.placement(self.caller, client);
            placement.map_or(Keeps::Nothing, |it| backend.server.keeps(&it.profile))
        });
        each.fold((Keeps::State, Keeps::Nothing), |(least, most), keeps| {
            (least.min(keeps), most.max(keeps))
        })
    }

    /// Takes up the sessions that the owner has inherited. One that fails is tried at its next call.
    pub async fn resume_links(&self, client: &Client) {
        let resume = async |backend: &Backend| {
            let placement = backend.placement(self.caller, client)?;
            backend.server.resume(&placement, client).await
        };
        let mut all = Vec::new();
        for backend in self.backends() {
            if self.caller.owner.inherits_from(backend.name()) {
                all.push(resume(backend));
            }
        }
        join_all(all).await;
    }
}
