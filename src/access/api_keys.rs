//! Named API keys.

use std::{collections::BTreeMap, sync::Arc};

use foldhash::HashMap;
use serde_json::Map;

use super::{SetupError, fingerprint::Fingerprint};
use crate::{config::Secret, route::Principal};

#[derive(Default)]
pub(super) struct ApiKeys(HashMap<Fingerprint, Arc<Principal>>);

impl ApiKeys {
    pub fn new(configured: &BTreeMap<String, Secret>) -> Result<Self, SetupError> {
        let mut keys = HashMap::default();
        for (name, key) in configured {
            let fingerprint = fingerprint(name, key)?;
            let principal = Principal {
                id: format!("key:{name}").into(),
                key: Some(name.clone()),
                claims: Map::from_iter([("sub".into(), name.as_str().into())]),
                admitted_by: fingerprint.0,
                ..Principal::default()
            };
            if let Some(other) = keys.insert(fingerprint, Arc::new(principal)) {
                let other = other.key.clone().unwrap_or_default();
                return Err(SetupError::SharedKey(other, name.clone()));
            }
        }
        Ok(Self(keys))
    }

    pub fn holder(&self, fingerprint: &Fingerprint) -> Option<&Arc<Principal>> {
        self.0.get(fingerprint)
    }
}

fn fingerprint(name: &str, Secret(key): &Secret) -> Result<Fingerprint, SetupError> {
    // A key read from a file ends in a line break, which no header can carry.
    let key = key.trim_ascii();
    let mut fingerprint = Fingerprint::of(key.as_bytes());
    if let Some(digest) = key.strip_prefix("sha256:") {
        hex::decode_to_slice(digest, &mut fingerprint.0)
            .map_err(|_| SetupError::BadDigest(name.into()))?;
    }
    if fingerprint == Fingerprint::of(b"") {
        return Err(SetupError::EmptyKey(name.into()));
    }
    Ok(fingerprint)
}
