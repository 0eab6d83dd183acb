//! Modern requests: each says for itself who is asking, and in which revision.

use std::sync::Arc;

use http::HeaderMap;
use serde_json::json;

use super::{Front, exchange::Exchange};
use crate::{
    route::{Caller, Endpoint},
    upstream::{Call, Client},
    wire::{
        Abilities, Capabilities, Era, Failure, Field, Json, Level, Malformed, Method, Request,
        Revision, code, headers, meta,
    },
};

/// Whether a request names a revision in `_meta` that isn't a legacy one.
pub(super) fn is_modern(request: &Request) -> bool {
    let is_legacy = |version: Json| {
        version
            .as_str()
            .and_then(|text| Revision::parse(text.as_bytes()))
            .is_some_and(|it| it.era() == Era::Legacy)
    };
    request
        .get(Field::Version)
        .is_some_and(|version| !is_legacy(version))
}

pub(super) fn unsupported_version(
    requested: &str,
    supported: impl Iterator<Item = Revision>,
) -> Failure {
    let requested = format!("{requested:.100}");
    let supported = supported.map(Revision::as_str).collect::<Vec<_>>();
    let message = format!(
        "Unsupported protocol version {requested}; use one of {}",
        supported.join(", ")
    );
    Failure::new(code::UNSUPPORTED_VERSION, message)
        .with_data(json!({ "requested": requested, "supported": supported }))
}

/// Checks `_meta` and, over HTTP, the headers that mirror the body.
pub(super) fn read_client(
    request: &mut Request,
    endpoint: &Endpoint,
    sent: Option<&HeaderMap>,
) -> Result<Client, Failure> {
    let missing = |what: &str, key: &str| {
        Failure::invalid_params(format!("params._meta needs {what} \"{key}\""))
    };
    let version = request
        .get_str(Field::Version)
        .ok_or_else(|| missing("the string", meta::VERSION))?;
    let declared = request
        .get(Field::Capabilities)
        .filter(|declared| declared.is_object());
    let declared = declared.ok_or_else(|| missing("the object", meta::CAPABILITIES))?;
    sent.iter()
        .try_for_each(|sent| headers::check(sent, &headers::VERSION, Some(&version), false))?;
    let is_modern = |revision: &Revision| revision.era() == Era::Modern;
    let revision = Revision::parse(version.as_bytes()).filter(is_modern);
    let revision = revision.ok_or_else(|| {
        unsupported_version(&version, Revision::ALL.into_iter().filter(is_modern))
    })?;
    if let Some(sent) = sent {
        headers::check(
            sent,
            &headers::METHOD,
            Some(&request.message.method()),
            false,
        )?;
        let is_required = request.method.can_ask()
            || request.method.naming_field() == Some(Field::TaskId)
                && request.method.exists_in(Era::Modern);
        let name = request
            .method
            .naming_field()
            .and_then(|field| request.get_str(field));
        if name.is_some() && (is_required || sent.contains_key(&headers::NAME)) {
            headers::check(sent, &headers::NAME, name.as_deref(), false)?;
        }
    }
    let level = request
        .get(Field::LogLevel)
        .map(|level| Level::read(Some(level)))
        .transpose()?;
    let info = request
        .get(Field::ClientInfo)
        .filter(|info| info.is_object())
        .map(Json::share);
    let (capabilities, narrowed) = Capabilities::read(declared, endpoint.is_transparent());
    if narrowed {
        request.set(Field::Capabilities, capabilities.to_json(Era::Modern));
    }
    Ok(Client {
        revision,
        capabilities: capabilities.without(Abilities::ROOTS_CHANGE),
        info,
        level,
    })
}

impl Front {
    pub(super) fn begin_modern(
        self: &Arc<Self>,
        request: Request,
        client: Client,
        caller: Caller,
    ) -> Exchange {
        if !request.method.exists_in(Era::Modern) {
            let failure = Failure::unknown_method(&request.message.method());
            return Exchange::refusal(Malformed::new(request.message.id(), failure));
        }
        let id = request.id();
        let call = Call::new(request, client, self.new_sink());
        let events = if call.request.method == Method::Listen {
            self.listen(caller, call)
        } else {
            self.bridge.start(caller, call)
        };
        Exchange::new(id, events)
    }
}
