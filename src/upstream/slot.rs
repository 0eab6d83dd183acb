//! The place of one link, which is opened once however many callers want it at the same moment.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::{
    Fault,
    link::{Link, Pinned},
};

/// Dropping a slot retires its link.
#[derive(Default)]
pub(super) struct Slot {
    link: Mutex<Option<Arc<Link>>>,
    opening: Turns,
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
        let fill = async {
            if let Some(link) = self.pin() {
                return Ok(link);
            }
            let link = open.await?;
            *self.link.lock() = Some(Arc::clone(&link));
            Ok(link)
        };
        self.opening.take(fill).await
    }
}

/// One attempt to reach a server at a time. Those who waited behind one that the server let run
/// out share its failure, or each would wait as long again.
#[derive(Default)]
pub(super) struct Turns(tokio::sync::Mutex<Option<(Instant, Fault)>>);

impl Turns {
    pub async fn take<T>(
        &self,
        attempt: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, Fault> {
        let came = Instant::now();
        let mut last_failure = self.0.lock().await;
        if let Some((_, fault)) = last_failure.as_ref().filter(|(failed, _)| *failed > came) {
            return Err(fault.clone());
        }
        attempt.await.inspect_err(|fault| {
            if matches!(fault, Fault::StartupTimeout(_) | Fault::Unreachable(_)) {
                *last_failure = Some((Instant::now(), fault.clone()));
            }
        })
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if let Some(link) = self.link.get_mut() {
            link.retire("its owner has gone");
        }
    }
}
