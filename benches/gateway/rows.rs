//! The table of what is measured, with the goals.

use crate::{
    setup::{Auth, Back, Front, Setup},
    work::Work,
};

pub struct Row {
    pub name: &'static str,
    pub setup: Setup,
    pub kind: Kind,
}

pub enum Kind {
    /// Load on Trunkline, nginx and the peers in turn.
    Calls(Goal),
    /// Load on Trunkline as set up and as `base`, with the most that each figure's ratio should be.
    Against {
        base: Setup,
        figures: &'static [(Figure, Option<f64>)],
    },
    /// One figure of each gateway, with the most that Trunkline's should be.
    Footprint(Probe, Option<f64>),
}

#[derive(Clone, Copy)]
pub enum Goal {
    None,
    /// CPU for a call, as a multiple of nginx's.
    Nginx(f64),
    P99Millis(f64),
}

#[derive(Clone, Copy)]
pub enum Figure {
    Cpu,
    Throughput,
    Median,
    PeakMemory,
    Ready,
}

#[derive(Clone, Copy)]
pub enum Probe {
    /// Seconds added to the median call, over a direct connection.
    AddedLatency,
    /// Seconds from starting the process.
    Ready,
    /// Resident bytes.
    IdleMemory,
    /// Resident bytes for each session.
    SessionMemory,
}

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

const SMALL: Setup = Setup {
    front: Front::Legacy,
    back: Back::Legacy,
    work: Work::Echo,
    connections: 32,
    servers: 1,
    tools: 10,
    shared: false,
    tls: false,
    auth: Auth::None,
    two_cores: false,
};

/// For each call path that has no goal of its own.
const ANY_PATH: Goal = Goal::Nginx(2.5);
const WITHIN_15_PERCENT: &[(Figure, Option<f64>)] = &[(Figure::Cpu, Some(1.15))];
const LINEAR: &[(Figure, Option<f64>)] = &[
    (Figure::Cpu, Some(10.0)),
    (Figure::Median, Some(10.0)),
    (Figure::PeakMemory, Some(10.0)),
];
const LINEAR_FROM_START: &[(Figure, Option<f64>)] = &[
    (Figure::Cpu, Some(10.0)),
    (Figure::Ready, Some(10.0)),
    (Figure::PeakMemory, Some(10.0)),
];
const SCALING: &[(Figure, Option<f64>)] = &[(Figure::Throughput, None), (Figure::Cpu, None)];

#[rustfmt::skip]
pub fn all() -> Vec<Row> {
    use {Goal::Nginx, Kind::{Calls, Footprint}};

    let row = |name, setup, kind| Row { name, setup, kind };
    let path = |front, back| Setup { front, back, ..SMALL };
    let small = |work| Setup { work, ..SMALL };
    let large = |work| Setup { work, connections: 4, ..SMALL };
    let list = |servers, tools| Setup { servers, tools, ..large(Work::List) };
    let against = |base, figures| Kind::Against { base, figures };
    let fleet = Setup { servers: 100, tools: 100, ..SMALL };

    vec![
        row("small call, legacy session",          SMALL,                                       Calls(Nginx(1.8))),
        row("small call, modern on both sides",    path(Front::Modern, Back::Modern),           Calls(Nginx(1.9))),
        row("small call, upstream answers in SSE", path(Front::Legacy, Back::SseReplies),       Calls(Nginx(1.8))),
        row("stdio, a process for each session",   path(Front::Legacy, Back::Stdio),            Calls(Nginx(1.5))),
        row("stdio, one shared process",           Setup { shared: true, back: Back::Stdio, ..SMALL }, Calls(Nginx(1.1))),
        row("1 MiB text result with escapes",      large(Work::Text { bytes: MIB }),            Calls(Nginx(1.7))),
        row("tools/list, 10 servers of 100 tools", list(10, 100),                               Calls(Nginx(1.0))),

        row("modern client, legacy HTTP server",   path(Front::Modern, Back::Legacy),           Calls(ANY_PATH)),
        row("legacy client, modern HTTP server",   path(Front::Legacy, Back::Modern),           Calls(ANY_PATH)),
        row("modern client, legacy stdio server",  path(Front::Modern, Back::Stdio),            Calls(ANY_PATH)),
        row("legacy client, modern stdio server",  path(Front::Legacy, Back::ModernStdio),      Calls(ANY_PATH)),
        row("HTTP+SSE client",                     path(Front::Sse, Back::Legacy),              Calls(ANY_PATH)),
        row("HTTP+SSE server",                     path(Front::Legacy, Back::Sse),              Calls(ANY_PATH)),
        row("serve --stdio",                       path(Front::Stdio, Back::Legacy),            Calls(ANY_PATH)),
        row("TLS upstream",                        Setup { tls: true, ..SMALL },                Calls(ANY_PATH)),
        row("REST operation",                      path(Front::Legacy, Back::Rest),             Calls(ANY_PATH)),
        row("REST operation, 1 MiB of text",       Setup { back: Back::Rest, ..large(Work::Text { bytes: MIB }) }, Calls(Goal::None)),
        row("1 MiB of arguments",                  large(Work::Store { bytes: MIB }),           Calls(ANY_PATH)),
        row("1 MiB base64 image",                  large(Work::Image { bytes: MIB }),           Calls(ANY_PATH)),
        row("call with 100 progress notices",      small(Work::Progress { steps: 100 }),        Calls(ANY_PATH)),
        row("session opened and closed",           small(Work::Session { calls: 0 }),           Calls(Goal::None)),
        row("session opened for one call",         small(Work::Session { calls: 1 }),           Calls(Goal::None)),
        row("one change to 10,000 streams, each",  small(Work::Announce { streams: 10_000 }),   Calls(Goal::None)),
        row("call, 100 servers of 100 tools",      fleet,                                       Calls(ANY_PATH)),
        row("tools/list, 100 servers of 100 tools", list(100, 100),                             Calls(ANY_PATH)),
        row("search_tools over 10,000 tools",      Setup { work: Work::Search, connections: 1, ..fleet }, Calls(Goal::P99Millis(2.0))),

        row("API key against none",                Setup { auth: Auth::ApiKey, ..SMALL },       against(SMALL, WITHIN_15_PERCENT)),
        row("JWT against none",                    Setup { auth: Auth::Jwt, ..SMALL },          against(SMALL, WITHIN_15_PERCENT)),
        row("growth: 10 MiB result against 1 MiB", large(Work::Text { bytes: 10 * MIB }),       against(large(Work::Text { bytes: MIB }), LINEAR)),
        row("growth: 10,000 tools against 1,000",  list(10, 1000),                              against(list(10, 100), LINEAR_FROM_START)),
        row("two cores (one shared with the load) against one", Setup { two_cores: true, ..SMALL }, against(SMALL, SCALING)),

        row("latency added on one connection",     Setup { connections: 1, ..SMALL },           Footprint(Probe::AddedLatency, None)),
        row("start to ready, 10 HTTP servers",     list(10, 100),                               Footprint(Probe::Ready, Some(0.050))),
        row("idle memory",                         SMALL,                                       Footprint(Probe::IdleMemory, Some((12 * MIB) as f64))),
        row("memory for a session holding its GET stream", SMALL,                               Footprint(Probe::SessionMemory, Some((29 * KIB) as f64))),
    ]
}
