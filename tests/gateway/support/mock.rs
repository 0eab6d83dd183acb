//! A test's handle on a mock server of any transport.

mod listener;
mod streams;
mod web;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio_util::task::AbortOnDropHandle;

use self::web::Web;
use super::{eventually, is_running, merged, shared::server::Home};

/// A server's transport and era.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Stdio,
    ModernStdio,
    DualStdio,
    /// Legacy, with sessions and SSE replies.
    Http,
    /// Legacy, with sessions and JSON replies.
    JsonHttp,
    /// Legacy, without sessions.
    Sessionless,
    ModernHttp,
    DualHttp,
    /// As `Http`. The gateway needs `certificate()` as its `SSL_CERT_FILE`.
    Https,
    /// HTTP+SSE.
    Sse,
}

impl Kind {
    pub const ALL: [Self; 10] = [
        Self::Stdio,
        Self::ModernStdio,
        Self::DualStdio,
        Self::Http,
        Self::JsonHttp,
        Self::Sessionless,
        Self::ModernHttp,
        Self::DualHttp,
        Self::Https,
        Self::Sse,
    ];
    /// Stdio and streamable HTTP in each era.
    pub const ERAS: [Self; 4] = [Self::Stdio, Self::Http, Self::ModernStdio, Self::ModernHttp];

    pub fn is_stdio(self) -> bool {
        matches!(self, Self::Stdio | Self::ModernStdio | Self::DualStdio)
    }

    pub fn is_modern(self) -> bool {
        matches!(self, Self::ModernStdio | Self::ModernHttp)
    }

    fn switches(self) -> Value {
        match self {
            Self::Stdio | Self::Http | Self::Https => json!({}),
            Self::ModernStdio | Self::ModernHttp => json!({"era": "modern"}),
            Self::DualStdio | Self::DualHttp => json!({"era": "dual"}),
            Self::JsonHttp => json!({"json": true}),
            Self::Sessionless => json!({"sessionless": true}),
            Self::Sse => json!({"revision": "2024-11-05"}),
        }
    }
}

pub struct Mock {
    pub kind: Kind,
    /// The endpoint of an HTTP mock.
    pub url: String,
    web: Arc<Web>,
    _serving: Option<AbortOnDropHandle<()>>,
    directory: TempDir,
}

impl Mock {
    pub async fn start(kind: Kind) -> Self {
        Self::with(kind, json!({})).await
    }

    /// Starts a mock with some of `Switches` set, in camel case.
    pub async fn with(kind: Kind, switches: Value) -> Self {
        let directory = TempDir::new().unwrap();
        let home = Home(directory.path().into());
        fs::write(home.0.join("journal"), "").unwrap();
        fs::write(home.0.join("switches.json"), kind.switches().to_string()).unwrap();
        let web = Web::new(home, kind);
        let (url, serving) = match kind.is_stdio() {
            true => (String::new(), None),
            false => listener::serve(&web).await,
        };
        let mock = Self {
            kind,
            url,
            web,
            _serving: serving,
            directory,
        };
        mock.set(switches);
        mock
    }

    /// Changes switches, for every link and from the next message on.
    pub fn set(&self, switches: Value) {
        let path = self.path("switches.json");
        let draft = self.path("draft");
        let current = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        fs::write(&draft, merged(current, switches).to_string()).unwrap();
        fs::rename(draft, path).unwrap();
        // A misspelt switch should fail here, in the test.
        self.web.home.switches();
    }

    /// This server's entry in `mcpServers`.
    pub fn entry(&self) -> Value {
        if !self.kind.is_stdio() {
            return json!({"url": self.url});
        }
        let program = Path::new(env!("CARGO_BIN_EXE_trunkline")).with_file_name("examples/mock");
        assert!(program.exists(), "run `cargo build --example mock` first");
        json!({"command": program, "args": [self.directory.path()]})
    }

    /// That entry with more settings.
    pub fn entry_with(&self, settings: Value) -> Value {
        merged(self.entry(), settings)
    }

    /// The entry of a stdio mock that runs as the child of a wrapper, as under `npx`.
    pub fn wrapped_entry(&self) -> Value {
        let args = json!([
            "-c",
            r#""$0" "$1"; exit"#,
            self.entry()["command"],
            self.directory.path()
        ]);
        json!({"command": "sh", "args": args})
    }

    pub fn certificate(&self) -> PathBuf {
        self.path("certificate.pem")
    }

    /// Lets whatever waits for this gate go on.
    pub fn open(&self, gate: &str) {
        fs::write(self.path(gate), "").unwrap();
    }

    /// Every message received, with its `link` and `headers`, and entries with an `event`: `open`
    /// and `close` for links, `cancel` for requests, and `GET`, `POST` and `DELETE` for HTTP.
    pub fn journal(&self) -> Vec<Value> {
        let text = fs::read(self.path("journal")).unwrap_or_default();
        let entries = serde_json::Deserializer::from_slice(&text).into_iter();
        entries.map_while(Result::ok).collect()
    }

    /// Keeps no journal from now on, for long runs.
    pub fn stop_journal(&self) {
        fs::remove_file(self.path("journal")).unwrap();
    }

    /// The entries with this method or event.
    pub fn seen(&self, what: &str) -> Vec<Value> {
        let mut entries = self.journal();
        entries.retain(|entry| entry["method"] == what || entry["event"] == what);
        entries
    }

    /// The calls of this tool.
    pub fn calls(&self, tool: &str) -> Vec<Value> {
        let mut calls = self.seen("tools/call");
        calls.retain(|call| call["params"]["name"] == tool);
        calls
    }

    /// Waits for the `count`th entry with this method or event.
    pub async fn sees(&self, count: usize, what: &str) -> Value {
        let awaited = format!("{what} number {count} at the server");
        eventually(&awaited, async || {
            self.seen(what).into_iter().nth(count - 1)
        })
        .await
    }

    /// The links that are open: process ids, or session ids.
    pub fn links(&self) -> Vec<String> {
        if !self.kind.is_stdio() {
            let mut sessions = self.web.sessions.lock();
            sessions.retain(|_, session| !session.link.crashed.is_cancelled());
            return sessions.keys().cloned().collect();
        }
        let mut started = super::column(&self.seen("open").into(), "link");
        started.retain(|pid| self.is_child(pid));
        started
    }

    /// Kills a process, or forgets a session.
    pub fn kill(&self, link: &str) {
        if let Some(session) = self.web.sessions.lock().remove(link) {
            session.link.crashed.cancel();
        }
        self.signal(link, Signal::KILL);
    }

    /// Announces a change of tools on every link.
    pub async fn announce(&self) {
        for link in self.links() {
            self.signal(&link, Signal::USR1);
        }
        for link in self.web.links() {
            link.announce("tools").await;
        }
    }

    fn signal(&self, link: &str, signal: Signal) {
        if self.is_child(link) {
            kill_process(Pid::from_raw(link.parse().unwrap()).unwrap(), signal).ok();
        }
    }

    /// Process ids are reused, so this also checks that the process is this mock's.
    fn is_child(&self, pid: &str) -> bool {
        let arguments = fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        is_running(pid) && arguments.contains(self.directory.path().to_str().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }
}
