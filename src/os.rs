//! Everything that is specific to an operating system.

#[cfg_attr(unix, path = "os/unix.rs")]
#[cfg_attr(windows, path = "os/windows.rs")]
mod system;
mod usage;

pub(crate) use usage::usage;

pub(crate) use system::{
    BROWSER, REUSES_ADDRESS, Signals, Spawner, ask_to_end, create_private_folder, is_alive,
    open_private_log, permissions, prepare, settings_folder,
};

/// What the system asks of the gateway.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Signal {
    Stop,
    Reload,
}

/// A child together with its descendants.
pub(crate) type ProcessTree = Box<dyn process_wrap::tokio::ChildWrapper>;
