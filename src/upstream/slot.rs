//! The place of one link, which is opened once however many callers want it at the same moment.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{
    Fault,
    link::{Link, Pinned},
};

/// Dropping a slot retires its link.
#[derive(Default)]
pub(super) struct Slot {
    link: Mutex<Option<Arc<Link>>>,
    opening: tokio::sync::Mutex<()>,
}

impl Slot {
    /// The link, if it is open.
    pub fn current(&self) -> Option<Arc<Link>> {
        self.link
            .lock()
            .clone()
            .filter(|link| link.cause_of_end().is_none())
    }

    pub fn pin(&self) -> Option<Pinned> {
        self.link.lock().as_ref()?.pin()
    }

    /// Opens the link, unless another caller has done so meanwhile.
    pub async fn fill(
        &self,
        open: impl Future<Output = Result<Pinned, Fault>>,
    ) -> Result<Pinned, Fault> {
        let _alone = self.opening.lock().await;
        if let Some(link) = self.pin() {
            return Ok(link);
        }
        let link = open.await?;
        *self.link.lock() = Some(Arc::clone(&link));
        Ok(link)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if let Some(link) = self.link.get_mut() {
            link.retire("its owner has gone");
        }
    }
}
