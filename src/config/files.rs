//! Reads the files that a configuration is made of, and tells when they have changed.

use std::{
    collections::BTreeMap,
    fs::File,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    io::{self, Read},
    path::{Path, PathBuf},
};

use super::Secret;

const LARGEST: u64 = 64 << 20;

/// The files that one load read, and what it noticed on the way.
///
/// Changes are found by content: a file watch would die when Kubernetes swaps a ConfigMap's
/// symlink, and a modification time can stay the same.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Files {
    /// No hash for a file that could not be read.
    hashes: BTreeMap<PathBuf, Option<u64>>,
    pub(super) credentials: Vec<Secret>,
    /// What was passed over.
    pub(crate) warnings: Vec<String>,
}

impl Files {
    /// A file's text. Bytes that aren't text become U+FFFD, which only values in use are refused for.
    pub(super) fn read(&mut self, path: &Path) -> io::Result<String> {
        let content = read(path);
        // A pipe can be read only once.
        if content.is_err() || path.is_file() {
            self.hashes
                .insert(path.into(), content.as_deref().ok().map(hash));
        }
        Ok(encoding_rs::UTF_8.decode(&content?).0.into_owned())
    }

    /// Adds a file that another part of the gateway reads.
    pub(super) fn watch(&mut self, path: &Path) {
        let content = read(path);
        self.hashes
            .insert(path.into(), content.as_deref().ok().map(hash));
    }

    pub(super) fn log_warnings(&self) {
        for warning in &self.warnings {
            tracing::warn!("{warning}");
        }
    }

    /// The same files as they are now.
    pub(crate) fn current(&self) -> Self {
        let mut current = self.clone();
        for path in self.hashes.keys() {
            current.watch(path);
        }
        current
    }
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    File::open(path)?
        .take(LARGEST + 1)
        .read_to_end(&mut content)?;
    if content.len() as u64 > LARGEST {
        return Err(io::Error::other("it is larger than 64 MiB"));
    }
    Ok(content)
}

fn hash(content: &[u8]) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(content)
}
