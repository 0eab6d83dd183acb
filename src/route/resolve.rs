//! Finding the server that a request is for.

use std::sync::Arc;

use futures_util::{StreamExt, stream::FuturesUnordered};
use serde_json::json;

use super::{
    Backend, Destination, Purpose, Reach,
    search::{CALL_TOOL, SEARCH_TOOL},
    table::{Entry, Table},
    uris::template_matches,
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

/// A server, and its entry unless the name is one that it doesn't list.
type Found<'a> = (&'a Arc<Backend>, Option<Arc<Entry>>);

impl Reach<'_> {
    /// Finds the server, and rewrites the request into its terms.
    pub async fn resolve(&self, call: &mut Call) -> Result<Resolved, Failure> {
        let method = call.request.method;
        let destination = match method.target() {
            Target::Name(kind) => {
                let mut mirrored = call.client.era() == Era::Modern;
                if kind == ListKind::Tools
                    && self
                        .profile()
                        .is_some_and(|profile| profile.pinned.is_some())
                {
                    let name = call.request.target_name()?.into_owned();
                    if name == SEARCH_TOOL {
                        let found =
                            Box::pin(self.search(call.request.get(Field::Arguments), &call.client))
                                .await?;
                        return Ok(Resolved::Answered(found.into()));
                    } else if name == CALL_TOOL {
                        unwrap_call(call)?;
                        mirrored = false;
                    }
                }
                let name = call.request.target_name()?;
                let (backend, entry) = match self.find_known(kind, &name, &call.client) {
                    Some(found) if found.0.lock.is_none() => found,
                    _ => Box::pin(self.find_afresh(kind, &name, &call.client)).await?,
                };
                let mut destination = self.destination(backend, entry, &call.client)?;
                destination.address_by_name(call, self.caller, mirrored)?;
                destination
            }
            _ => Box::pin(self.resolve_others(call)).await?,
        };
        Ok(Resolved::Server(destination))
    }

    async fn resolve_others(&self, call: &mut Call) -> Result<Destination, Failure> {
        match call.request.method.target() {
            Target::Uri => {
                let uri = call.request.target_name()?;
                let (backend, original) = self.find_uri(&uri, &call.client).await?;
                let mut destination = self.destination(backend, None, &call.client)?;
                destination.asked_bare = original == uri;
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

    fn candidates<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Arc<Backend>> {
        let possible = self
            .topology
            .backends
            .iter()
            .filter(move |backend| self.is_transparent() || backend.naming.may_own(name));
        possible.filter(|backend| self.sees(backend.name()))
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

    /// Looks in the lists at hand. A name that two servers have is nobody's.
    fn find_known(&self, kind: ListKind, name: &str, client: &Client) -> Option<Found<'_>> {
        only(self.candidates(name).filter_map(|backend| {
            let entry = self.known_table(backend, kind, client)?.get(name)?.clone();
            self.permits(backend, kind, &entry.original)
                .then_some((backend, Some(entry)))
        }))
    }

    /// Brings the lists up to date first, waiting for a server that is starting.
    async fn find_afresh(
        &self,
        kind: ListKind,
        name: &str,
        client: &Client,
    ) -> Result<Found<'_>, Failure> {
        let refresh = async |backend: &Backend| {
            let placement = backend
                .placement(self.caller, client)
                .map_err(|fault| backend.failure(&fault))?;
            backend
                .server
                .list(&placement, kind, false)
                .await
                .map_err(|fault| backend.failure(&fault))
        };
        let (mut refreshes, mut failure) = (FuturesUnordered::new(), None);
        for backend in self.candidates(name) {
            refreshes.push(refresh(backend));
        }
        while let Some(refreshed) = refreshes.next().await {
            failure = failure.or(refreshed.err());
            // Under a lock, the list that counts is the new one.
            let settled = |found: &Found| found.0.lock.is_none() || refreshes.is_empty();
            if let Some(found) = self.find_known(kind, name, client).filter(settled) {
                return Ok(found);
            }
        }
        let noun = if kind == ListKind::Tools {
            "tool"
        } else {
            "prompt"
        };
        let unknown = || Failure::invalid_params(format!("Unknown {noun}: {name:.200}"));
        let found = self
            .find_unlisted(kind, name, client)
            .or_else(|| self.find_for_app(kind, name, client));
        found.ok_or_else(|| failure.unwrap_or_else(unknown))
    }

    /// A server that has an endpoint's names to itself also gets those that it doesn't list. Where
    /// policy hides anything it doesn't, so that hidden and missing answer alike.
    fn find_unlisted(&self, kind: ListKind, name: &str, client: &Client) -> Option<Found<'_>> {
        let backend = only(self.backends())
            .filter(|backend| self.is_transparent() || !backend.naming.is_prefixed())?;
        let is_listed = self
            .known_table(backend, kind, client)
            .is_some_and(|table| table.lists(name));
        (!is_listed && !self.is_restricted(backend, kind)).then_some((backend, None))
    }

    /// An MCP App's page calls its server's tools by their own names.
    fn find_for_app(&self, kind: ListKind, name: &str, client: &Client) -> Option<Found<'_>> {
        let with_tool = self
            .backends()
            .filter(|_| kind == ListKind::Tools && !self.is_transparent())
            .filter_map(|backend| {
                let tools = self
                    .known_table(backend, kind, client)
                    .filter(|tools| tools.lists(name))?;
                let has_apps = tools.has_apps
                    || self
                        .known_table(backend, ListKind::Resources, client)?
                        .has_apps;
                let entry = tools
                    .entries
                    .iter()
                    .find(|entry| *entry.original == *name)?;
                (has_apps && self.permits(backend, kind, name))
                    .then(|| (backend, Some(entry.clone())))
            });
        only(with_tool)
    }

    /// The server of a URI, and the URI as that server knows it.
    pub(super) async fn find_uri(
        &self,
        uri: &str,
        client: &Client,
    ) -> Result<(&Arc<Backend>, String), Failure> {
        let not_found = |why: &str| {
            Failure::new(
                code::RESOURCE_NOT_FOUND,
                format!("Resource not found: {uri:.500}{why}"),
            )
            .with_data(json!({ "uri": uri }))
        };
        let backends = || self.backends_for(ListKind::Resources);
        let is_bare = |backend: &&Arc<Backend>| self.is_transparent() || backend.mark.is_none();
        let lists_it = |backend: &Arc<Backend>| {
            self.known_table(backend, ListKind::Resources, client)
                .is_some_and(|table| table.lists(uri))
        };
        // An unprefixed server's own URI may look like another's qualified one.
        let qualified = only(
            backends()
                .filter(|backend| !is_bare(backend))
                .filter_map(|backend| Some((backend, backend.mark.as_ref()?.restore(uri)?))),
        );
        let (backend, original) = match (
            qualified.filter(|_| !backends().filter(is_bare).any(lists_it)),
            only(backends()).filter(is_bare),
        ) {
            (Some(found), _) => found,
            (None, Some(sole)) => (sole, uri.to_owned()),
            (None, None) => match self.claimants(uri, client).await.as_deref() {
                Some([one]) => (*one, uri.to_owned()),
                Some([]) => (
                    only(backends().filter(is_bare)).ok_or_else(|| not_found(""))?,
                    uri.to_owned(),
                ),
                Some(_) => {
                    return Err(not_found(
                        "; several servers have it, so use the URI that resources/list gives",
                    ));
                }
                None => {
                    return Err(not_found(
                        "; not every server's resources are known, so use the URI that resources/list gives",
                    ));
                }
            },
        };
        if self.permits_uri(backend, &original) {
            Ok((backend, original))
        } else {
            Err(not_found(""))
        }
    }

    /// The permitted servers that list a bare URI or a template for it; `None` if one's lists are unknown.
    async fn claimants(&self, uri: &str, client: &Client) -> Option<Vec<&Arc<Backend>>> {
        let (resources, templates) = tokio::join!(
            self.parts(ListKind::Resources, client),
            self.parts(ListKind::Templates, client)
        );
        let mut claimants = Vec::new();
        for ((backend, resources), (_, templates)) in resources.into_iter().zip(templates) {
            let resources = backend.table(&resources.ok()?.items, ListKind::Resources, false);
            let templates = backend.table(&templates.ok()?.items, ListKind::Templates, false);
            let expands = templates
                .entries
                .iter()
                .any(|entry| *entry.original == *uri || template_matches(&entry.original, uri));
            claimants.extend(
                ((resources.lists(uri) || expands) && self.permits_uri(backend, uri))
                    .then_some(backend),
            );
        }
        Some(claimants)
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

/// Turns a call of the call tool into the call that it names.
fn unwrap_call(call: &mut Call) -> Result<(), Failure> {
    let outer = call
        .request
        .get(Field::Arguments)
        .map(|outer| outer.pick(["name", "arguments"]));
    let Some([Some(name), arguments]) = outer.transpose().map_err(Failure::invalid_request)? else {
        return Err(Failure::invalid_params(format!(
            "{CALL_TOOL} needs the \"name\" of a tool"
        )));
    };
    let (name, arguments) = (
        name.share(),
        arguments.map_or("{}".into(), |arguments| arguments.share()),
    );
    call.request.set(Field::Name, name);
    call.request.set(Field::Arguments, arguments);
    call.request.commit();
    Ok(())
}
