//! Isolation stays bounded, and faults stay contained.

mod chaos;
mod isolation;
mod limits;
mod processes;
mod recovery;
mod shutdown;
mod soak;
mod timeouts;
