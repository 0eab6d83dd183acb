//! What the gateway can tell about itself and its servers.

use std::sync::Arc;

use futures_util::future::join_all;
use serde_json::{Value, value::RawValue};

use super::Gateway;
use crate::{
    config::Isolation,
    observe::{ServerState, ServerStatus, Status},
    route::Backend,
    upstream::Profile,
    wire::{Abilities, Capabilities, Era, ListKind},
};

impl Gateway {
    /// Whether the gateway should be sent traffic: its servers have had their time to start, every
    /// `required` one is up, and it isn't shutting down.
    pub fn is_ready(&self) -> bool {
        let backends = &self.core().topology.load().backends;
        let is_ready = |backend: &Arc<Backend>| {
            backend.server.is_ready()
                && (!backend.config.required
                    || backend.server.report().condition.state == ServerState::Up)
        };
        let was_ready = self.0.was_ready.get().is_some();
        // A server that a reload adds doesn't take a working gateway out of service.
        let ready = backends
            .iter()
            .filter(|backend| backend.config.required || !was_ready)
            .all(is_ready);
        if ready {
            let _ = self.0.was_ready.set(());
        }
        ready && !self.0.front.bridge.flights.is_draining()
    }

    /// Waits until a server's first start, with its lists, has succeeded or failed.
    pub async fn settled(&self, server: &str) {
        let server = self
            .core()
            .topology
            .load()
            .backend(server)
            .map(|backend| backend.server.clone());
        if let Some(server) = server {
            server.settled().await;
        }
    }

    /// A snapshot of the gateway and its servers.
    pub fn status(&self) -> Status {
        let mut servers: Vec<_> = self
            .core()
            .topology
            .load()
            .backends
            .iter()
            .map(|backend| self.server_status(backend))
            .collect();
        withhold_clashes(&mut servers);
        Status {
            version: env!("CARGO_PKG_VERSION"),
            endpoint: self
                .0
                .initial
                .public_url
                .as_ref()
                .or(self.0.bound.get().map(|(url, _)| url))
                .map(|url| format!("{}/mcp", url.trim_end_matches('/'))),
            ready: self.is_ready(),
            sessions: self.0.front.registry.session_count(),
            reload_error: self.0.reload_error.lock().clone(),
            servers: servers.into_iter().map(|(status, _)| status).collect(),
        }
    }

    /// One server's part of the status, without looking for names that others have too.
    pub(crate) fn status_of(&self, server: &str) -> Option<ServerStatus> {
        Some(
            self.server_status(self.core().topology.load().backend(server)?)
                .0,
        )
    }

    fn server_status(&self, backend: &Backend) -> (ServerStatus, Vec<Arc<str>>) {
        let report = backend.server.report();
        let mut withheld = Vec::new();
        let mut tool_names = Vec::new();
        let mut definitions = |kind| {
            let (shown, left_out) = backend.exhibit(kind);
            withheld.extend(left_out);
            tool_names.extend(
                shown
                    .iter()
                    .filter(|_| kind == ListKind::Tools)
                    .map(|(name, _)| name.clone()),
            );
            shown
                .iter()
                .map(|(_, text)| serde_json::from_slice::<Box<RawValue>>(text).unwrap_or_default())
                .collect()
        };
        let last_error = report.condition.last_fault.map(|fault| {
            self.core()
                .context
                .observer
                .mask(&fault.to_string())
                .into_owned()
        });
        let status = ServerStatus {
            name: backend.name().to_string(),
            state: report.condition.state,
            transport: report.transport,
            revision: report.revision.map(|revision| revision.as_str()),
            isolation: match backend.config.isolation {
                Isolation::Session => "session",
                Isolation::Pooled => "pooled",
                Isolation::Shared => "shared",
            },
            processes: report.processes,
            links: report.links,
            startup: report.condition.startup,
            last_error,
            last_stderr: report.last_words,
            tools: definitions(ListKind::Tools),
            prompts: definitions(ListKind::Prompts),
            resources: definitions(ListKind::Resources),
            templates: definitions(ListKind::Templates),
            withheld,
        };
        (status, tool_names)
    }

    /// Each server's tools, unfiltered, as it shows them in either era to a client that can do
    /// nothing and to one that can do everything.
    pub(crate) async fn tool_definitions(&self) -> Vec<(String, Result<Vec<Value>, String>)> {
        let topology = self.core().topology.load_full();
        let of = async |backend: &Arc<Backend>| {
            let mut definitions = Vec::new();
            for (era, abilities) in [Era::Modern, Era::Legacy]
                .into_iter()
                .flat_map(|era| [(era, Abilities::empty()), (era, Abilities::all())])
            {
                let profile = Profile {
                    era,
                    capabilities: Capabilities::only(abilities),
                    credentials: None,
                };
                let list = backend
                    .server
                    .catalog_list(&profile, ListKind::Tools, false)
                    .await
                    .map_err(|fault| fault.to_string())?;
                definitions.extend(
                    serde_json::from_slice::<Vec<Value>>(list.items.0.root().raw())
                        .map_err(|error| error.to_string())?,
                );
            }
            Ok(definitions)
        };
        let lists: Vec<_> = topology.backends.iter().map(&of).collect();
        topology
            .backends
            .iter()
            .map(|backend| backend.name().to_string())
            .zip(join_all(lists).await)
            .collect()
    }
}

/// Moves tools whose name another server also has from the shown to the withheld.
fn withhold_clashes(servers: &mut [(ServerStatus, Vec<Arc<str>>)]) {
    let mut counts = foldhash::HashMap::<_, usize>::default();
    for name in servers.iter().flat_map(|(_, names)| names) {
        *counts.entry(name.clone()).or_default() += 1;
    }
    for (status, names) in servers {
        let clashes = |name: &&Arc<str>| counts.get(*name).is_some_and(|count| *count > 1);
        status.withheld.extend(
            names
                .iter()
                .filter(clashes)
                .map(|name| format!("{name}: another server has that name too")),
        );
        let mut names = names.iter();
        status
            .tools
            .retain(|_| !names.next().as_ref().is_some_and(clashes));
    }
}
