//! The digest by which a credential is known, so that the credential itself is never kept.

use std::hash::{Hash, Hasher};

use aws_lc_rs::{constant_time, digest};

/// A SHA-256 digest that compares in constant time.
#[derive(Clone, Copy, Eq)]
pub(super) struct Fingerprint(pub [u8; 32]);

impl Fingerprint {
    pub fn of(credential: &[u8]) -> Self {
        let mut bytes = [0; 32];
        bytes.copy_from_slice(digest::digest(&digest::SHA256, credential).as_ref());
        Self(bytes)
    }
}

impl PartialEq for Fingerprint {
    fn eq(&self, other: &Self) -> bool {
        constant_time::verify_slices_are_equal(&self.0, &other.0).is_ok()
    }
}

impl Hash for Fingerprint {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(&self.0);
    }
}
