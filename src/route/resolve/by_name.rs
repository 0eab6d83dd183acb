//! Finding a tool's or prompt's server, by the tables and never by splitting the name.

use std::sync::Arc;

use futures_util::{StreamExt, stream::FuturesUnordered};

use super::only;
use crate::{
    route::{Backend, Reach, table::Entry},
    upstream::Client,
    wire::{Failure, ListKind},
};

/// A server, and its entry unless the name is one that it doesn't list.
type Found<'a> = (&'a Arc<Backend>, Option<Arc<Entry>>);

impl Reach<'_> {
    fn candidates<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Arc<Backend>> {
        let possible = self
            .topology
            .backends
            .iter()
            .filter(move |backend| self.is_transparent() || backend.naming.may_own(name));
        possible.filter(|backend| self.sees(backend.name()))
    }

    /// Looks in the lists at hand. A name that two servers have is nobody's.
    pub(super) fn find_known(
        &self,
        kind: ListKind,
        name: &str,
        client: &Client,
    ) -> Option<Found<'_>> {
        only(self.candidates(name).filter_map(|backend| {
            let entry = self.known_table(backend, kind, client)?.get(name)?.clone();
            self.permits(backend, kind, &entry.original)
                .then_some((backend, Some(entry)))
        }))
    }

    /// Brings the lists up to date first, waiting for a server that is starting.
    pub(super) async fn find_afresh(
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
                .map_err(|fault| backend.failure(&fault.before_the_call()))
        };
        let mut refreshes = FuturesUnordered::new();
        let mut failure = None;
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
}
