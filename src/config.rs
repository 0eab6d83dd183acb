//! The native schema, and the loading of files into it.

mod schema;

pub use schema::*;
