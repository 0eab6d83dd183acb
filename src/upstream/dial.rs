//! Choosing a transport for a server, and opening a link over it.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::{
    io::DuplexStream,
    sync::OnceCell,
    time::{Instant, timeout, timeout_at},
};

use super::{
    Client, Credentials, Description, Fault,
    census::Census,
    http::Site,
    link::{Audience, Link, Pinned},
    owner::UpstreamSession,
    peer::Peer,
    rest::Api,
    transport::{Transport, pipe::Pipe, rest::Rest, sse::Sse, streamable::Streamable},
};
use crate::{config::TransportKind, wire::Era};

/// An HTTP+SSE server can lose its answer to `initialize`; a second stream then gets one.
const SSE_FIRST_TRY: Duration = Duration::from_secs(5);

/// Starts a new instance of a server in this process, speaking lines on the given pipe.
pub(crate) type Embedded = Arc<dyn Fn(DuplexStream) + Send + Sync>;

pub(super) enum Address {
    Process,
    Embedded(Embedded),
    Http { site: Arc<Site>, is_sse: AtomicBool },
    Rest(OnceCell<Arc<Api>>),
    Unusable(Fault),
}

/// Everything about a link that is fixed when it opens.
pub(super) struct Plan {
    /// Its era is the link's.
    pub client: Client,
    pub credentials: Option<Arc<Credentials>>,
    pub audience: Audience,
    pub may_evict: bool,
    pub patience: Duration,
    pub resumes: Option<(UpstreamSession, Arc<Description>)>,
}

impl Address {
    pub fn new(peer: &Arc<Peer>, embedded: Option<Embedded>) -> Self {
        let config = &peer.config;
        match (embedded, &config.unusable, &config.url) {
            (Some(start), ..) => Self::Embedded(start),
            (_, Some(cause), _) => Self::Unusable(Fault::Unreachable(cause.clone())),
            _ if config.openapi.is_some() || !config.operations.is_empty() => {
                Self::Rest(OnceCell::new())
            }
            (.., Some(url))
                if config.command.is_none()
                    || config
                        .transport
                        .is_some_and(|kind| kind != TransportKind::Stdio) =>
            {
                let is_sse = AtomicBool::new(config.transport == Some(TransportKind::Sse));
                Site::new(peer.clone(), url).map_or_else(Self::Unusable, |site| Self::Http {
                    site: site.into(),
                    is_sse,
                })
            }
            _ if config.command.is_some() => Self::Process,
            _ => Self::Unusable(Fault::Unreachable(
                "it has no `command`, `url` or `openapi`".into(),
            )),
        }
    }

    /// The transport's name. An HTTP server's is a guess until it has been `reached`.
    pub fn name(&self, reached: bool) -> Option<&'static str> {
        match self {
            Self::Process => Some("stdio"),
            Self::Embedded(_) => Some("embedded"),
            Self::Http { is_sse, .. } if is_sse.load(Relaxed) => Some("sse"),
            Self::Http { .. } => reached.then_some("http"),
            Self::Rest(_) => Some("rest"),
            Self::Unusable(_) => None,
        }
    }

    /// The only era that this kind of server can speak, if there is just one.
    pub fn only_era(&self) -> Option<Era> {
        match self {
            Self::Rest(_) => Some(Era::Modern),
            Self::Http { is_sse, .. } if is_sse.load(Relaxed) => Some(Era::Legacy),
            _ => None,
        }
    }

    /// Whether each request has its own reply stream, so that a message names its call.
    pub fn has_reply_streams(&self) -> bool {
        match self {
            Self::Http { is_sse, .. } => !is_sse.load(Relaxed),
            other => matches!(other, Self::Rest(_)),
        }
    }

    pub fn close_idle_connections(&self) {
        if let Self::Http { site, .. } = self {
            site.close_idle_connections();
        } else if let Self::Rest(api) = self
            && let Some(api) = api.get()
        {
            api.close_idle_connections();
        }
    }

    pub async fn open(
        &self,
        peer: &Arc<Peer>,
        census: &Arc<Census>,
        plan: Plan,
    ) -> Result<Pinned, Fault> {
        let credentials = plan.credentials.as_deref();
        let process = match self {
            Self::Process => Some(census.fresh_process(credentials, plan.may_evict).await?),
            _ => None,
        };
        let attempt = Attempt {
            peer,
            census,
            deadline: Instant::now() + plan.patience,
            plan: &plan,
        };
        match (self, process) {
            (_, Some((output, input, process))) => {
                attempt
                    .over(async { Ok(Pipe::new(output, input, Some(process))) })
                    .await
            }
            (Self::Embedded(start), _) => {
                let (ours, theirs) = tokio::io::duplex(64 * 1024);
                start(theirs);
                let (output, input) = tokio::io::split(ours);
                attempt
                    .over(async { Ok(Pipe::new(output, input, None)) })
                    .await
            }
            (Self::Rest(api), _) => attempt.over(Rest::open(api, peer, credentials)).await,
            (Self::Http { site, is_sse }, _) => attempt.over_http(site, is_sse).await,
            (Self::Unusable(fault), _) => Err(fault.clone()),
            (Self::Process, None) => Err(Fault::Starting),
        }
    }
}

struct Attempt<'a> {
    peer: &'a Arc<Peer>,
    census: &'a Arc<Census>,
    plan: &'a Plan,
    deadline: Instant,
}

/// Closes a link whose opening fails or is abandoned.
pub(super) struct Unfinished(pub Option<Arc<Link>>);

impl Drop for Unfinished {
    fn drop(&mut self) {
        if let Some(link) = self.0.take() {
            link.close(Fault::Starting);
        }
    }
}

impl Attempt<'_> {
    /// A POST that is refused with 4xx may have met an HTTP+SSE server, which a GET will show.
    async fn over_http(&self, site: &Arc<Site>, is_sse: &AtomicBool) -> Result<Pinned, Fault> {
        let era = self.plan.client.era();
        let credentials = self.plan.credentials.as_deref();
        let connect = || self.over(Sse::connect(site.clone(), credentials));
        let sse = || async {
            match timeout(SSE_FIRST_TRY, connect()).await {
                Ok(opened) => opened,
                Err(_) => connect().await,
            }
        };
        let may_switch = era == Era::Legacy && self.peer.config.transport.is_none();
        if is_sse.load(Relaxed) {
            let opened = sse().await;
            is_sse.store(
                !(may_switch && matches!(opened, Err(Fault::Status(..)))),
                Relaxed,
            );
            return opened;
        }
        let session = self
            .plan
            .resumes
            .as_ref()
            .map(|(session, _)| session.id.clone());
        match self
            .over(async { Streamable::new(site.clone(), era, credentials, session) })
            .await
        {
            Err(Fault::Status(status, detail))
                if may_switch && matches!(status.as_u16(), 400 | 404 | 405 | 406 | 415) =>
            {
                let opened = sse().await;
                is_sse.store(opened.is_ok(), Relaxed);
                opened.map_err(|fault| match fault {
                    Fault::Unauthorized(_) => fault,
                    _ => Fault::Status(status, detail),
                })
            }
            opened => opened,
        }
    }

    async fn over<T: Transport + 'static>(
        &self,
        connect: impl Future<Output = Result<T, Fault>>,
    ) -> Result<Pinned, Fault> {
        let plan = self.plan;
        let too_slow = |_| Fault::StartupTimeout(plan.patience);
        let transport = Box::new(
            timeout_at(self.deadline, connect)
                .await
                .map_err(too_slow)??,
        );
        let epoch = plan
            .resumes
            .as_ref()
            .map_or(0, |(session, _)| session.epoch);
        let link = Link::pinned(
            self.peer.clone(),
            transport,
            plan.client.clone(),
            plan.audience.clone(),
            epoch,
        );
        let unfinished = Unfinished(Some(Arc::clone(&link)));
        self.census.enrol(Arc::clone(&link));
        let opening = Arc::clone(&link);
        let deadline = self.deadline;
        let resumed = plan.resumes.as_ref().map(|(_, known)| known.clone());
        let shake = async move {
            let shaken = match resumed {
                Some(description) => {
                    opening.adopt(description).await;
                    Ok(Ok(()))
                }
                None => timeout_at(deadline, opening.shake_hands()).await,
            };
            (shaken, unfinished)
        };
        // A session can be deleted only once its id has come, so the handshake outlives its caller.
        let (shaken, mut unfinished) = if link.has_reply_streams() {
            tokio::spawn(shake).await.map_err(|_| Fault::Starting)?
        } else {
            shake.await
        };
        if let Err(fault) = shaken.map_err(too_slow).flatten() {
            drop(unfinished);
            // The next process may need a port or a lock that this one holds.
            link.finished().await;
            return Err(fault);
        }
        unfinished.0 = None;
        Ok(link)
    }
}
