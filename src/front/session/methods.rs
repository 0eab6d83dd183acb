//! The requests that a session answers itself, because they are about the session.

use std::sync::Arc;

use super::{Sender, Session};
use crate::{
    bridge::revise,
    front::{exchange::Exchange, listen::too_many_subscriptions},
    route::{Caller, Endpoint, Record},
    upstream::{Call, Client, Events, Topic},
    wire::{
        Abilities, Capabilities, Era, Failure, Field, IDENTITY, Level, Malformed, Message, Method,
        Outcome, Request, Revision, meta,
    },
};

/// The most of a client's self-description that a session keeps.
const MAX_HANDSHAKE_BYTES: usize = 1 << 20;

/// Reads an `initialize`. A revision that the gateway doesn't have is answered with its newest.
pub(in crate::front) fn read_initialize(
    request: &Request,
    endpoint: &Endpoint,
) -> Result<Client, Failure> {
    let params = request.message.body();
    let version = params.get_str("protocolVersion");
    let version = version.ok_or_else(|| {
        Failure::invalid_params("initialize needs a string \"protocolVersion\" in its params")
    })?;
    if params.raw().len() > MAX_HANDSHAKE_BYTES {
        return Err(Failure::invalid_params(format!(
            "initialize may be at most {MAX_HANDSHAKE_BYTES} bytes"
        )));
    }
    let revision =
        Revision::parse(version.as_bytes()).filter(|revision| revision.era() == Era::Legacy);
    let declared = params
        .get("capabilities")
        .map(|declared| Capabilities::read(declared, endpoint.is_transparent()).0);
    let info = params.get("clientInfo").filter(|info| {
        ["name", "version"]
            .iter()
            .all(|key| info.get_str(key).is_some())
    });
    Ok(Client {
        revision: revision.unwrap_or(Era::Legacy.latest()),
        capabilities: declared.unwrap_or_default().without(Abilities::TASKS),
        info: Some(info.map_or(IDENTITY.into(), |info| info.raw().to_vec().into())),
        level: None,
    })
}

impl Session {
    pub fn begin(self: &Arc<Self>, mut request: Request, sender: Sender) -> Exchange {
        let client = self.client_for(&request, &sender);
        let client = match client.and_then(|client| self.note_wish(&request).map(|()| client)) {
            Ok(client) => client,
            Err(failure) => {
                return Exchange::refusal(Malformed::new(request.message.id(), failure));
            }
        };
        if request.get(Field::Version).is_some() {
            request.remove(&Field::ABOUT_CLIENT);
            request.commit();
        }
        let id = request.id();
        let caller = self.caller(sender);
        let method = request.method;
        let call = Call::new(request, client, self.front.new_sink());
        let events = if method.is_about_session() || !method.exists_in(Era::Legacy) {
            let session = self.clone();
            Events::new(call.sink.clone(), async move {
                let record = Record::begin(session.front.router(), &caller, &call);
                let outcome = session.answer(&caller, &call).await;
                session.owner.touch();
                record.end(&outcome);
                outcome
            })
        } else {
            self.front.bridge.start(caller, call)
        };
        let exchange = Exchange::new(id, events);
        // A handshake's response has to come first, so it carries no question.
        if method == Method::Initialize {
            exchange
        } else {
            exchange.within(self).outliving_client()
        }
    }

    /// `initialize` takes effect at once, since a client on a pipe may not wait for its response.
    fn client_for(self: &Arc<Self>, request: &Request, sender: &Sender) -> Result<Client, Failure> {
        let mut state = self.state.lock();
        if !Arc::ptr_eq(&state.principal, &sender.principal) {
            state.principal = sender.principal.clone();
        }
        match (&state.client, request.method) {
            (Some(_), Method::Initialize) => Err(Failure::invalid_request(
                "the session is already initialized",
            )),
            (Some(client), _) => Ok(client.clone()),
            (None, Method::Initialize) => Ok(state
                .client
                .insert(read_initialize(request, &self.endpoint)?)
                .clone()),
            (None, Method::Ping) => Ok(Client::gateway(Era::Legacy, Capabilities::default())),
            (None, _) => Err(Failure::invalid_request(
                "send initialize first, or put the protocol version and client capabilities in params._meta",
            )),
        }
    }

    /// Subscribing and unsubscribing take effect in the order of their requests, and not of the
    /// servers' answers.
    fn note_wish(&self, request: &Request) -> Result<(), Failure> {
        match request.method {
            Method::Subscribe => self.wish_for(&request.target_name()?)?,
            Method::Unsubscribe => {
                let _subscription = self
                    .state
                    .lock()
                    .subscriptions
                    .remove(&*request.target_name()?);
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn wish_for(&self, uri: &str) -> Result<(), Failure> {
        let limit = self.front.context().limits.subscriptions;
        let known = &mut self.state.lock().subscriptions;
        if known.len() >= limit && !known.contains_key(uri) {
            return Err(too_many_subscriptions(limit));
        }
        known.entry(uri.into()).or_default();
        Ok(())
    }

    async fn answer(self: &Arc<Self>, caller: &Caller, call: &Call) -> Outcome {
        let request = &call.request;
        let reach = self.front.router().reach(caller);
        match request.method {
            Method::Initialize => {
                let described = reach.describe(&call.client, true).await;
                match &described {
                    Ok(_) => self.start_reading(),
                    Err(_) => self.state.lock().client = None,
                }
                return described;
            }
            Method::Ping => return Ok(Message::result("{}")),
            Method::SetLevel => {
                let level = Level::read(request.message.body().get("level"))?;
                if let Some(client) = &mut self.state.lock().client {
                    client.level = Some(level);
                }
                self.owner.set_level(level).await;
            }
            Method::Subscribe => {
                if let Err(refusal) = self
                    .subscribe(caller, &call.client, &request.target_name()?)
                    .await
                {
                    return revise(refusal, Method::Subscribe, None, call.client.revision);
                }
            }
            Method::Unsubscribe => {}
            _ => return Err(Failure::unknown_method(&request.message.method())),
        }
        self.owner.changed().await;
        Ok(Message::result("{}"))
    }

    /// Begins to hear of changes.
    pub fn start_reading(self: &Arc<Self>) {
        let readings =
            [&self.owner.feed, &self.front.context().everyone].map(|feed| feed.read(self.clone()));
        let mut state = self.state.lock();
        if state.held.is_some() {
            state.readings = readings.into();
        }
    }

    /// Fulfils the wish for `uri`, if that still stands.
    pub(super) async fn subscribe(
        &self,
        caller: &Caller,
        client: &Client,
        uri: &str,
    ) -> Result<(), Outcome> {
        if !matches!(self.state.lock().subscriptions.get(uri), Some(None)) {
            return Ok(());
        }
        let main = self.main.clone();
        let deliver = move |mut update: Message| {
            let (params, edits) = update.edit();
            if let Some(meta) = params.get("_meta") {
                edits.remove(meta, &[meta::SUBSCRIPTION]);
            }
            main.send(&update);
        };
        let reach = self.front.router().reach(caller);
        let subscribed = reach
            .subscribe(&Topic::Resource(uri.into()), client, deliver)
            .await;
        let known = &mut self.state.lock().subscriptions;
        match (subscribed, known.get_mut(uri)) {
            (Ok(subscription), Some(wish @ None)) => *wish = Some(subscription),
            (Err(refusal), Some(None)) => {
                known.remove(uri);
                return Err(refusal);
            }
            (overtaken, _) => drop(overtaken?),
        }
        Ok(())
    }
}
