//! The gateway as an OAuth client of a server.
