//! Links to servers, and who owns them.
//!
//! A [`Server`] places each [`Call`] on a `Link`, which is one conversation with that server over a
//! `Transport`. What the server says about the call comes back as [`Events`]; what it says outside
//! any call goes to a [`Feed`].

mod backoff;
mod call;
mod census;
mod context;
mod dial;
mod direct;
mod events;
mod fault;
mod feed;
mod health;
mod http;
mod link;
mod lists;
pub(crate) mod oauth;
mod owner;
mod peer;
mod process;
mod rest;
mod server;
mod slot;
mod transport;

pub(crate) use self::{
    call::{Call, Client, Credentials, Profile},
    context::Context,
    dial::Embedded,
    direct::Direct,
    events::{Ask, Event, Events, Origin, Sink},
    fault::{Fault, explain},
    feed::{Reader, Reading},
    link::{Description, Topic, Watcher},
    lists::{Items, List},
    owner::{Bequest, Owner, Remains},
    server::{Affinity, Answer, Keeps, Placement, Server, Subscription},
};
