//! Tool definitions pinned at review.
