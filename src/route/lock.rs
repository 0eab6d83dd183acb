//! The lock file: the tool definitions that were reviewed.

mod difference;

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use aws_lc_rs::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::stored::{self, Readers};

const VERSION: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub(crate) enum LockError {
    #[error("the lock file {0} does not exist; run `trunkline lock` to write it")]
    Missing(PathBuf),
    #[error("cannot read the lock file {0}: {1}; mend it, or delete it and run `trunkline lock`")]
    Read(PathBuf, io::Error),
    #[error("cannot write the lock file {0}: {1}")]
    Write(PathBuf, io::Error),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lock {
    servers: BTreeMap<String, Tools>,
}

/// A tool has several definitions when its server words it differently in each era.
type Tools = BTreeMap<String, Vec<Locked>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Locked {
    digest: String,
    /// Kept for people to review, and to say what changed. The digest decides.
    definition: Value,
}

impl Locked {
    fn new(mut definition: Value) -> Self {
        definition.sort_all_objects();
        let digest = hex::encode(digest(&SHA256, definition.to_string().as_bytes()));
        Self {
            digest: format!("sha256:{digest}"),
            definition,
        }
    }
}

impl Lock {
    pub fn load(path: &Path) -> Result<Self, LockError> {
        fs::read(path)
            .and_then(|text| stored::decode(&text, VERSION))
            .map_err(|error| match error.kind() {
                io::ErrorKind::NotFound => LockError::Missing(path.into()),
                _ => LockError::Read(path.into(), error),
            })
    }

    pub fn save(&self, path: &Path) -> Result<(), LockError> {
        stored::write(path, VERSION, self, Readers::Anyone)
            .map_err(|error| LockError::Write(path.into(), error))
    }

    /// Whether a tool may be offered as its server now defines it, and if not, what differs.
    pub fn verdict(&self, server: &str, tool_name: &str, definition: &[u8]) -> Result<(), String> {
        let offered = serde_json::from_slice(definition)
            .map_err(|error| format!("its definition cannot be compared with the lock: {error}"))?;
        match self.change(server, tool_name, &Locked::new(offered)) {
            Some(change) => Err(format!("{change}; review it, then run `trunkline lock`")),
            None => Ok(()),
        }
    }

    /// Replaces a server's tools, and describes each change.
    pub fn record(&mut self, server: &str, definitions: Vec<Value>) -> Vec<String> {
        let mut tools = Tools::new();
        for definition in definitions {
            if let Some(name) = definition.get("name").and_then(Value::as_str) {
                tools
                    .entry(name.into())
                    .or_default()
                    .push(Locked::new(definition));
            }
        }
        let mut changes = Vec::new();
        for (name, variants) in &mut tools {
            variants.sort_by(|left, right| left.digest.cmp(&right.digest));
            variants.dedup();
            let change = variants
                .iter()
                .find_map(|variant| self.change(server, name, variant));
            changes.extend(change.map(|change| format!("{}: {change}", name.escape_debug())));
        }
        let before = self.servers.get(server).into_iter().flat_map(Tools::keys);
        let gone = before.filter(|name| !tools.contains_key(*name));
        changes.extend(gone.map(|name| format!("{}: it is gone", name.escape_debug())));
        self.servers.insert(server.into(), tools);
        changes
    }

    /// Forgets the servers that are no longer configured, and names them.
    pub fn prune(&mut self, configured: &[String]) -> Vec<String> {
        let gone = self
            .servers
            .extract_if(.., |name, _| !configured.contains(name));
        gone.map(|(name, _)| name).collect()
    }

    fn change(&self, server: &str, tool_name: &str, offered: &Locked) -> Option<String> {
        let variants = self
            .servers
            .get(server)
            .and_then(|tools| tools.get(tool_name));
        let variants = variants.map_or(&[][..], Vec::as_slice);
        if variants
            .iter()
            .any(|locked| locked.digest == offered.digest)
        {
            return None;
        }
        let nearest = variants
            .iter()
            .map(|locked| difference::between(&locked.definition, &offered.definition))
            .min_by_key(Vec::len);
        Some(match nearest {
            None => "it is new".into(),
            Some(differences) if differences.is_empty() => {
                "its digest is not the locked one".into()
            }
            Some(differences) => format!("it changed ({})", differences.join("; ")),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn locked(definitions: &[Value]) -> Lock {
        let mut lock = Lock::default();
        lock.record("files", definitions.to_vec());
        lock
    }

    fn verdict(lock: &Lock, definition: &str) -> Result<(), String> {
        lock.verdict("files", "read", definition.as_bytes())
    }

    #[test]
    fn spelling_and_key_order_are_not_changes() {
        let lock = locked(&[json!({"name": "read", "inputSchema": {"a": 1, "b": "é"}})]);
        let respelled = r#"{ "inputSchema": {"b": "\u00e9", "a": 1}, "name": "read" }"#;
        assert_eq!(verdict(&lock, respelled), Ok(()));
    }

    #[test]
    fn a_change_at_any_depth_is_named() {
        let lock = locked(&[json!({"name": "read", "title": "Read", "inputSchema": {"x": [1]}})]);
        let changed = r#"{"name": "read", "inputSchema": {"x": [2]}, "_meta": {"k": "a\nb"}}"#;
        assert_eq!(
            verdict(&lock, changed).unwrap_err(),
            "it changed (/inputSchema/x was [1] and is [2]; /title was \"Read\" and is absent; \
             /_meta was absent and is {\"k\":\"a\\nb\"}); review it, then run `trunkline lock`"
        );
    }

    #[test]
    fn a_tool_is_locked_for_its_own_server_only() {
        let lock = locked(&[json!({"name": "read"})]);
        let refusal = lock
            .verdict("other", "read", br#"{"name":"read"}"#)
            .unwrap_err();
        assert!(refusal.starts_with("it is new"), "{refusal}");
    }

    #[test]
    fn each_recorded_variant_passes() {
        let variants = [
            json!({"name": "read"}),
            json!({"name": "read", "execution": {}}),
        ];
        let lock = locked(&variants);
        for variant in variants {
            assert_eq!(verdict(&lock, &variant.to_string()), Ok(()));
        }
    }

    #[test]
    fn the_file_round_trips_and_another_version_is_refused() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("trunkline.lock");
        assert!(matches!(Lock::load(&path), Err(LockError::Missing(_))));
        let lock = locked(&[json!({"name": "read"})]);
        lock.save(&path).unwrap();
        assert_eq!(Lock::load(&path).unwrap(), lock);
        fs::write(&path, r#"{"version": 2, "servers": []}"#).unwrap();
        assert!(
            Lock::load(&path)
                .unwrap_err()
                .to_string()
                .contains("version 2")
        );
    }
}
