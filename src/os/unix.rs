//! Linux and macOS: private files, signals, and the duties of PID 1.

mod procfs;
mod tree;
mod watchdog;

use std::{
    env, fs, io,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    process::{self, ExitCode},
};

use rustix::process::{self as sys, Pid, Resource, WaitOptions};
use tokio::signal::unix::{self, SignalKind};

pub(crate) use self::{
    procfs::usage,
    tree::{ProcessTree, Spawner},
};
use super::Signal;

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
