//! What a server said about itself in its handshake.

use crate::wire::{Document, Era, Json, ListKind, Revision, extension, meta};

pub(crate) struct Description {
    pub revision: Revision,
    /// The result of `initialize` or `server/discover`.
    pub result: Document,
    announces: [bool; 3],
    pub(super) logs: bool,
}

impl Default for Description {
    fn default() -> Self {
        Self::new(Era::Legacy.latest(), Document::trusted("{}"))
    }
}

impl Description {
    pub fn new(revision: Revision, result: Document) -> Self {
        let capability = |path: &[&str]| result.root().get("capabilities")?.path(path);
        let announces =
            |kind: ListKind| capability(&[kind.member(), "listChanged"]).is_some_and(Json::is_true);
        let announces = ListKind::ANNOUNCED.map(announces);
        let logs = capability(&["logging"]).is_some();
        Self {
            revision,
            result,
            announces,
            logs,
        }
    }

    /// A capability that the server declared, unless as `false` or `null`.
    pub fn capability(&self, path: &[&str]) -> Option<Json<'_>> {
        let value = self.result.root().get("capabilities")?.path(path)?;
        (value.is_object() || value.is_true()).then_some(value)
    }

    pub fn offers(&self, kind: ListKind) -> bool {
        match kind {
            ListKind::Skills => self
                .capability(&["extensions", extension::SKILLS])
                .is_some(),
            _ => self.capability(&[kind.announced_as().member()]).is_some(),
        }
    }

    pub fn announces(&self, kind: ListKind) -> bool {
        self.announces[kind.announced_as() as usize]
    }

    pub fn identity(&self) -> Option<Json<'_>> {
        let result = self.result.root();
        result
            .path(&["_meta", meta::SERVER_INFO])
            .or_else(|| result.get("serverInfo"))
    }

    pub fn instructions(&self) -> Option<String> {
        self.result.root().get_str("instructions").map(Into::into)
    }
}
