//! Finding the server that a request is for.

mod by_name;
mod by_search;
mod by_uri;

use std::sync::Arc;

use serde_json::json;

use super::{
    Backend, Destination, Purpose, Reach,
    table::{Entry, Table},
};
use crate::{
    upstream::{Affinity, Call, Client},
    wire::{
        Abilities, Era, Failure, Field, ListKind, Message, Method, Target, code, extension, quote,
    },
};

pub(crate) enum Resolved {
    Server(Destination),
    /// The gateway's own tool has answered.
    Answered(Box<Message>),
}

impl Reach<'_> {
    /// Finds the server, and rewrites the request into its terms.
    pub async fn resolve(&self, call: &mut Call) -> Result<Resolved, Failure> {
        let method = call.request.method;
        let destination = match method.target() {
            Target::Name(ListKind::Tools) if self.is_search_call(call) => {
                return Box::pin(self.resolve_search_call(call)).await;
            }
            Target::Name(kind) => {
                self.resolve_name(kind, call, call.client.era() == Era::Modern)
                    .await?
            }
            _ => Box::pin(self.resolve_others(call)).await?,
        };
        Ok(Resolved::Server(destination))
    }

    /// A `mirrored` request has to have come with its `Mcp-Param-*` headers.
    async fn resolve_name(
        &self,
        kind: ListKind,
        call: &mut Call,
        mirrored: bool,
    ) -> Result<Destination, Failure> {
        let name = call.request.target_name()?;
        let (backend, entry) = match self.find_known(kind, &name, &call.client) {
            Some(found) if found.0.lock.is_none() => found,
            _ => Box::pin(self.find_afresh(kind, &name, &call.client)).await?,
        };
        let mut destination = self.destination(backend, entry, &call.client)?;
        destination.address_by_name(call, self.caller, mirrored)?;
        Ok(destination)
    }

    async fn resolve_others(&self, call: &mut Call) -> Result<Destination, Failure> {
        match call.request.method.target() {
            Target::Uri => {
                let uri = call.request.target_name()?;
                let (backend, original) = self.find_uri(&uri, &call.client).await?;
                let mut destination = self.destination(backend, None, &call.client)?;
                destination.asked_bare = original == uri;
                destination.is_private = self.varies_by_caller(backend);
                retarget(call, Field::Uri, original);
                Ok(destination)
            }
            Target::Reference => self.resolve_reference(call).await,
            Target::Task => {
                require_tasks(&call.client)?;
                let unknown = || {
                    Failure::invalid_params("Unknown task: it has ended, or its id is not yours")
                };
                let ticket = self
                    .router
                    .open(
                        &self.caller.owner,
                        Purpose::Task,
                        &call.request.target_name()?,
                    )
                    .ok_or_else(unknown)?;
                let mut destination = self.destination(
                    self.backend(&ticket.server).ok_or_else(unknown)?,
                    None,
                    &call.client,
                )?;
                destination.affinity = Affinity::Require(ticket.link);
                call.request.remove(&[Field::RelatedTask]);
                retarget(call, Field::TaskId, ticket.inner);
                Ok(destination)
            }
            // Policy can't judge a method that it doesn't know, so only the whole server will do.
            _ => match self.backends().next() {
                Some(backend)
                    if self.is_transparent() && self.has_all_of(backend) && !is_lookalike(call) =>
                {
                    self.destination(backend, None, &call.client)
                }
                _ => Err(Failure::unknown_method(&call.request.message.method())),
            },
        }
    }

    async fn resolve_reference(&self, call: &mut Call) -> Result<Destination, Failure> {
        let invalid = || {
            Failure::invalid_params(
                r#"completion/complete needs a "ref" of type ref/prompt or ref/resource"#,
            )
        };
        let (reference, edits) = call.request.edit(Field::Reference);
        let [kind, name, uri] = reference
            .pick(["type", "name", "uri"])
            .map_err(Failure::invalid_request)?;
        let is_prompt = kind
            .filter(|kind| kind.is("ref/prompt") || kind.is("ref/resource"))
            .ok_or_else(invalid)?
            .is("ref/prompt");
        let value = if is_prompt { name } else { uri }.ok_or_else(invalid)?;
        let exposed = value.as_str().ok_or_else(invalid)?;
        let (backend, original) = if is_prompt {
            let (backend, entry) = match self.find_known(ListKind::Prompts, &exposed, &call.client)
            {
                Some(found) => found,
                None => {
                    self.find_afresh(ListKind::Prompts, &exposed, &call.client)
                        .await?
                }
            };
            (
                backend,
                entry.map_or_else(|| exposed.to_string(), |entry| entry.original.to_string()),
            )
        } else {
            self.find_uri(&exposed, &call.client).await?
        };
        edits.replace(value, quote(&original));
        self.destination(backend, None, &call.client)
    }

    fn known_table(
        &self,
        backend: &Backend,
        kind: ListKind,
        client: &Client,
    ) -> Option<Arc<Table>> {
        let items = backend
            .server
            .known_items(&backend.placement(self.caller, client).ok()?, kind)?;
        Some(backend.table(&items, kind, self.is_transparent()))
    }

    pub(super) fn destination(
        &self,
        backend: &Arc<Backend>,
        entry: Option<Arc<Entry>>,
        client: &Client,
    ) -> Result<Destination, Failure> {
        let placement = backend
            .placement(self.caller, client)
            .map_err(|fault| backend.failure(&fault))?;
        Ok(Destination::new(
            backend.clone(),
            entry,
            placement,
            self.is_transparent(),
        ))
    }
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

fn retarget(call: &mut Call, field: Field, original: String) {
    call.request.set(field, quote(&original));
    call.target = Some(original.into());
}

/// A lenient server could take `Tools/Call` for the method that policy would have judged.
fn is_lookalike(call: &Call) -> bool {
    let plain = call
        .request
        .message
        .method()
        .trim()
        .replace('\u{17f}', "s")
        .to_lowercase();
    call.request.method != Method::Other || Method::parse(&plain) != Method::Other
}

pub(super) fn require_tasks(client: &Client) -> Result<(), Failure> {
    if client.era() == Era::Legacy || client.capabilities.abilities.contains(Abilities::TASKS) {
        return Ok(());
    }
    let failure = Failure::new(
        code::MISSING_CAPABILITY,
        format!("Declare the extension {} to use tasks", extension::TASKS),
    );
    Err(failure
        .with_data(json!({ "requiredCapabilities": { "extensions": { extension::TASKS: {} } } })))
}
