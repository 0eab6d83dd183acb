//! What is wrong with a configuration, and where.

use std::{fmt, io, path::PathBuf};

use serde::de::{Expected, Unexpected};

use super::{excerpt, spelling, tree::Origin};

/// Why a configuration could not be loaded. It never holds a secret.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read.
    #[error("can't read {}: {source}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// The cause.
        source: io::Error,
    },
    /// A file says something that can't be accepted.
    #[error("{}:{line}:{column}: {message}\n{line:>5} | {excerpt}", path.display())]
    Invalid {
        /// The file.
        path: PathBuf,
        /// The line, from 1.
        line: usize,
        /// The column in characters, from 1.
        column: usize,
        /// The cause and its remedy.
        message: String,
        /// The offending text, with values that may be secret masked.
        excerpt: String,
    },
}

/// An error on its way up, gathering its position and the keys above it.
#[derive(Debug)]
pub(super) struct Problem {
    message: String,
    origin: Option<Origin>,
    keys: Vec<String>,
}

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            origin: None,
            keys: Vec::new(),
        }
    }

    pub fn misspelt(key: &str, meant: &str) -> Self {
        Self::new(format!("unknown key `{key}`; did you mean `{meant}`?"))
    }

    /// Gives the position, unless a closer one is known.
    pub fn at(mut self, origin: &Origin) -> Self {
        self.origin.get_or_insert_with(|| origin.clone());
        self
    }

    pub fn under(mut self, key: &str) -> Self {
        self.keys.insert(0, key.to_owned());
        self
    }

    /// The cause and its position on one line, for a server that fails alone.
    pub fn summary(&self) -> String {
        match &self.origin {
            Some(Origin { source, offset }) => {
                let (line, ..) = source.line_at(*offset);
                format!("{self} ({}:{line})", source.path.display())
            }
            None => self.to_string(),
        }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        let message = problem.to_string();
        let (path, line, column, excerpt) = problem
            .origin
            .map(|Origin { source, offset }| {
                let (line, text, within) = source.line_at(offset);
                let column = text[..within].chars().count() + 1;
                let excerpt = excerpt::masked(text, within, source.format, &message);
                (source.path.clone(), line, column, excerpt)
            })
            .unwrap_or_default();
        Self::Invalid {
            path,
            line,
            column,
            message,
            excerpt,
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.keys.is_empty() {
            write!(formatter, "{}: ", self.keys.join("."))?;
        }
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Problem {}

/// Serde's own wording quotes the value that it found, which may be a secret in the wrong place.
impl serde::de::Error for Problem {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(message.to_string())
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let found = match found {
            Unexpected::Map => "a map",
            Unexpected::Seq => "a list",
            Unexpected::Unit => "nothing",
            _ => "a single value",
        };
        Self::new(format!("expected {expected}, found {found}"))
    }

    fn invalid_value(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::new(format!("expected {expected}"))
    }

    fn unknown_variant(word: &str, known: &'static [&'static str]) -> Self {
        Self::new(match spelling::near_miss(word, known.iter().copied()) {
            Some(meant) => format!("unknown value `{word}`; did you mean `{meant}`?"),
            None => format!("expected one of: {}", known.join(", ")),
        })
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Self {
        match spelling::suggestion(key, known) {
            Some(meant) => Self::misspelt(key, meant),
            None => Self::new(format!(
                "unknown key `{key}`; the keys here are: {}",
                known.join(", ")
            )),
        }
    }

    fn missing_field(key: &'static str) -> Self {
        Self::new(format!("the key `{key}` is missing"))
    }
}
