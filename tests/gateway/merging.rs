//! Many servers behind one endpoint: names, URIs, lists and extensions.

mod catalog;
mod extensions;
mod names;
mod uris;
