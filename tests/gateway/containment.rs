//! Isolation stays bounded, and faults stay contained.

mod abandonment;
mod chaos;
mod descendants;
mod isolation;
mod limits;
mod outages;
mod processes;
mod recovery;
mod shutdown;
mod soak;
mod timeouts;
