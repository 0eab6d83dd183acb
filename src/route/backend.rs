//! A server as callers meet it: under its prefix, behind its filters.

use std::{collections::BTreeSet, sync::Arc};

use foldhash::HashMap;
use http::{HeaderName, HeaderValue};
use parking_lot::RwLock;
use serde_json::json;

use super::{Caller, lock::Lock, names::Naming, policy::Filter, table::Table, uris::Mark};
use crate::{
    config::{CallerValue, ServerConfig},
    observe::{Observer, Operation},
    upstream::{Client, Credentials, Fault, Items, Placement, Profile, Server},
    wire::{Failure, ListKind, Method},
};

pub(crate) struct Backend {
    pub server: Arc<Server>,
    /// The whole entry. The server's own copy may be older in the parts that only routing reads.
    pub config: ServerConfig,
    pub(super) naming: Naming,
    pub(super) mark: Option<Mark>,
    pub(super) lock: Option<Arc<Lock>>,
    pub(super) observer: Arc<Observer>,
    /// For tools, prompts and resources.
    filters: [Filter; 3],
    /// By the address of the items, which the table keeps from being reused, and by transparency.
    tables: RwLock<HashMap<(usize, ListKind, bool), Arc<Table>>>,
    operations: RwLock<HashMap<Method, Arc<Operation>>>,
}

impl Backend {
    pub(super) fn new(
        server: Arc<Server>,
        config: ServerConfig,
        max_name_length: usize,
        lock: Option<Arc<Lock>>,
        observer: Arc<Observer>,
    ) -> Result<Self, globset::Error> {
        let prefix = config.prefix_for(server.name());
        let filters = [
            Filter::new(config.tools.allow.as_deref(), &config.tools.deny)?,
            Filter::new(config.prompts.allow.as_deref(), &config.prompts.deny)?,
            Filter::new(config.resources.allow.as_deref(), &config.resources.deny)?,
        ];
        let naming = Naming::new(prefix, max_name_length);
        let mark = Mark::new(prefix);
        Ok(Self {
            server,
            config,
            naming,
            mark,
            lock,
            observer,
            filters,
            tables: Default::default(),
            operations: Default::default(),
        })
    }

    pub fn name(&self) -> &Arc<str> {
        self.server.name()
    }

    /// Whether the server's own filters let an item through, by its original name or URI.
    pub(super) fn offers(&self, kind: ListKind, original: &str) -> bool {
        let filter = &self.filters[kind.announced_as() as usize];
        if kind.is_named() {
            filter.permits(original)
        } else {
            filter.permits_uri(original)
        }
    }

    pub(super) fn is_filtered(&self, kind: ListKind) -> bool {
        let guards_tools = self.lock.is_some() || !self.config.tools.overrides.is_empty();
        !self.filters[kind.announced_as() as usize].is_open()
            || kind == ListKind::Tools && guards_tools
    }

    /// What callers are shown of a list. It is built once for each distinct list.
    pub(super) fn table(
        &self,
        items: &Arc<Items>,
        kind: ListKind,
        transparent: bool,
    ) -> Arc<Table> {
        let key = (Arc::as_ptr(items).addr(), kind, transparent);
        if let Some(table) = self.tables.read().get(&key) {
            return table.clone();
        }
        let table = Arc::new(Table::new(self, items, kind, transparent));
        let mut tables = self.tables.write();
        tables.retain(|_, table| table.is_current());
        tables.entry(key).or_insert(table).clone()
    }

    /// The merged endpoint's definitions, and what is withheld from it and why.
    pub fn exhibit(&self, kind: ListKind) -> (Vec<(Arc<str>, bytes::Bytes)>, Vec<String>) {
        let Some(table) = self
            .server
            .latest_items(kind)
            .map(|items| self.table(&items, kind, false))
        else {
            return Default::default();
        };
        let shown = table
            .entries
            .iter()
            .map(|entry| (entry.exposed.clone(), entry.definition.clone()));
        // An owner's own link may list what the catalog doesn't.
        let tables = self.tables.read();
        let in_use = tables
            .iter()
            .filter(|((_, of, _), table)| *of == kind && table.is_current());
        let withheld: BTreeSet<_> = in_use.flat_map(|(_, table)| &table.withheld).collect();
        (shown.collect(), withheld.into_iter().cloned().collect())
    }

    pub(super) fn operation(&self, method: Method) -> Arc<Operation> {
        let known = self.operations.read().get(&method).cloned();
        known.unwrap_or_else(|| {
            let operation = self
                .observer
                .metrics
                .operation(method.name(), Some(self.name()), None);
            self.operations
                .write()
                .entry(method)
                .or_insert(operation)
                .clone()
        })
    }

    pub(super) fn placement(&self, caller: &Caller, client: &Client) -> Result<Placement, Fault> {
        Ok(Placement {
            owner: caller.owner.clone(),
            profile: Profile::new(client, self.credentials(caller)?),
        })
    }

    /// A caller that lacks a forwarded value is refused, not served as somebody else.
    fn credentials(&self, caller: &Caller) -> Result<Option<Arc<Credentials>>, Fault> {
        let forward = &self.config.forward;
        if forward.headers.is_empty() && forward.env.is_empty() {
            return Ok(None);
        }
        let read = |source: &CallerValue| {
            let claim = source
                .claim
                .as_deref()
                .and_then(|claim| caller.principal.claim(claim));
            let claim = claim.filter(|value| !value.is_null());
            let claim = claim.map(|value| {
                value
                    .as_str()
                    .map_or_else(|| value.to_string(), str::to_owned)
            });
            let value =
                claim.or_else(|| caller.header(source.header.as_deref()?).map(str::to_owned));
            let value =
                value.filter(|value| !value.is_empty() && !value.contains(char::is_control));
            value
                .map(|value| format!("{}{value}", source.prefix))
                .ok_or_else(|| {
                    Fault::Unauthorized(match (&source.header, &source.claim) {
                        (Some(header), _) => {
                            format!("it needs the header {header} on your request")
                        }
                        (_, claim) => format!(
                            "it needs the claim {} in your token",
                            claim.as_deref().unwrap_or_default()
                        ),
                    })
                })
        };
        let mut credentials = Credentials::default();
        for (name, source) in &forward.headers {
            let header = HeaderName::try_from(name)
                .ok()
                .zip(HeaderValue::from_bytes(read(source)?.as_bytes()).ok());
            credentials.headers.push(
                header.ok_or_else(|| {
                    Fault::Unauthorized(format!("{name} can't be sent as a header"))
                })?,
            );
        }
        for (name, source) in &forward.env {
            credentials.env.push((name.clone(), read(source)?));
        }
        Ok(Some(Arc::new(credentials)))
    }

    /// The error that a client sees: the server, the cause, and whether the call may have run.
    pub(super) fn failure(&self, fault: &Fault) -> Failure {
        let verdict = if fault.may_have_run() {
            ". The call may have run"
        } else {
            ""
        };
        let message = format!("Server \"{}\": {fault}{verdict}", self.name());
        let data = json!({ "server": self.name(), "reason": fault.label(), "mayHaveRun": fault.may_have_run() });
        Failure::internal(fault.label(), self.observer.mask(&message)).with_data(data)
    }
}
