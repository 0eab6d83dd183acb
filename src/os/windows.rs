//! Windows: job objects, console events, and `.cmd` launchers.

use std::{
    env,
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
    process::ExitCode,
};

use process_wrap::tokio::{CommandWrap, JobObject, KillOnDrop};
use tokio::{process::Command, signal::windows};

use super::{ProcessTree, Signal};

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
pub(crate) struct Spawner;

impl Spawner {
    /// `npx` is really `npx.cmd`, which only a search by `PATHEXT` finds.
    pub fn program(name: &str) -> OsString {
        which::which(name).map_or_else(|_| name.into(), Into::into)
    }

    pub fn spawn(&self, command: Command) -> io::Result<ProcessTree> {
        CommandWrap::from(command)
            .wrap(KillOnDrop)
            .wrap(JobObject)
            .spawn()
    }

    pub fn ended(&self, _id: Option<u32>) {}
}

/// There is no polite request beyond the closed input.
pub(crate) fn ask_to_end(_tree: &ProcessTree) {}

pub(crate) fn is_alive(tree: &mut ProcessTree) -> bool {
    matches!(tree.inner_mut().try_wait(), Ok(None))
}
