//! A child process, from its start to the end of its whole tree.

use std::{
    collections::VecDeque,
    env,
    ffi::OsString,
    io,
    process::{ExitStatus, Stdio},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    process::{ChildStderr, ChildStdin, ChildStdout, Command},
    sync::{OwnedSemaphorePermit, SetOnce},
    time::timeout,
};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Credentials, Fault, peer::Peer};
use crate::{
    os::{ProcessTree, Spawner},
    wire::LineReader,
};

const AFTER_CLOSED_INPUT: Duration = Duration::from_secs(2);
const AFTER_TERM: Duration = Duration::from_secs(3);
const LAST_WORDS: usize = 20;

/// What a child inherits, compared in upper case. The gateway's own secrets are not among them.
#[rustfmt::skip]
const BASELINE: &[&str] = &[
    "PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "TMPDIR", "TMP", "TEMP", "TZ", "LANG", "LANGUAGE",
    "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "NODE_USE_ENV_PROXY",
    "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
    "JAVA_HOME", "CARGO_HOME", "RUSTUP_HOME", "GOPATH", "GOPROXY", "PYENV_ROOT", "NVM_DIR", "VOLTA_HOME",
    "PNPM_HOME", "DOTNET_ROOT", "DOCKER_HOST", "DOCKER_CONFIG",
    "APPDATA", "LOCALAPPDATA", "USERPROFILE", "USERNAME", "HOMEDRIVE", "HOMEPATH", "SYSTEMROOT",
    "SYSTEMDRIVE", "PROGRAMFILES", "PROGRAMDATA", "COMSPEC", "PATHEXT", "WINDIR", "PROCESSOR_ARCHITECTURE",
];
const BASELINE_FAMILIES: &[&str] = &["LC_", "XDG_", "NPM_CONFIG_", "COREPACK_", "PIP_", "UV_"];
const SECRET_WORDS: &[&str] = &["TOKEN", "PASSWORD", "SECRET", "AUTH", "KEY"];

fn is_baseline(name: &OsString) -> bool {
    let name = name.to_string_lossy().to_ascii_uppercase();
    BASELINE.contains(&name.as_str())
        || BASELINE_FAMILIES
            .iter()
            .any(|family| name.starts_with(family))
            && !SECRET_WORDS.iter().any(|word| name.contains(word))
}

/// A running child. Dropping it ends the child and its descendants.
pub(super) struct Process(Arc<Life>);

pub(super) type Started = (ChildStdout, ChildStdin, Process);

#[derive(Default)]
struct Life {
    stop: CancellationToken,
    exit: SetOnce<String>,
    stderr_ended: SetOnce<()>,
    reaped: SetOnce<()>,
    last_words: Mutex<VecDeque<String>>,
    /// It has completed a handshake, so it may have work to save before it ends.
    in_service: AtomicBool,
}

impl Process {
    /// `place` is held until the tree has ended.
    pub fn start(
        peer: &Arc<Peer>,
        credentials: Option<&Credentials>,
        place: OwnedSemaphorePermit,
    ) -> Result<Started, Fault> {
        let config = &peer.config;
        let program = config.command.as_deref().unwrap_or_default();
        let mut command = Command::new(Spawner::program(program));
        command
            .args(&config.args)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
            .env_clear()
            .envs(env::vars_os().filter(|(name, _)| is_baseline(name)));
        for (name, value) in &config.env {
            match value {
                Some(value) => command.env(name, &value.0),
                None => command.env_remove(name),
            };
        }
        command.envs(
            credentials
                .iter()
                .flat_map(|given| given.env.iter().cloned()),
        );
        if let Some(directory) = &config.cwd {
            command.current_dir(directory);
        }
        let cannot_start = |cause: &dyn std::fmt::Display| {
            Fault::Unreachable(format!(
                "could not start `{program}`: {cause}; check `command`, `cwd` and PATH"
            ))
        };
        let mut tree = peer
            .context
            .spawner
            .spawn(command)
            .map_err(|error| cannot_start(&error))?;
        let (output, input, errors) = tree
            .take_pipes()
            .ok_or_else(|| cannot_start(&"it has no pipes"))?;

        let process = Self(Arc::default());
        let life = process.0.clone();
        let peer = peer.clone();
        peer.context.cleanup.clone().spawn(async move {
            let counted = (place, peer.metrics.process());
            let logging = async {
                life.log_stderr(errors, &peer).await;
                std::future::pending().await
            };
            tokio::select! {
                () = life.attend(tree, &peer) => {}
                () = logging => {}
            }
            drop(counted);
            let _ = life.reaped.set(());
        });
        Ok((output, input, process))
    }

    pub fn note_in_service(&self) {
        self.0.in_service.store(true, Relaxed);
    }

    /// Ends the child if it is dropped.
    pub fn stopper(&self) -> DropGuard {
        self.0.stop.clone().drop_guard()
    }

    pub fn has_exited(&self) -> bool {
        self.0.exit.initialized()
    }

    pub async fn exited(&self) {
        self.0.exit.wait().await;
    }

    /// Why the child's output ended.
    pub async fn cause_of_end(&self) -> String {
        let exit = timeout(Duration::from_secs(1), self.0.exit.wait()).await;
        exit.map_or("its process closed its output".into(), String::clone)
    }

    pub async fn end(&self) {
        self.0.stop.cancel();
        self.0.reaped.wait().await;
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.stop.cancel();
    }
}

impl Life {
    async fn log_stderr(&self, errors: ChildStderr, peer: &Peer) {
        let mut lines = LineReader::new(errors, 64 * 1024);
        while let Ok(Some(line)) = lines.next().await {
            let line = line.map_or("(an overlong line)".into(), |line| {
                peer.excerpt(&line, 2000)
            });
            peer.log_noise(format_args!("{line}"));
            {
                let mut last_words = self.last_words.lock();
                if last_words.len() == LAST_WORDS {
                    last_words.pop_front();
                }
                last_words.push_back(line);
            }
            tokio::task::coop::consume_budget().await;
        }
        let _ = self.stderr_ended.set(());
    }

    async fn attend(&self, mut tree: ProcessTree, peer: &Peer) {
        let status = self.stop.run_until_cancelled(tree.wait()).await;
        if let Some(status) = status {
            self.note_exit(status, peer).await;
        }
        tree.release_input().await;
        let in_service = self.in_service.load(Relaxed);
        if in_service {
            let _ = timeout(AFTER_CLOSED_INPUT, tree.wait()).await;
        }
        if self.exit.initialized() || !in_service {
            peer.last_words.lock().clone_from(&self.last_words.lock());
        }
        tree.end(if in_service {
            AFTER_TERM
        } else {
            AFTER_TERM / 6
        })
        .await;
    }

    async fn note_exit(&self, status: io::Result<ExitStatus>, peer: &Peer) {
        let _ = timeout(Duration::from_millis(100), self.stderr_ended.wait()).await;
        let status = status.map_or_else(|error| error.to_string(), |status| status.to_string());
        let last_words = Vec::from(self.last_words.lock().clone()).join(" | ");
        if !self.stop.is_cancelled() {
            tracing::warn!(server = %peer.name, last_stderr = last_words, "a process exited ({status})");
        }
        let _ = self.exit.set(format!("its process exited ({status})"));
    }
}
