//! What stands on each side of a gateway in one measurement.

use clap::ValueEnum;

use crate::work::Work;

pub const LEGACY_REVISION: &str = "2025-11-25";
pub const SSE_REVISION: &str = "2024-11-05";
pub const MODERN_REVISION: &str = "2026-07-28";

/// How the client speaks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Front {
    /// Streamable HTTP with a session for each connection.
    Legacy,
    Modern,
    /// HTTP+SSE.
    Sse,
    /// One legacy session, with all calls on one pipe.
    Stdio,
}

/// How the upstream speaks.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Back {
    /// Streamable HTTP with sessions, answering in JSON.
    Legacy,
    /// The same, answering in SSE.
    SseReplies,
    Modern,
    /// HTTP+SSE.
    Sse,
    Stdio,
    ModernStdio,
    /// Plain HTTP endpoints, declared as operations.
    Rest,
}

impl Back {
    pub fn is_stdio(self) -> bool {
        matches!(self, Self::Stdio | Self::ModernStdio)
    }

    pub fn is_modern(self) -> bool {
        matches!(self, Self::Modern | Self::ModernStdio)
    }

    /// Its spelling in the upstream's paths and arguments.
    pub fn name(self) -> String {
        let value = self.to_possible_value().unwrap_or_default();
        value.get_name().to_owned()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Auth {
    None,
    ApiKey,
    Jwt,
}

#[derive(Clone, Copy)]
pub struct Setup {
    pub front: Front,
    pub back: Back,
    pub work: Work,
    /// Calls in flight, each on its own connection where the transport has them.
    pub connections: usize,
    pub servers: usize,
    /// The tools of each server.
    pub tools: usize,
    /// One stdio process serves every session.
    pub shared: bool,
    /// The upstream is reached over TLS.
    pub tls: bool,
    pub auth: Auth,
    /// The gateway may also use the load's core.
    pub two_cores: bool,
}

impl Setup {
    /// The nearest thing that a byte forwarder can carry: one HTTP server, spoken to in its own era.
    pub fn forwarded(self) -> Self {
        let (front, back) = match self.back {
            Back::Modern | Back::ModernStdio => (Front::Modern, Back::Modern),
            Back::SseReplies => (Front::Legacy, Back::SseReplies),
            Back::Legacy | Back::Sse | Back::Stdio | Back::Rest => (Front::Legacy, Back::Legacy),
        };
        let work = match self.work {
            Work::Search | Work::Announce { .. } => Work::Echo,
            work => work,
        };
        Self {
            front,
            back,
            work,
            servers: 1,
            tools: self.servers * self.tools,
            auth: Auth::None,
            ..self
        }
    }
}
