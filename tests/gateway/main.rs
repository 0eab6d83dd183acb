//! End-to-end tests: the real binary, through real sockets and pipes.

#![cfg(test)]

pub mod support;

mod access;
mod cli;
mod config;
mod embedding;
mod observe;
mod rest;
mod search;
