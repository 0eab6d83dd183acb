//! Merged lists, kept serialized for each distinct view of the catalog.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::OnceCell;

use super::{
    Backend, Endpoint, Reach,
    search::{self, Index},
    table::{Entry, Table, has_object_output, take_clashes},
};
use crate::{
    upstream::{Client, Fault, List},
    wire::{
        Document, Edits, Era, Failure, Json, ListKind, Message, Outcome, Request, Revision, quote,
    },
};

const MAX_VIEWS: usize = 64;

/// The most recently used first.
#[derive(Default)]
pub(super) struct Views(Mutex<Vec<Arc<View>>>);

struct View {
    key: ViewKey,
    /// Holds on to the tables, so that their addresses in the key stay theirs.
    tables: Vec<Arc<Table>>,
    /// The definitions that a search may return.
    definitions: Vec<Bytes>,
    response: Message,
    index: OnceCell<Index>,
}

#[derive(PartialEq)]
struct ViewKey {
    kind: ListKind,
    revision: Revision,
    tables: Vec<usize>,
    grants: Vec<u32>,
    endpoint: Endpoint,
}

/// One server's share of a merged list.
pub(super) type Part<'a> = (&'a Arc<Backend>, Result<Arc<List>, Fault>);

impl Reach<'_> {
    pub(super) async fn parts(&self, kind: ListKind, client: &Client) -> Vec<Part<'_>> {
        let fetch = async |backend: &Backend| {
            backend
                .server
                .list(&backend.placement(self.caller, client)?, kind, true)
                .await
        };
        let backends: Vec<_> = self.backends_for(kind).collect();
        let lists: Vec<_> = backends.iter().map(|backend| fetch(backend)).collect();
        backends
            .iter()
            .copied()
            .zip(join_all(lists).await)
            .collect()
    }

    /// The whole list, on one page.
    pub async fn list(&self, kind: ListKind, request: &Request, client: &Client) -> Outcome {
        if request
            .message
            .body()
            .get("cursor")
            .is_some_and(|cursor| !cursor.is_null() && !cursor.is(""))
        {
            return Err(Failure::invalid_params(
                "Invalid cursor: lists come whole, so ask without one",
            ));
        }
        let parts = self.parts(kind, client).await;
        let failed: Vec<_> = parts
            .iter()
            .filter_map(|(backend, list)| Some((backend, list.as_ref().err()?)))
            .collect();
        // An empty list would hide that the caller has to do something.
        let is_fatal = |fault: &Fault| {
            matches!(fault, Fault::Unauthorized(_))
                || self.is_transparent() && !matches!(fault, Fault::Starting)
        };
        if let Some((backend, fault)) = failed
            .iter()
            .find(|(_, fault)| failed.len() == parts.len() && is_fatal(fault))
        {
            return Err(backend.failure(fault));
        }
        let mut response = self.view(kind, client.revision, &parts).response.clone();
        let (result, edits) = response.edit();
        if client.era() == Era::Modern {
            let remaining = parts.iter().map(|(_, list)| {
                list.as_ref()
                    .map_or(Duration::ZERO, |list| list.remaining())
            });
            let is_private = |(backend, list): &Part| {
                list.as_ref().is_ok_and(|list| list.is_private)
                    || self.is_restricted(backend, kind)
                    || self.varies_by_caller(backend)
            };
            let is_private = !self.topology.rules.is_empty() || parts.iter().any(is_private);
            let millis = remaining.min().unwrap_or_default().as_millis();
            let scope = if is_private { "private" } else { "public" };
            edits.add(
                result,
                &[format!(r#""ttlMs":{millis},"cacheScope":"{scope}""#).as_bytes()],
            );
        }
        if !failed.is_empty() {
            let errors: Vec<_> = failed
                .iter()
                .map(|(backend, fault)| backend.failure(fault).to_string())
                .collect();
            edits.add_meta(result, "trunkline/unavailable", json!(errors).to_string());
        }
        Ok(response)
    }

    fn view(&self, kind: ListKind, revision: Revision, parts: &[Part]) -> Arc<View> {
        let listed = parts
            .iter()
            .filter_map(|(backend, list)| Some((*backend, list.as_ref().ok()?)));
        let tables: Vec<_> = listed
            .map(|(backend, list)| {
                (
                    backend,
                    backend.table(&list.items, kind, self.is_transparent()),
                )
            })
            .collect();
        let key = ViewKey {
            kind,
            revision,
            tables: tables
                .iter()
                .map(|(_, table)| Arc::as_ptr(table).addr())
                .collect(),
            grants: self.grants.to_vec(),
            endpoint: self.caller.endpoint.clone(),
        };
        let known = {
            let mut views = self.topology.views.0.lock();
            let position = views.iter().position(|view| view.key == key);
            position.map(|position| {
                views[..=position].rotate_right(1);
                views[0].clone()
            })
        };
        known.unwrap_or_else(|| {
            let view = Arc::new(self.merge(key, &tables));
            let mut views = self.topology.views.0.lock();
            views.retain(|old| old.tables.iter().all(|table| table.is_current()));
            views.truncate(MAX_VIEWS - 1);
            views.insert(0, view.clone());
            view
        })
    }

    fn merge(&self, key: ViewKey, tables: &[(&Arc<Backend>, Arc<Table>)]) -> View {
        let all = tables
            .iter()
            .flat_map(|(backend, table)| table.entries.iter().map(move |entry| (*backend, entry)));
        let mut shown: Vec<_> = all
            .filter(|(backend, entry)| self.permits(backend, key.kind, &entry.original))
            .collect();
        for (backend, entry) in take_clashes(&mut shown, |(_, entry)| &entry.exposed) {
            let server = backend.name();
            let name = &entry.exposed;
            tracing::warn!(%server, "{name} is withheld: another server has that name too; give one a prefix");
        }
        let definitions: Vec<_> = shown
            .iter()
            .map(|(_, entry)| definition(entry, key.revision))
            .collect();
        let items: Vec<&[u8]> = match self.profile().and_then(|profile| profile.pinned.as_ref()) {
            Some(pinned) if key.kind == ListKind::Tools => {
                let is_pinned = shown
                    .iter()
                    .map(|(backend, entry)| pinned.matches(backend.name(), &entry.original));
                let pinned = definitions
                    .iter()
                    .zip(is_pinned)
                    .filter_map(|(text, is_pinned)| is_pinned.then_some(&text[..]));
                search::DEFINITIONS
                    .iter()
                    .map(|text| text.as_bytes())
                    .chain(pinned)
                    .collect()
            }
            _ => definitions.iter().map(|text| &text[..]).collect(),
        };
        let response = Message::result(list_object(key.kind, &items));
        let for_models = definitions
            .into_iter()
            .zip(&shown)
            .filter(|(_, (_, entry))| !entry.app_only);
        let definitions = for_models.map(|(definition, _)| definition).collect();
        let tables = tables.iter().map(|(_, table)| table.clone()).collect();
        View {
            key,
            tables,
            definitions,
            response,
            index: OnceCell::new(),
        }
    }

    /// Answers the search tool, from the tools that this caller may use.
    pub(super) async fn search(&self, arguments: Option<Json<'_>>, client: &Client) -> Outcome {
        let query = arguments.and_then(|arguments| arguments.get_str("query"));
        let query = query.ok_or_else(|| {
            Failure::invalid_params(format!("{} needs a string \"query\"", search::SEARCH_TOOL))
        })?;
        let limit = arguments.and_then(|arguments| arguments.get("limit")?.as_i64());
        let limit = limit.map_or(search::DEFAULT_LIMIT, |limit| {
            limit.clamp(1, search::MAX_LIMIT as i64) as usize
        });
        let view = self.view(
            ListKind::Tools,
            client.revision,
            &self.parts(ListKind::Tools, client).await,
        );
        let build = || {
            let view = view.clone();
            tokio::task::spawn_blocking(move || {
                Index::new(view.definitions.iter().map(|text| &text[..]))
            })
        };
        let index = view
            .index
            .get_or_try_init(build)
            .await
            .map_err(|error| Failure::internal("lost", error.to_string()))?;
        let found = index
            .search(&query, limit)
            .into_iter()
            .filter_map(|position| view.definitions.get(position));
        let found = list_object(
            ListKind::Tools,
            &found.map(|text| &text[..]).collect::<Vec<_>>(),
        );
        let found = String::from_utf8_lossy(&found);
        let text = quote(&found);
        Ok(Message::result(format!(
            r#"{{"content":[{{"type":"text","text":{text}}}],"structuredContent":{found}}}"#
        )))
    }
}

fn list_object(kind: ListKind, items: &[&[u8]]) -> Vec<u8> {
    [
        b"{\"",
        kind.member().as_bytes(),
        b"\":[",
        &items.join(&b','),
        b"]}",
    ]
    .concat()
}

/// A definition without what `revision` can't take.
fn definition(entry: &Entry, revision: Revision) -> Bytes {
    if !entry.varies_by_revision {
        return entry.definition.clone();
    }
    let document = Document::trusted(entry.definition.clone());
    let mut edits = Edits::default();
    let tool = document.root();
    // For any other revision the gateway runs the task itself.
    if revision != Revision::Nov2025
        && tool
            .path(&["execution", "taskSupport"])
            .is_some_and(|support| !support.is("forbidden"))
    {
        edits.remove(tool, &["execution"]);
    }
    if revision.era() == Era::Legacy && !has_object_output(tool) {
        edits.remove(tool, &["outputSchema"]);
    }
    edits.apply(tool)
}
