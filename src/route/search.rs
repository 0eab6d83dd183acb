//! BM25 ranking of tools.
