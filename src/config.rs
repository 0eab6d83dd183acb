//! The native schema, and the loading of files into it.
//!
//! Each file is parsed into a tree that remembers its lines (`syntax`), mapped onto the native
//! keys (`dialect`) and has its `variables` expanded. The trees are merged, and only then given
//! types (`decode`) and checked (`validate`), so every error can point at its line.

mod assemble;
mod decode;
mod dialect;
mod error;
mod excerpt;
mod files;
mod locations;
mod loops;
mod schema;
mod secrets;
mod spelling;
mod syntax;
mod tree;
mod validate;
mod variables;

use std::{path::Path, str::FromStr};

pub use self::{error::Error, schema::*, syntax::Format};
pub(crate) use self::{
    files::Files,
    locations::{client_files, default_file},
    secrets::{is_opaque, names_credential, secret_parts},
};
use self::{syntax::Source, tree::Node};

impl Config {
    /// Reads files of any supported dialect and merges them, later ones over earlier ones.
    pub fn load(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self, Error> {
        let mut files = Files::default();
        Self::load_through(&mut files, paths).inspect(|_| files.log_warnings())
    }

    /// Reads one configuration from text. Relative paths start at the current folder.
    pub fn parse(text: &str, format: Format) -> Result<Self, Error> {
        let mut files = Files::default();
        let tree = dialect::read(Source::inline(text, format), &mut files)?;
        files.log_warnings();
        Ok(assemble::config(tree, &mut files)?)
    }

    /// Like [`Config::load`], and leaves in `files` all that was read, even on failure.
    pub(crate) fn load_through(
        files: &mut Files,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<Self, Error> {
        let mut merged: Option<Node> = None;
        for path in paths {
            let path = path.as_ref();
            let text = files.read(path).map_err(|source| Error::Read {
                path: path.into(),
                source,
            })?;
            let tree = dialect::read(Source::file(path, text), files)?;
            match &mut merged {
                Some(earlier) => assemble::overlay(earlier, tree),
                None => merged = Some(tree),
            }
        }
        merged.map_or_else(
            || Ok(Self::default()),
            |tree| Ok(assemble::config(tree, files)?),
        )
    }

    /// The JSON Schema of the native configuration.
    pub fn json_schema() -> serde_json::Value {
        schemars::schema_for!(Self).to_value()
    }
}

/// Reads YAML or JSON.
impl FromStr for Config {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse(text, Format::of_text(text))
    }
}
