//! An authenticated caller, as policy sees it.

use std::{fmt, sync::Arc, time::SystemTime};

use serde_json::{Map, Value};

/// Who is calling. The default is the one anonymous principal.
#[derive(Default)]
pub(crate) struct Principal {
    /// What sessions, parked calls and tasks belong to: `key:NAME`, `jwt:SUBJECT`, or empty.
    pub id: Arc<str>,
    pub key: Option<String>,
    pub subject: Option<String>,
    pub groups: Vec<String>,
    pub scopes: Vec<String>,
    /// A token's claims. An API key has its name as `sub`.
    pub claims: Map<String, Value>,
    pub expires: Option<SystemTime>,
    /// A digest of the key or issuer setting that admitted it, which a reload may take away.
    pub admitted_by: [u8; 32],
}

impl Principal {
    pub fn is_anonymous(&self) -> bool {
        self.id.is_empty()
    }

    /// Finds a claim by its whole name, or else by a dotted path.
    pub fn claim(&self, name: &str) -> Option<&Value> {
        self.claims.get(name).or_else(|| {
            let mut path = name.split('.');
            let first = self.claims.get(path.next()?)?;
            path.try_fold(first, |value, key| value.get(key))
        })
    }
}

/// Claims may be personal, so only the id is shown.
impl fmt::Debug for Principal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Principal").field(&self.id).finish()
    }
}
