//! End-to-end tests: the real binary, through real sockets and pipes.

mod access;
mod cli;
mod config;
mod embedding;
mod observe;
mod rest;
mod search;
