//! One list of one server as callers see it, with the way back from each exposed name.

use std::sync::{Arc, OnceLock, Weak};

use bytes::Bytes;
use foldhash::{HashMap, HashSet};

use super::{
    Backend,
    uris::{Mark, has_kept_scheme},
};
use crate::{
    config::ToolOverride,
    observe::Operation,
    upstream::Items,
    wire::{Edits, Json, ListKind, headers::Mirror, quote},
};

pub(super) struct Table {
    pub entries: Vec<Arc<Entry>>,
    /// The names of what was left out for a fault of its own, each with the reason.
    pub withheld: Vec<String>,
    /// Whether it has or names an MCP App's page.
    pub has_apps: bool,
    items: Weak<Items>,
    by_exposed: HashMap<Arc<str>, Arc<Entry>>,
    /// Every original name, also those that are filtered or withheld.
    listed: HashSet<Arc<str>>,
}

pub(super) struct Entry {
    pub exposed: Arc<str>,
    pub original: Arc<str>,
    pub quoted_original: Box<str>,
    pub definition: Bytes,
    pub mirrors: Vec<Mirror>,
    pub fixed: Vec<(String, Fixed)>,
    /// A legacy server runs it only as a task.
    pub task_only: bool,
    /// It is for an MCP App's page, and hosts hide it from the model.
    pub app_only: bool,
    /// Its definition has members that some revision can't take.
    pub varies_by_revision: bool,
    pub operation: OnceLock<Arc<Operation>>,
}

/// Where a fixed argument's value comes from.
pub(super) enum Fixed {
    Json(String),
    Claim(String),
    /// The schema has no room for it, so it is only kept from the caller.
    Absent,
}

impl Table {
    pub fn new(backend: &Backend, items: &Arc<Items>, kind: ListKind, transparent: bool) -> Self {
        let mut entries = Vec::new();
        let mut withheld = Vec::new();
        let mut listed = HashSet::default();
        for item in items.0.root().elements() {
            let Some(original) = item.pick([kind.key()]).ok().and_then(|[key]| key?.as_str())
            else {
                continue;
            };
            let original: Arc<str> = original.into();
            listed.insert(original.clone());
            if backend.offers(kind, &original) {
                match Entry::new(backend, item, original.clone(), kind, transparent) {
                    Ok(entry) => entries.push(Arc::new(entry)),
                    Err(reason) => withheld.push(format!("{original}: {reason}")),
                }
            }
        }
        for clash in take_clashes(&mut entries, |entry| &entry.exposed) {
            withheld.push(format!(
                "{}: another would also be named {}",
                clash.original, clash.exposed
            ));
        }
        for reason in &withheld {
            tracing::warn!(server = %backend.name(), "withheld from {}: {reason}", kind.member());
        }
        if kind == ListKind::Tools {
            backend.server.metrics().set_withheld(withheld.len());
        }
        let has_apps = memchr::memmem::find(items.0.root().raw(), b"\"ui://").is_some();
        let by_exposed = entries
            .iter()
            .map(|entry| (entry.exposed.clone(), entry.clone()))
            .collect();
        Self {
            entries,
            withheld,
            has_apps,
            items: Arc::downgrade(items),
            by_exposed,
            listed,
        }
    }

    /// Whether any caller is still being given the list that it was made from.
    pub fn is_current(&self) -> bool {
        self.items.strong_count() > 0
    }

    pub fn get(&self, exposed: &str) -> Option<&Arc<Entry>> {
        self.by_exposed.get(exposed)
    }

    pub fn lists(&self, original: &str) -> bool {
        self.listed.contains(original)
    }
}

/// Removes and returns every item whose name another has too.
pub(super) fn take_clashes<T>(items: &mut Vec<T>, name: impl Fn(&T) -> &Arc<str>) -> Vec<T> {
    let mut seen = HashSet::default();
    let twice: HashSet<_> = items
        .iter()
        .map(&name)
        .filter(|name| !seen.insert(*name))
        .cloned()
        .collect();
    items
        .extract_if(.., |item| twice.contains(name(item)))
        .collect()
}

impl Entry {
    fn new(
        backend: &Backend,
        item: Json,
        original: Arc<str>,
        kind: ListKind,
        transparent: bool,
    ) -> Result<Self, String> {
        let is_tool = kind == ListKind::Tools;
        let overrides = &backend.config.tools.overrides;
        let changes = overrides.get(&*original).filter(|_| is_tool);
        let name = changes
            .and_then(|changes| changes.name.as_deref())
            .unwrap_or(&original);
        let mark = backend.mark.as_ref().filter(|_| !transparent);
        let exposed: Arc<str> = match mark {
            _ if kind.is_named() && !transparent => backend.naming.expose(name).into(),
            Some(mark) => mark.qualify(name).into(),
            None => name.into(),
        };
        let mut edits = Edits::default();
        if exposed != original {
            edits.set(item, kind.key(), quote(&exposed));
        }
        if let Some(description) = changes.and_then(|changes| changes.description.as_deref()) {
            edits.set(item, "description", quote(description));
        }
        if let Some(mark) = mark {
            qualify_meta(mark, item, &mut edits);
            item.each_at(&["resources", "*", "uri"], &mut |uri| {
                if let Some(own) = uri.as_str().filter(|_| kind == ListKind::Skills) {
                    edits.replace(uri, quote(&mark.qualify(&own)));
                }
            });
        }
        let mut mirrors = Vec::new();
        let mut fixed = Vec::new();
        if is_tool {
            backend
                .lock
                .iter()
                .try_for_each(|lock| lock.verdict(backend.name(), &original, item.raw()))?;
            let schema = item.get("inputSchema");
            match schema.map(Mirror::read_all) {
                Some(Ok(found)) => mirrors = found,
                // Only HTTP has to honour the annotation.
                Some(Err(invalid)) if backend.config.url.is_some() => {
                    return Err(invalid.to_string());
                }
                _ => {}
            }
            fixed = fixed_arguments(overrides.get("*"), changes, schema);
            if let Some(schema) = schema {
                hide_arguments(schema, &fixed, &mut edits);
            }
        }
        Ok(Self {
            task_only: item
                .path(&["execution", "taskSupport"])
                .is_some_and(|support| support.is("required")),
            app_only: item
                .path(&["_meta", "ui", "visibility"])
                .is_some_and(|to| to.is_array() && !to.elements().any(|one| one.is("model"))),
            varies_by_revision: is_tool
                && (item.get("execution").is_some() || !has_object_output(item)),
            definition: edits.apply(item),
            exposed,
            quoted_original: quote(&original).into(),
            original,
            mirrors,
            fixed,
            operation: OnceLock::new(),
        })
    }
}

/// Legacy revisions allow an `outputSchema` only for an object.
pub(super) fn has_object_output(tool: Json) -> bool {
    tool.get("outputSchema")
        .is_none_or(|schema| schema.get("type").is_some_and(|kind| kind.is("object")))
}

/// Qualifies the pages and skills that an object's `_meta` points to.
pub(super) fn qualify_meta(mark: &Mark, holder: Json, edits: &mut Edits) {
    let Some(meta) = holder.get("_meta") else {
        return;
    };
    meta.each_string(&mut |value| {
        if let Some(uri) = value.as_str().filter(|uri| has_kept_scheme(uri)) {
            edits.replace(value, quote(&mark.qualify(&uri)));
        }
    });
}

/// A tool's own fixed arguments, and those for every tool.
fn fixed_arguments(
    all: Option<&ToolOverride>,
    own: Option<&ToolOverride>,
    schema: Option<Json>,
) -> Vec<(String, Fixed)> {
    let of = |changes: Option<&ToolOverride>| {
        let Some(changes) = changes else {
            return Vec::new();
        };
        let values = changes
            .arguments
            .iter()
            .map(|(name, value)| (name.clone(), Fixed::Json(value.to_string())));
        let claims = changes
            .claim_arguments
            .iter()
            .map(|(name, claim)| (name.clone(), Fixed::Claim(claim.clone())));
        values.chain(claims).collect()
    };
    let at = |path: &[&str]| schema?.path(path);
    let is_closed = at(&["additionalProperties"]).is_some_and(|more| more.raw() == b"false");
    let general = of(all).into_iter().map(|(name, value)| {
        let fits = !is_closed || at(&["properties", &name]).is_some();
        (name, if fits { value } else { Fixed::Absent })
    });
    general
        .chain(of(own))
        .collect::<std::collections::BTreeMap<_, _>>()
        .into_iter()
        .collect()
}

fn hide_arguments(schema: Json, fixed: &[(String, Fixed)], edits: &mut Edits) {
    if fixed.is_empty() {
        return;
    }
    let names: Vec<_> = fixed.iter().map(|(name, _)| name.as_str()).collect();
    if let Some(properties) = schema.get("properties") {
        edits.remove(properties, &names);
    }
    if let Some(required) = schema.get("required") {
        let left: Vec<_> = required
            .elements()
            .filter(|name| !names.iter().any(|fixed| name.is(fixed)))
            .map(Json::text)
            .collect();
        edits.replace(required, format!("[{}]", left.join(",")));
    }
}
