//! HTTP requests without a session: whose they are, and the stateless mode for legacy clients.

use std::sync::Arc;

use http::{HeaderName, StatusCode};

use super::{
    Front,
    exchange::Exchange,
    http::Visit,
    modern,
    reply::{self, Refused},
    session::read_initialize,
};
use crate::{
    route::Caller,
    upstream::{Call, Client, Events},
    wire::{Capabilities, Era, Failure, Field, Level, Message, Method, Request, Revision, headers},
};

static SCOPE: HeaderName = HeaderName::from_static("trunkline-scope");
const MAX_SCOPE_BYTES: usize = 1024;

impl Front {
    pub(super) fn modern_caller(
        &self,
        visit: &Visit,
        request: &Request,
    ) -> Result<Caller, Refused> {
        let name = request
            .get(Field::ClientInfo)
            .and_then(|info| info.get_str("name"));
        self.sessionless_caller(visit, &name.unwrap_or_default())
    }

    /// Without a session, the owner is the principal and its scope, or else its client's name.
    pub(super) fn sessionless_caller(
        &self,
        visit: &Visit,
        client_name: &str,
    ) -> Result<Caller, Refused> {
        let scope = visit
            .header(&SCOPE)
            .or_else(|| visit.query("scope"))
            .filter(|scope| !scope.is_empty());
        let (kind, name) = scope
            .as_deref()
            .map_or(("\0client:", client_name), |scope| ("\0scope:", scope));
        if name.len() > MAX_SCOPE_BYTES {
            let cause = format!("A scope or client name may be at most {MAX_SCOPE_BYTES} bytes");
            return Err(reply::refuse(StatusCode::BAD_REQUEST, cause).into());
        }
        let is_ambiguous =
            scope.is_none() && visit.principal.is_anonymous() && !visit.entrance.is_loopback;
        let mut length = itoa::Buffer::new();
        let key = [
            length.format(visit.principal.id.len()),
            ":",
            &visit.principal.id,
            kind,
            name,
        ]
        .concat();
        let owner = self
            .registry
            .owner(&key, is_ambiguous)
            .map_err(|full| reply::unavailable(full.to_string()))?;
        Ok(Caller {
            endpoint: visit.endpoint.clone(),
            principal: visit.principal.clone(),
            owner,
            headers: Some(visit.headers.clone()),
        })
    }

    /// A legacy request with nothing remembered of its client, which so can't be asked or notified.
    pub(super) fn begin_stateless(
        self: &Arc<Self>,
        visit: &Visit,
        request: Request,
    ) -> Result<Exchange, Refused> {
        let revision = if request.method == Method::Initialize {
            Revision::Mar2025
        } else {
            revision_in_header(visit)?
        };
        let client = Client {
            revision,
            capabilities: Capabilities::default(),
            info: None,
            level: None,
        };
        let id = request.id();
        let caller = self.sessionless_caller(visit, "")?;
        let front = self.clone();
        let mut call = Call::new(request, client, self.new_sink());
        if !call.request.method.is_about_session() && call.request.method.exists_in(Era::Legacy) {
            return Ok(Exchange::new(id, self.bridge.start(caller, call)).outliving_client());
        }
        let events = Events::new(call.sink.clone(), async move {
            match call.request.method {
                Method::Initialize => {
                    call.client.revision =
                        read_initialize(&call.request, &caller.endpoint)?.revision;
                    front
                        .router()
                        .reach(&caller)
                        .describe(&call.client, false)
                        .await
                }
                Method::SetLevel => Level::read(call.request.message.body().get("level"))
                    .map(|_| Message::result("{}")),
                Method::Ping => Ok(Message::result("{}")),
                _ => Err(Failure::unknown_method(&call.request.message.method())),
            }
        });
        Ok(Exchange::new(id, events))
    }
}

/// The header came with 2025-06-18, so a request without one is taken for the revision before.
pub(super) fn revision_in_header(visit: &Visit) -> Result<Revision, Refused> {
    let Some(value) = visit.headers.get(&headers::VERSION) else {
        return Ok(Revision::Mar2025);
    };
    Revision::parse(value.as_bytes()).ok_or_else(|| {
        let failure = modern::unsupported_version(
            &String::from_utf8_lossy(value.as_bytes()),
            Revision::ALL.into_iter(),
        );
        reply::json(
            StatusCode::BAD_REQUEST,
            failure.into_message(b"null").to_rope(),
        )
        .into()
    })
}
