//! Log severities.

use super::{Failure, Json, Message, notice};

const NAMES: [&str; 8] = [
    "debug",
    "info",
    "notice",
    "warning",
    "error",
    "critical",
    "alert",
    "emergency",
];

/// Ordered from the most verbose to the most severe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Level(u8);

impl Level {
    pub const DEBUG: Self = Self(0);

    pub fn named(name: &str) -> Option<Self> {
        NAMES
            .iter()
            .position(|known| *known == name)
            .map(|index| Self(index as u8))
    }

    pub fn read(value: Option<Json>) -> Result<Self, Failure> {
        value
            .and_then(|value| Self::named(&value.as_str()?))
            .ok_or_else(|| {
                Failure::invalid_params(format!(
                    "Invalid log level; use one of {}",
                    NAMES.join(", ")
                ))
            })
    }

    /// The level of a log message; `None` for any other notice.
    pub fn of(message: &Message) -> Option<Self> {
        (message.method() == notice::LOG)
            .then(|| Self::read(message.body().get("level")).unwrap_or(Self::DEBUG))
    }

    pub fn as_str(self) -> &'static str {
        NAMES[usize::from(self.0)]
    }
}
