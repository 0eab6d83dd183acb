//! Opening a link: `initialize` or `server/discover`, and what has to be settled before a call.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use futures_util::FutureExt;
use tokio::time::{sleep, timeout};

use super::{Audience, Description, Link};
use crate::{
    upstream::{Call, Fault, Owner},
    wire::{
        Abilities, Capabilities, Era, IDENTITY, Json, Kind, Message, Method, Revision, code, notice,
    },
};

/// How long a server gets to ask for roots: one that is known to, and any other.
const ROOTS_EXPECTED: Duration = Duration::from_secs(1);
const ROOTS_POSSIBLE: Duration = Duration::from_millis(30);
const ROOTS_ANSWER: Duration = Duration::from_secs(5);
/// Servers apply roots after their request returns, and say nothing when they have.
const ROOTS_APPLIED: Duration = Duration::from_millis(100);

/// What a legacy server has been told of roots.
#[derive(Default)]
pub(super) struct Roots {
    /// The owner whose roots are settled, and how often they had changed by then.
    of: Option<(Arc<str>, u64)>,
    was_offered: bool,
    /// The server asks outside calls, so it remembers the answer.
    are_kept: bool,
    /// Its latest question was answered with roots.
    pub was_given: bool,
}

impl Link {
    pub async fn shake_hands(&self) -> Result<(), Fault> {
        let description = match self.era {
            Era::Legacy => self.initialize().await?,
            Era::Modern => self.discover().await?,
        };
        self.transport.set_revision(description.revision);
        if self.era == Era::Legacy {
            self.post(&Message::notification(notice::INITIALIZED, "{}"))
                .await?;
        }
        self.adopt(Arc::new(description)).await;
        Ok(())
    }

    /// Takes up a conversation whose handshake is done, and connects its stream of changes.
    pub async fn adopt(&self, description: Arc<Description>) {
        self.transport.set_revision(description.revision);
        let _ = self.description.set(description);
        match (self.era, &self.audience) {
            (Era::Legacy, _) => self.transport.connect_changes().await,
            (Era::Modern, Audience::Lease) => {}
            (Era::Modern, _) => self.listen_for_list_changes().await,
        }
    }

    async fn initialize(&self) -> Result<Description, Fault> {
        let offer = |revision: Revision, capabilities: &Capabilities| {
            let info =
                String::from_utf8_lossy(self.client.info.as_deref().unwrap_or(IDENTITY.as_bytes()));
            let revision = revision.as_str();
            let capabilities = capabilities.to_json(Era::Legacy);
            let params = format!(
                r#"{{"protocolVersion":"{revision}","capabilities":{capabilities},"clientInfo":{info}}}"#
            );
            self.own_call(Method::Initialize, params)
        };
        let mut response = self
            .exchange(&offer(Era::Legacy.latest(), &self.client.capabilities))
            .await?;
        // Older servers refuse a version or a sub-capability that they don't know.
        if matches!(
            response.error_code(),
            Some(code::INVALID_PARAMS | code::INTERNAL_ERROR)
        ) {
            let revision = newest(response.body().path(&["data", "supported"]), Era::Legacy);
            let basic =
                self.client.capabilities.abilities & (Abilities::BASIC_ASKS | Abilities::ALL_ROOTS);
            response = self
                .exchange(&offer(
                    revision.unwrap_or(Revision::Jun2025),
                    &Capabilities::only(basic),
                ))
                .await?;
        }
        let result = result_of(Method::Initialize, &response)?;
        let version = result.get_str("protocolVersion").unwrap_or_default();
        let revision =
            Revision::parse(version.as_bytes()).filter(|revision| revision.era() == Era::Legacy);
        let unknown = || {
            Fault::Refused(
                "initialize",
                format!("it wants revision {version:.40}, which has no such handshake here"),
            )
        };
        Ok(Description::new(
            revision.ok_or_else(unknown)?,
            result.to_document(),
        ))
    }

    async fn discover(&self) -> Result<Description, Fault> {
        let call = self.own_call(Method::Discover, "{}");
        let mut response = self.exchange(&call).await?;
        if newest(response.body().path(&["data", "supported"]), Era::Modern).is_some() {
            response = self.exchange(&call).await?;
        }
        let result = result_of(Method::Discover, &response)?;
        let revision = newest(result.get("supportedVersions"), Era::Modern);
        let unknown = || {
            Fault::Refused(
                "server/discover",
                "it lists no revision that the gateway speaks".into(),
            )
        };
        Ok(Description::new(
            revision.ok_or_else(unknown)?,
            result.to_document(),
        ))
    }

    fn takes_roots(&self) -> bool {
        self.era == Era::Legacy
            && self
                .client
                .capabilities
                .abilities
                .contains(Abilities::ROOTS)
    }

    /// Whether no call has yet settled the roots, as on a link that a subscription opened.
    pub fn awaits_roots(&self) -> bool {
        self.takes_roots() && !self.state.lock().roots.was_offered
    }

    /// For a session that another replica began.
    pub fn take_roots_as_settled(&self) {
        self.state.lock().roots.was_offered = true;
    }

    /// Lets a server learn `owner`'s roots before their call runs. The call carries the question,
    /// so a client with no other stream gets it too. Returns false if the server may still be
    /// keeping the roots that it had before.
    pub async fn settle_roots(&self, owner: &Owner, call: &Call) -> bool {
        if !self.takes_roots() {
            return true;
        }
        let wanted = Some((owner.key.clone(), owner.roots_changes()));
        let is_change = {
            let roots = &mut self.state.lock().roots;
            if roots.of == wanted {
                return true;
            }
            roots.of = None;
            std::mem::replace(&mut roots.was_offered, true)
        };
        let Ok(_carrier) = self.register(call) else {
            return true;
        };
        let settle = async {
            if is_change {
                self.roots_asked.notified().now_or_never();
                self.state.lock().roots.was_given = false;
                let _ = self
                    .post(&Message::notification(notice::ROOTS_CHANGED, "{}"))
                    .await;
            }
            let expected =
                self.peer.asks_for_roots.load(Relaxed) || self.state.lock().roots.are_kept;
            let patience = if expected {
                ROOTS_EXPECTED
            } else {
                ROOTS_POSSIBLE
            };
            if timeout(patience, self.roots_asked.notified()).await.is_ok() {
                self.state.lock().roots.are_kept = true;
                let _ = timeout(ROOTS_ANSWER, self.roots_answered.notified()).await;
                sleep(ROOTS_APPLIED).await;
            }
        };
        self.closed.run_until_cancelled(settle).await;
        let roots = &mut self.state.lock().roots;
        roots.of = wanted;
        !is_change || !roots.are_kept || roots.was_given
    }
}

fn result_of(method: Method, response: &Message) -> Result<Json<'_>, Fault> {
    match response.kind() {
        Kind::Result => Ok(response.body()),
        _ => Err(Fault::Refused(method.name(), response.describe_error())),
    }
}

fn newest(versions: Option<Json>, era: Era) -> Option<Revision> {
    let known = versions?
        .elements()
        .filter_map(|version| Revision::parse(version.as_str()?.as_bytes()));
    known.filter(|revision| revision.era() == era).max()
}
