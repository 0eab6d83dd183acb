//! Linux and macOS: process groups, signals, and the duties of PID 1.

use std::{
    env,
    ffi::OsString,
    fs,
    io::{self, Write},
    os::unix::{
        fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{self, ChildStdin, ExitCode, Stdio},
    sync::OnceLock,
};

use process_wrap::tokio::{CommandWrap, ProcessGroup};
use rustix::process::{self as sys, Pid, Resource, WaitOptions};
use tokio::{
    process::Command,
    signal::unix::{self, SignalKind},
};

use super::{ProcessTree, Signal};

/// The program that opens a URL.
pub(crate) const BROWSER: &str = if cfg!(target_os = "macos") {
    "open"
} else {
    "xdg-open"
};

/// Lets a restarted gateway bind its address at once.
pub(crate) const REUSES_ADDRESS: bool = true;

/// Where applications keep their settings.
pub(crate) fn settings_folder(home: &Path) -> PathBuf {
    if cfg!(target_os = "macos") {
        return home.join("Library/Application Support");
    }
    env::var_os("XDG_CONFIG_HOME").map_or_else(|| home.join(".config"), PathBuf::from)
}

pub(crate) fn permissions(mode: u32) -> Option<fs::Permissions> {
    Some(fs::Permissions::from_mode(mode))
}

pub(crate) fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new()
        .mode(0o700)
        .recursive(true)
        .create(path)
}

/// Opens a file for appending. A new one is for its owner alone.
pub(crate) fn open_private_log(path: &Path) -> io::Result<fs::File> {
    fs::File::options()
        .mode(0o600)
        .append(true)
        .create(true)
        .open(path)
}

/// Readies the process. As PID 1 it runs the gateway as a child, and returns its exit code.
pub(crate) fn prepare() -> Option<ExitCode> {
    let mut limit = sys::getrlimit(Resource::Nofile);
    limit.current = Some(limit.maximum.unwrap_or(u64::MAX).min(1 << 20));
    // macOS refuses its own stated maximum; the inherited limit then stands.
    let _ = sys::setrlimit(Resource::Nofile, limit);
    sys::getpid().is_init().then(|| {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_io()
            .build();
        runtime
            .and_then(|runtime| runtime.block_on(act_as_init()))
            .unwrap_or_else(|error| {
                eprintln!("error: could not start as PID 1: {error}");
                ExitCode::FAILURE
            })
    })
}

/// Reaps orphans from a process of its own, where it can't take an exit status that the gateway
/// is waiting for.
async fn act_as_init() -> io::Result<ExitCode> {
    let mut signals = Signals::new()?;
    let mut exits = unix::signal(SignalKind::child())?;
    let mut command = process::Command::new(env::current_exe()?);
    let gateway = Pid::from_child(&command.args(env::args_os().skip(1)).spawn()?);
    loop {
        tokio::select! {
            signal = signals.next() => {
                let signal = if signal == Signal::Stop { sys::Signal::TERM } else { sys::Signal::HUP };
                let _ = sys::kill_process(gateway, signal);
            }
            _ = exits.recv() => while let Ok(Some((pid, status))) = sys::wait(WaitOptions::NOHANG) {
                if pid == gateway {
                    return Ok(ExitCode::from(status.exit_status().unwrap_or(1) as u8));
                }
            }
        }
    }
}

pub(crate) struct Signals([unix::Signal; 3]);

impl Signals {
    pub fn new() -> io::Result<Self> {
        let [terminate, interrupt, hangup] = [
            SignalKind::terminate(),
            SignalKind::interrupt(),
            SignalKind::hangup(),
        ]
        .map(unix::signal);
        Ok(Self([terminate?, interrupt?, hangup?]))
    }

    pub async fn next(&mut self) -> Signal {
        let [terminate, interrupt, hangup] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => Signal::Stop,
            _ = interrupt.recv() => Signal::Stop,
            _ = hangup.recv() => Signal::Reload,
        }
    }
}

/// Collects process groups from its input, and ends those still listed when the input closes,
/// which it does however the gateway dies. A parent-death signal would reach only the wrapper of
/// a server such as `npx`.
const WATCHDOG: &str = r#"exec 3<&0; {
    groups=$(awk '$1 == "+" { live[$2] } $1 == "-" { delete live[$2] } END { for (g in live) print "-" g }')
    [ -z "$groups" ] || { kill -s TERM -- $groups; sleep 1; kill -s KILL -- $groups; }
} <&3 &"#;

/// Starts process trees that don't outlive the gateway.
#[derive(Default)]
pub(crate) struct Spawner {
    watchdog: OnceLock<Option<ChildStdin>>,
}

impl Spawner {
    pub fn program(name: &str) -> OsString {
        name.into()
    }

    pub fn spawn(&self, command: Command) -> io::Result<ProcessTree> {
        self.watchdog.get_or_init(|| {
            let warn = |error: &io::Error| {
                tracing::warn!("children may outlive a killed gateway: /bin/sh: {error}")
            };
            start_watchdog().inspect_err(warn).ok()
        });
        let tree = CommandWrap::from(command)
            .wrap(ProcessGroup::leader())
            .spawn()?;
        self.tell_watchdog('+', tree.id());
        Ok(tree)
    }

    /// Forgets a tree that has ended, since its id may be given out again.
    pub fn ended(&self, id: Option<u32>) {
        self.tell_watchdog('-', id);
    }

    fn tell_watchdog(&self, sign: char, id: Option<u32>) {
        if let (Some(mut input), Some(id)) = (self.watchdog.get().and_then(Option::as_ref), id) {
            let _ = input.write_all(format!("{sign} {id}\n").as_bytes());
        }
    }
}

fn start_watchdog() -> io::Result<ChildStdin> {
    let mut shell = process::Command::new("/bin/sh");
    shell
        .args(["-c", WATCHDOG])
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .process_group(0);
    let mut shell = shell
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    let input = shell.stdin.take();
    shell.wait()?;
    input.ok_or(io::ErrorKind::BrokenPipe.into())
}

pub(crate) fn ask_to_end(tree: &ProcessTree) {
    let _ = tree.signal(sys::Signal::TERM.as_raw());
}

/// Whether any process of the tree is left. The probe also wakes a stopped one, so that it can end.
pub(crate) fn is_alive(tree: &mut ProcessTree) -> bool {
    let _ = tree.inner_mut().try_wait();
    tree.signal(sys::Signal::CONT.as_raw()).is_ok()
}
