//! REST APIs as tools.
