//! All that flows from server to client, for every pair of eras.

mod asks;
mod changes;
mod logging;
mod park;
mod races;
mod resumption;
mod retry;
mod stateless;
mod tasks;
