//! Streamable HTTP: telling the eras apart, and finding each request's session.

use std::sync::Arc;

use futures_util::{StreamExt, stream::select_all};
use http::{HeaderValue, StatusCode};

use super::{
    Front,
    exchange::Exchange,
    http::{Visit, not_allowed},
    modern,
    reply::{self, Accepts, Refused, Replier, Response},
    session::{Session, SessionKind},
    sessionless::revision_in_header,
};
use crate::{
    seal::random_id,
    wire::{
        Document, Era, Failure, Frame, Kind, Malformed, Message, Method, Request, Revision, headers,
    },
};

impl Front {
    pub(super) async fn post(
        self: &Arc<Self>,
        visit: &Visit,
        frame: Frame,
        stateless: bool,
    ) -> Response {
        let begun = match frame {
            Frame::Single(message) if message.kind() == Kind::Request => {
                match Request::parse(message) {
                    Ok(request)
                        if request.method == Method::Initialize
                            && !modern::is_modern(&request)
                            && !stateless =>
                    {
                        return Box::pin(self.initialize(visit, request)).await;
                    }
                    Ok(request) => self.begin(visit, request, stateless),
                    Err(malformed) => return self.reject(malformed),
                }
            }
            Frame::Single(message) => {
                return self
                    .accept(visit, message, stateless)
                    .unwrap_or_else(|refusal| *refusal);
            }
            Frame::Batch(batch) => {
                return Box::pin(self.batch(visit, batch, stateless))
                    .await
                    .unwrap_or_else(|refusal| *refusal);
            }
        };
        match begun {
            Ok((exchange, session, era)) => {
                self.replier(visit, session.as_ref(), era)
                    .reply(exchange)
                    .await
            }
            Err(refusal) => *refusal,
        }
    }

    fn replier<'a>(
        self: &'a Arc<Self>,
        visit: &'a Visit,
        session: Option<&'a Arc<Session>>,
        era: Era,
    ) -> Replier<'a> {
        Replier {
            front: self,
            principal: &visit.principal,
            session,
            era,
            accepts: Accepts::read(&visit.headers),
            is_batch: false,
        }
    }

    fn begin(
        self: &Arc<Self>,
        visit: &Visit,
        mut request: Request,
        stateless: bool,
    ) -> Result<(Exchange, Option<Arc<Session>>, Era), Refused> {
        if modern::is_modern(&request)
            || request.method != Method::Initialize && claims_modern(visit)
        {
            let client = modern::read_client(&mut request, &visit.endpoint, Some(&visit.headers));
            let client = client
                .map_err(|failure| self.reject(Malformed::new(request.message.id(), failure)))?;
            let caller = self.modern_caller(visit, &request)?;
            return Ok((
                self.begin_modern(request, client, caller),
                None,
                Era::Modern,
            ));
        }
        Ok(match self.session_if_any(visit, stateless)? {
            Some(session) => (
                session.begin(request, visit.sender()),
                Some(session),
                Era::Legacy,
            ),
            None => (self.begin_stateless(visit, request)?, None, Era::Legacy),
        })
    }

    /// Takes a notification or a response.
    fn accept(
        self: &Arc<Self>,
        visit: &Visit,
        message: Message,
        stateless: bool,
    ) -> Result<Response, Refused> {
        let is_modern_notice = claims_modern(visit) && message.kind() == Kind::Notification;
        if !is_modern_notice && let Some(session) = self.session_if_any(visit, stateless)? {
            session.receive(Ok(message), visit.sender());
        }
        Ok(reply::empty(StatusCode::ACCEPTED))
    }

    async fn batch(
        self: &Arc<Self>,
        visit: &Visit,
        batch: Document,
        stateless: bool,
    ) -> Result<Response, Refused> {
        let session = self.session_if_any(visit, stateless || claims_modern(visit))?;
        let revision = match session.as_ref().and_then(|session| session.client()) {
            Some(client) => client.revision,
            None => revision_in_header(visit)?,
        };
        self.check_batch(&batch, revision)
            .map_err(|malformed| self.reject(malformed))?;
        let mut exchanges = Vec::new();
        Frame::Batch(batch).for_each(|message| match (&session, message) {
            (Some(session), message) => {
                exchanges.extend(session.receive(message, visit.sender()).map(Ok))
            }
            (None, Ok(message)) if message.kind() != Kind::Request => {}
            (None, message) => exchanges.push(match message.and_then(Request::parse) {
                Ok(request) => self.begin_stateless(visit, request),
                Err(malformed) => Ok(Exchange::refusal(malformed)),
            }),
        });
        let exchanges: Vec<_> = exchanges.into_iter().collect::<Result<_, _>>()?;
        if exchanges.is_empty() {
            return Ok(reply::empty(StatusCode::ACCEPTED));
        }
        Ok(Replier {
            is_batch: true,
            ..self.replier(visit, session.as_ref(), Era::Legacy)
        }
        .reply(select_all(exchanges))
        .await)
    }

    pub(super) fn check_batch(
        &self,
        batch: &Document,
        revision: Revision,
    ) -> Result<(), Malformed> {
        let limit = self.context().limits.calls_per_owner;
        let cause = match batch.root().elements().take(limit + 1).count() {
            _ if revision > Revision::Mar2025 => format!(
                "revision {} has no batches; send each message by itself",
                revision.as_str()
            ),
            0 => "the batch is empty".to_owned(),
            count if count > limit => {
                format!("a batch may hold {limit} messages (gateway.limits.callsPerOwner)")
            }
            _ => return Ok(()),
        };
        Err(Malformed::new(None, Failure::invalid_request(cause)))
    }

    /// The session's id goes in a header, so this reply is never streamed before its outcome.
    async fn initialize(self: &Arc<Self>, visit: &Visit, request: Request) -> Response {
        let session = match self.new_session(visit, SessionKind::Streamable) {
            Ok(session) => session,
            Err(refusal) => return *refusal,
        };
        let outcome = session.begin(request, visit.sender()).next().await;
        let id = HeaderValue::from_str(&session.id)
            .ok()
            .filter(|_| session.client().is_some());
        if id.is_some() {
            self.registry.add(session.clone());
        }
        let mut response = self
            .replier(visit, None, Era::Legacy)
            .reply(Exchange::answered(outcome))
            .await;
        if let Some(id) = id {
            response.headers_mut().insert(&headers::SESSION, id);
            // A replica registers it before the client hears of it.
            response.extensions_mut().insert(session);
        }
        response
    }

    pub(super) fn new_session(
        self: &Arc<Self>,
        visit: &Visit,
        kind: SessionKind,
    ) -> Result<Arc<Session>, Refused> {
        let place = self
            .registry
            .place_for_session()
            .map_err(|full| reply::unavailable(full.to_string()))?;
        let id = random_id()
            .map_err(|_| reply::unavailable("The system has no randomness for a session id"))?;
        Ok(Session::new(
            self,
            (&id, 0),
            kind,
            visit.endpoint.clone(),
            visit.principal.clone(),
            place,
        ))
    }

    pub(super) fn get(self: &Arc<Self>, visit: &Visit) -> Response {
        let session = match self.session_to_address(visit) {
            Ok(session) => session,
            Err(refusal) => return *refusal,
        };
        match session.attach(visit.header(&headers::LAST_EVENT_ID).as_deref()) {
            Some((attachment, first)) => {
                reply::events(self, visit.principal.clone(), attachment, first, ())
            }
            None => reply::refuse(
                StatusCode::BAD_REQUEST,
                "The stream of this Last-Event-ID is no longer kept",
            ),
        }
    }

    pub(super) fn delete(&self, visit: &Visit) -> Response {
        let ended = self
            .session_to_address(visit)
            .map(|session| self.registry.end(&session));
        ended.map_or_else(|refusal| *refusal, |()| reply::empty(StatusCode::OK))
    }

    /// GET and DELETE exist only for sessions.
    fn session_to_address(&self, visit: &Visit) -> Result<Arc<Session>, Refused> {
        let advice = "Without an Mcp-Session-Id only POST is served here. HTTP+SSE is at /sse";
        let session = if visit.headers.contains_key(&headers::SESSION) {
            self.session_if_any(visit, self.settings.load().stateless)?
        } else {
            None
        };
        session.ok_or_else(|| not_allowed("POST", advice).into())
    }

    /// A legacy request needs a session unless the gateway is stateless.
    fn session_if_any(
        &self,
        visit: &Visit,
        stateless: bool,
    ) -> Result<Option<Arc<Session>>, Refused> {
        let id = visit.header(&headers::SESSION);
        let session = id
            .as_ref()
            .and_then(|id| self.registry.session(id, &visit.endpoint, &visit.principal));
        match session.filter(|session| session.kind == SessionKind::Streamable) {
            Some(session) => revision_in_header(visit).map(|_| Some(session)),
            None if stateless => Ok(None),
            None if id.is_some() => Err(unknown_session().into()),
            None => {
                let advice = "Mcp-Session-Id is missing. Send initialize first, or use revision 2026-07-28, which needs no session";
                Err(reply::refuse(StatusCode::BAD_REQUEST, advice).into())
            }
        }
    }
}

pub(super) fn unknown_session() -> Response {
    reply::refuse(
        StatusCode::NOT_FOUND,
        "Session not found. It has ended or expired; send initialize to start a new one",
    )
}

/// Whether a request that has no session names the modern era in its header.
fn claims_modern(visit: &Visit) -> bool {
    let revision = || Revision::parse(visit.headers.get(&headers::VERSION)?.as_bytes());
    !visit.headers.contains_key(&headers::SESSION)
        && revision().is_some_and(|revision| revision.era() == Era::Modern)
}
