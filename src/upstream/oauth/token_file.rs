//! The file that logins are kept in, shared by every process of one user.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

use aws_lc_rs::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use super::OAuthError;
use crate::{
    os,
    stored::{self, Readers},
};

const VERSION: u32 = 1;

/// What an issuer granted, and to which client.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Tokens {
    pub issuer: Option<String>,
    pub client_id: String,
    /// From dynamic registration. A configured secret is not copied here.
    pub client_secret: Option<String>,
    pub scopes: Vec<String>,
    pub access_token: String,
    pub refresh_token: Option<String>,
    /// Seconds since the Unix epoch.
    pub received_at: u64,
    pub expires_in: Option<u64>,
}

#[derive(Default, Serialize, Deserialize)]
struct Content {
    logins: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    server: String,
    url: String,
    tokens: Tokens,
}

/// One server's place in the file. Its tokens are bound to its URL, and go to no other.
#[derive(Clone)]
pub(super) struct TokenFile {
    path: Option<PathBuf>,
    server: String,
    url: String,
}

impl TokenFile {
    pub fn new(path: Option<&Path>, server: &str, url: &str) -> Self {
        Self {
            path: path.map(Path::to_owned).or_else(default_path),
            server: server.into(),
            url: url.into(),
        }
    }

    pub async fn load(&self) -> Result<Option<Tokens>, OAuthError> {
        if self.path.is_none() {
            return Ok(None);
        }
        self.blocking(|file, path| {
            let entry = read(path)?
                .logins
                .into_iter()
                .find(|entry| file.owns(entry));
            Ok(entry.map(|entry| entry.tokens))
        })
        .await
    }

    /// Replaces the server's tokens, or with `None` removes them.
    pub async fn save(&self, tokens: Option<Tokens>) -> Result<(), OAuthError> {
        self.blocking(|file, path| {
            let _writing = lock(path, "lock")?;
            let mut content = read(path)?;
            content.logins.retain(|entry| !file.owns(entry));
            let Self { server, url, .. } = file.clone();
            content.logins.extend(tokens.map(|tokens| Entry {
                server,
                url,
                tokens,
            }));
            stored::write(path, VERSION, &content, Readers::Owner)
        })
        .await
    }

    /// Waits until no other process is replacing this server's tokens. An issuer that sees a
    /// refresh token twice takes it for theft, and revokes the login.
    pub async fn reserve(&self) -> Result<fs::File, OAuthError> {
        let name = hex::encode(&digest(&SHA256, self.server.as_bytes()).as_ref()[..8]);
        self.blocking(move |_, path| lock(path, &format!("{name}.lock")))
            .await
    }

    fn owns(&self, entry: &Entry) -> bool {
        entry.server == self.server && entry.url == self.url
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self, &Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T, OAuthError> {
        let no_home = OAuthError::Unusable("there is no home directory; set `gateway.tokenFile`");
        let path = self.path.clone().ok_or(no_home)?;
        let file = self.clone();
        let target = path.clone();
        let done = tokio::task::spawn_blocking(move || work(&file, &target)).await;
        done.map_err(io::Error::other)
            .flatten()
            .map_err(|error| OAuthError::File {
                path,
                cause: error.to_string(),
            })
    }
}

fn default_path() -> Option<PathBuf> {
    let state = env::var_os("XDG_STATE_HOME")
        .map(PathBuf::from)
        .filter(|path| path.is_absolute());
    let state = state.or_else(|| Some(env::home_dir()?.join(".local/state")))?;
    Some(state.join("trunkline/tokens.json"))
}

fn read(path: &Path) -> io::Result<Content> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Content::default()),
        text => stored::decode(&text?, VERSION),
    }
}

/// Locks a file beside `path`, since `path` itself is replaced by each write.
fn lock(path: &Path, extension: &str) -> io::Result<fs::File> {
    os::create_private_folder(path.parent().unwrap_or(path))?;
    let file = os::open_private_log(&path.with_added_extension(extension))?;
    file.lock()?;
    Ok(file)
}
