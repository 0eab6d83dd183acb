//! JSON files that carry a version and are replaced in one step.

use std::{
    fs,
    io::{self, Write},
    path::Path,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::os;

#[derive(Clone, Copy)]
pub(crate) enum Readers {
    Owner = 0o600,
    Anyone = 0o644,
}

#[derive(Serialize)]
struct Versioned<'a, T> {
    version: u32,
    #[serde(flatten)]
    content: &'a T,
}

pub(crate) fn decode<T: DeserializeOwned>(text: &[u8], version: u32) -> io::Result<T> {
    #[derive(Deserialize)]
    struct Head {
        version: u32,
    }

    // The parser's own message may quote a secret.
    let malformed = |error: serde_json::Error| {
        io::Error::other(format!(
            "it is malformed at line {}, column {}",
            error.line(),
            error.column()
        ))
    };
    let found = serde_json::from_slice::<Head>(text)
        .map_err(malformed)?
        .version;
    if found != version {
        return Err(io::Error::other(format!(
            "it has version {found}, and this release reads version {version}"
        )));
    }
    serde_json::from_slice(text).map_err(malformed)
}

pub(crate) fn write<T: Serialize + DeserializeOwned>(
    path: &Path,
    version: u32,
    content: &T,
    readers: Readers,
) -> io::Result<()> {
    let mut text = serde_json::to_vec_pretty(&Versioned { version, content })?;
    text.push(b'\n');
    // Content can be too deeply nested to read back, and must not replace a good file.
    decode::<T>(&text, version)?;
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let mut builder = tempfile::Builder::new();
    if let Some(permissions) = os::permissions(readers as u32) {
        builder.permissions(permissions);
    }
    let mut file = builder.tempfile_in(path.parent().unwrap_or(&path))?;
    file.write_all(&text)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
