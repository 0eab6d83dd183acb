//! Every client reaches every server, and each side gets what its transport and revision need.

mod capabilities;
mod front;
mod input;
mod matrix;
mod modern;
mod revisions;
mod transparency;
mod upstreams;
