//! End-to-end tests: the real binary, through real sockets and pipes.

#![cfg(test)]

pub mod support;

mod access;
mod cli;
mod config;
mod containment;
mod embedding;
mod eras;
mod merging;
mod observe;
mod protocol;
mod rest;
mod search;
