//! Everything that is specific to an operating system.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
use self::unix as system;
#[cfg(windows)]
use self::windows as system;

pub(crate) use system::{
    BROWSER, ProcessTree, REUSES_ADDRESS, Signals, Spawner, create_private_folder,
    open_private_log, permissions, prepare, settings_folder, usage,
};

/// What the system asks of the gateway.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Signal {
    Stop,
    Reload,
}

/// What this process uses, as far as the system says.
#[derive(Default)]
pub(crate) struct Usage {
    pub cpu_seconds: Option<f64>,
    pub resident_bytes: Option<f64>,
    pub virtual_bytes: Option<f64>,
    pub threads: Option<f64>,
    pub open_files: Option<f64>,
    pub max_files: Option<f64>,
}
