//! Whose state a request needs, if anyone's.

use std::sync::Arc;

use bytes::Bytes;

use super::Replica;
use crate::{
    cluster::HOP,
    front::{
        Front,
        http::{Errand, Visit},
        modern,
        session::SessionKind,
        sse::SESSION_PARAMETER,
    },
    route::{Caller, Endpoint, Resolved},
    upstream::{Call, Client, Keeps},
    wire::{Abilities, Capabilities, Era, Field, Frame, Kind, Method, Request, Target, headers},
};

pub(super) struct Claim {
    /// The owner's name in the store.
    pub name: Arc<str>,
    pub subject: Subject,
    pub need: Need,
    pub has_hopped: bool,
    /// The id, if it is a single request.
    pub id: Option<Bytes>,
    pub conduct: Conduct,
}

pub(super) enum Subject {
    Session(String),
    Sessionless(Caller, Client),
}

impl Subject {
    pub fn is_session(&self) -> bool {
        matches!(self, Self::Session(_))
    }
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Need {
    /// It leaves nothing behind, but sees more on the holder, if there is one.
    View,
    /// It may leave something behind, but is better served anywhere than refused.
    Home,
    Holder,
}

/// What a request does to the calls in flight.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Conduct {
    /// It starts one.
    Call,
    /// It starts one that may safely be sent again.
    Query,
    /// It opens a stream that lasts until one side leaves.
    Stream,
    /// It answers or ends them, so it must never wait for them.
    Reply,
}

/// The name binds the principal and the endpoint, so for any other the session doesn't exist.
pub(super) fn session_name(id: &str, kind: SessionKind, visit: &Visit) -> Arc<str> {
    let door = if kind == SessionKind::Sse {
        "sse"
    } else {
        "mcp"
    };
    let (sort, endpoint) = match &visit.endpoint {
        Endpoint::Merged => ("merged", ""),
        Endpoint::Server(name) => ("server", &**name),
        Endpoint::Profile(name) => ("profile", &**name),
    };
    let principal = &visit.principal.id;
    let length = id.len();
    format!("{door}:{length}:{id}:{sort}:{endpoint}\0{principal}").into()
}

fn conduct_of(errand: &Errand, request: Option<&Request>) -> Conduct {
    let is_retry = request.is_some_and(|it| it.get(Field::RequestState).is_some());
    match (errand, request.map(|request| request.method)) {
        (Errand::Get, _) | (_, Some(Method::Listen)) => Conduct::Stream,
        (Errand::Post(_), Some(Method::List(_) | Method::Ping)) => Conduct::Query,
        (_, Some(_)) if !is_retry => Conduct::Call,
        _ => Conduct::Reply,
    }
}

impl Replica {
    /// `None` for a request that any replica can serve, or refuse.
    pub(super) async fn claim(
        &self,
        front: &Arc<Front>,
        visit: &Visit,
        errand: &Errand,
    ) -> Option<Claim> {
        let request = match errand.frame() {
            Some(Frame::Single(message)) if message.kind() == Kind::Request => {
                Some(Request::parse(message.clone()).ok()?)
            }
            _ => None,
        };
        let claim = {
            let has_hopped = visit.headers.contains_key(&HOP);
            let id = request.as_ref().map(Request::id);
            let conduct = conduct_of(errand, request.as_ref());
            move |name, subject, need| Claim {
                name,
                subject,
                need,
                has_hopped,
                id,
                conduct,
            }
        };
        let is_modern = request.as_ref().is_some_and(modern::is_modern);
        let (id, kind) = match errand {
            Errand::OpenSse(_) => return None,
            Errand::Message(_) => (visit.query(SESSION_PARAMETER)?, SessionKind::Sse),
            Errand::Post(frame) if is_modern || front.settings.load().stateless => {
                if request.is_none() && matches!(frame, Frame::Single(_)) {
                    return None;
                }
                let (caller, client, need) =
                    Box::pin(self.weigh(front, visit, request, is_modern)).await?;
                let name = caller.owner.key.clone();
                return Some(claim(name, Subject::Sessionless(caller, client), need));
            }
            _ if front.settings.load().stateless => return None,
            _ if request.is_some_and(|it| it.method == Method::Initialize) => return None,
            _ => (visit.header(&headers::SESSION)?, SessionKind::Streamable),
        };
        let name = session_name(&id, kind, visit);
        Some(claim(name, Subject::Session(id.into()), Need::Holder))
    }

    /// Judges a sessionless request, or a batch, by the server that it is for.
    async fn weigh(
        &self,
        front: &Arc<Front>,
        visit: &Visit,
        mut request: Option<Request>,
        is_modern: bool,
    ) -> Option<(Caller, Client, Need)> {
        let (client, caller) = match request.as_mut().filter(|_| is_modern) {
            Some(request) => (
                modern::read_client(request, &visit.endpoint, None).ok()?,
                front.modern_caller(visit, request),
            ),
            None => (
                Client::gateway(Era::Legacy, Capabilities::default()),
                front.sessionless_caller(visit, ""),
            ),
        };
        let caller = caller.ok()?;
        let reach = front.router().reach(&caller);
        let (least, most) = reach.keeps(&client);
        let need = match request {
            _ if most == Keeps::Nothing => None,
            None => Some(Need::Holder).filter(|_| most == Keeps::State),
            Some(request) => match request.method {
                Method::List(_) => Some(Need::View).filter(|_| most == Keeps::State),
                Method::Listen => Some(Need::Home),
                Method::ListTasks => Some(Need::Holder),
                method if method != Method::Other && method.target() == Target::None => None,
                _ => {
                    let for_calls = need_for_calls(&request, &client);
                    let mut call = Call::new(request, client.clone(), front.new_sink());
                    let keeps = match least == most {
                        true => most,
                        false => match reach.resolve(&mut call).await {
                            Ok(Resolved::Server(it)) => {
                                it.backend.server.keeps(&it.placement.profile)
                            }
                            Ok(Resolved::Answered(_)) => Keeps::Nothing,
                            // The holder's own links may list what the catalog doesn't.
                            Err(_) => Keeps::State,
                        },
                    };
                    match keeps {
                        Keeps::Nothing => None,
                        Keeps::Calls => for_calls,
                        Keeps::State => Some(Need::Holder),
                    }
                }
            },
        };
        drop(reach);
        Some((caller, client, need?))
    }
}

/// Where a server keeps nothing for the caller, a parked call or a task still lives on one replica.
fn need_for_calls(request: &Request, client: &Client) -> Option<Need> {
    let lingers = Abilities::BASIC_ASKS | Abilities::TASKS;
    if request.get(Field::RequestState).is_some() || request.method.target() == Target::Task {
        Some(Need::Holder)
    } else if client.capabilities.abilities.intersects(lingers)
        || request.get(Field::Task).is_some()
    {
        Some(Need::Home)
    } else {
        None
    }
}
