//! The figures of each server. Its gauges end with it, so a removed server raises no alert.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
};

use metrics::{Counter, Label};
use parking_lot::Mutex;

use super::{
    exposition::Exposition,
    held::{Held, Level},
    series::{self, Series, text_label},
};

#[derive(Clone)]
pub(crate) struct ServerMetrics(Arc<Figures>);

struct Figures {
    label: Label,
    links: Level,
    processes: Level,
    up: AtomicBool,
    withheld: AtomicUsize,
    retired: AtomicBool,
    restarts: Counter,
    catalog_hits: Counter,
    catalog_misses: Counter,
}

impl ServerMetrics {
    pub(crate) fn link(&self) -> Held {
        self.0.links.hold()
    }

    pub(crate) fn process(&self) -> Held {
        self.0.processes.hold()
    }

    pub(crate) fn restarted(&self) {
        self.0.restarts.increment(1);
    }

    pub(crate) fn set_up(&self, up: bool) {
        self.0.up.store(up, Relaxed);
    }

    pub(crate) fn catalog(&self, hit: bool) {
        let lookups = if hit {
            &self.0.catalog_hits
        } else {
            &self.0.catalog_misses
        };
        lookups.increment(1);
    }

    pub(crate) fn set_withheld(&self, tools: usize) {
        self.0.withheld.store(tools, Relaxed);
    }

    /// Ends this server's gauges. A successor of the same name keeps its own.
    pub(crate) fn retire(&self) {
        self.0.retired.store(true, Relaxed);
    }
}

#[derive(Default)]
pub(super) struct Servers(Mutex<Vec<Weak<Figures>>>);

impl Servers {
    pub(super) fn add(&self, series: &Series, name: &str) -> ServerMetrics {
        let label = text_label("server", name);
        let lookups = |result: &'static str| {
            series.counter(
                series::CATALOG_LOOKUPS,
                vec![label.clone(), Label::new("result", result)],
            )
        };
        let figures = Arc::new(Figures {
            links: Level::timed(series.histogram(series::LINK_SESSIONS, vec![label.clone()])),
            processes: Level::default(),
            up: AtomicBool::new(false),
            withheld: AtomicUsize::new(0),
            retired: AtomicBool::new(false),
            restarts: series.counter(series::RESTARTS, vec![label.clone()]),
            catalog_hits: lookups("hit"),
            catalog_misses: lookups("miss"),
            label,
        });
        let mut servers = self.0.lock();
        servers.retain(|server| server.strong_count() > 0);
        servers.push(Arc::downgrade(&figures));
        ServerMetrics(figures)
    }

    pub(super) fn write(&self, text: &mut Exposition) {
        let servers: Vec<_> = self.0.lock().iter().filter_map(Weak::upgrade).collect();
        let mut gauge = |name, help, read: fn(&Figures) -> usize| {
            let mut by_name = BTreeMap::new();
            for server in servers
                .iter()
                .filter(|server| !server.retired.load(Relaxed))
            {
                *by_name.entry(server.label.clone()).or_default() += read(server);
            }
            text.gauges(name, help, by_name);
        };
        gauge(
            "trunkline_server_up",
            "1 if the server answered when it was last tried.",
            |server| server.up.load(Relaxed).into(),
        );
        gauge("trunkline_links", "Open links to the server.", |server| {
            server.links.count()
        });
        gauge(
            "trunkline_processes",
            "Child processes of the server.",
            |server| server.processes.count(),
        );
        gauge(
            "trunkline_withheld_tools",
            "Tools that are not offered, for a clash of names or by the lock file.",
            |server| server.withheld.load(Relaxed),
        );
    }
}
