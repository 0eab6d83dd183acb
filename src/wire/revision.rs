//! The protocol's revisions and its two eras.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Revision {
    Nov2024,
    Mar2025,
    Jun2025,
    Nov2025,
    Jul2026,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Era {
    /// A handshake, sessions, and requests from server to client.
    Legacy,
    /// None of those: each request stands alone.
    Modern,
}

impl Revision {
    /// Newest first.
    pub const ALL: [Self; 5] = [
        Self::Jul2026,
        Self::Nov2025,
        Self::Jun2025,
        Self::Mar2025,
        Self::Nov2024,
    ];

    pub fn parse(text: &[u8]) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|revision| revision.as_str().as_bytes() == text)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Nov2024 => "2024-11-05",
            Self::Mar2025 => "2025-03-26",
            Self::Jun2025 => "2025-06-18",
            Self::Nov2025 => "2025-11-25",
            Self::Jul2026 => "2026-07-28",
        }
    }

    pub fn era(self) -> Era {
        if self >= Self::Jul2026 {
            Era::Modern
        } else {
            Era::Legacy
        }
    }
}

impl Era {
    pub fn latest(self) -> Revision {
        match self {
            Self::Legacy => Revision::Nov2025,
            Self::Modern => Revision::Jul2026,
        }
    }

    pub fn other(self) -> Self {
        match self {
            Self::Legacy => Self::Modern,
            Self::Modern => Self::Legacy,
        }
    }
}
