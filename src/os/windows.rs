//! Windows: job objects, console events, and `.cmd` launchers.

use std::{
    env,
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
    process::{ExitCode, ExitStatus},
    time::Duration,
};

use process_wrap::tokio::{ChildWrapper, CommandWrap, JobObject, KillOnDrop};
use tokio::{
    process::{ChildStderr, ChildStdin, ChildStdout, Command},
    signal::windows,
    time::timeout,
};

use super::{Signal, Usage};

pub(crate) const BROWSER: &str = "explorer";

/// Here it would let another program take the port.
pub(crate) const REUSES_ADDRESS: bool = false;

pub(crate) fn settings_folder(home: &Path) -> PathBuf {
    env::var_os("APPDATA").map_or_else(|| home.join("AppData/Roaming"), PathBuf::from)
}

/// Files take the access rules of their folder.
pub(crate) fn permissions(_mode: u32) -> Option<fs::Permissions> {
    None
}

pub(crate) fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)
}

pub(crate) fn open_private_log(path: &Path) -> io::Result<fs::File> {
    fs::File::options()
        .read(true)
        .append(true)
        .create(true)
        .open(path)
}

pub(crate) fn usage() -> Usage {
    Usage::default()
}

pub(crate) fn prepare() -> Option<ExitCode> {
    None
}

pub(crate) struct Signals(windows::CtrlC, windows::CtrlClose, windows::CtrlBreak);

impl Signals {
    pub fn new() -> io::Result<Self> {
        Ok(Self(
            windows::ctrl_c()?,
            windows::ctrl_close()?,
            windows::ctrl_break()?,
        ))
    }

    pub async fn next(&mut self) -> Signal {
        tokio::select! {
            _ = self.0.recv() => Signal::Stop,
            _ = self.1.recv() => Signal::Stop,
            _ = self.2.recv() => Signal::Reload,
        }
    }
}

/// Starts process trees that don't outlive the gateway: a job ends when its last handle closes.
#[derive(Default)]
pub(crate) struct Spawner {}

impl Spawner {
    /// `npx` is really `npx.cmd`, which only a search by `PATHEXT` finds.
    pub fn program(name: &str) -> OsString {
        which::which(name).map_or_else(|_| name.into(), Into::into)
    }

    pub fn spawn(&self, command: Command) -> io::Result<ProcessTree> {
        let mut command = CommandWrap::from(command);
        command
            .wrap(KillOnDrop)
            .wrap(JobObject)
            .spawn()
            .map(ProcessTree)
    }
}

/// A child and its descendants, in one job.
pub(crate) struct ProcessTree(Box<dyn ChildWrapper>);

impl ProcessTree {
    pub fn take_pipes(&mut self) -> Option<(ChildStdout, ChildStdin, ChildStderr)> {
        let child = &mut self.0;
        Some((
            child.stdout().take()?,
            child.stdin().take()?,
            child.stderr().take()?,
        ))
    }

    /// Waits for the child itself.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.0.inner_mut().wait().await
    }

    /// A job holds every descendant, so nothing has to be noted before the input closes.
    pub async fn release_input(&mut self) {}

    /// There is no polite request beyond the closed input.
    pub async fn end(mut self, patience: Duration) {
        let _ = timeout(patience, self.wait()).await;
        let _ = self.0.start_kill();
        let _ = self.wait().await;
    }
}
