//! A parsed document in which every value remembers where it was written.

use std::{path::PathBuf, rc::Rc};

use indexmap::IndexMap;

use super::{error::Problem, locations, syntax::Source};

pub(super) type Entries = IndexMap<String, Node>;

/// A position in a file.
#[derive(Clone, Debug)]
pub(super) struct Origin {
    pub source: Rc<Source>,
    pub offset: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub value: Value,
    /// For an entry of a map, the position of its key.
    pub origin: Origin,
}

#[derive(Clone, Debug)]
pub(super) enum Value {
    Null,
    Text(String),
    /// A number or boolean, kept as written so that `1.10` reaches a child as `1.10`.
    Literal(String),
    List(Vec<Node>),
    Map(Entries),
    /// A value that can't be had, and why. It matters only if it survives mapping and merging.
    Unusable(String),
}

impl Node {
    /// Another value at this one's position.
    pub fn with(&self, value: Value) -> Self {
        Self {
            value,
            origin: self.origin.clone(),
        }
    }

    pub fn with_text(&self, text: impl Into<String>) -> Self {
        self.with(Value::Text(text.into()))
    }

    pub fn empty_map(&self) -> Self {
        self.with(Value::Map(Entries::new()))
    }

    pub fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::new(message).at(&self.origin)
    }

    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }

    pub fn is_map(&self) -> bool {
        matches!(self.value, Value::Map(_))
    }

    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) | Value::Literal(text) => Some(text),
            _ => None,
        }
    }

    pub fn flag(&self) -> Option<bool> {
        match self.text()?.trim().to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" => Some(false),
            _ => None,
        }
    }

    /// This text as a path, which starts at the project of the file that holds it.
    pub fn path(&self) -> Option<PathBuf> {
        Some(locations::resolve(&self.origin.source.root, self.text()?))
    }

    /// The items of a list. Any other value is a list of one.
    pub fn items(&self) -> &[Self] {
        match &self.value {
            Value::List(items) => items,
            Value::Null => &[],
            _ => std::slice::from_ref(self),
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, &Self)> {
        let entries = match &self.value {
            Value::Map(entries) => Some(entries),
            _ => None,
        };
        let entries = entries.into_iter().flatten();
        entries.map(|(key, node)| (key.as_str(), node))
    }

    pub fn entries_mut(&mut self) -> Option<&mut Entries> {
        match &mut self.value {
            Value::Map(entries) => Some(entries),
            _ => None,
        }
    }

    /// The values directly inside a list or a map.
    pub fn children_mut(&mut self) -> Vec<&mut Self> {
        match &mut self.value {
            Value::List(items) => items.iter_mut().collect(),
            Value::Map(entries) => entries.values_mut().collect(),
            _ => Vec::new(),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        match &self.value {
            Value::Map(entries) => entries.get(key).filter(|node| !node.is_null()),
            _ => None,
        }
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        self.entries_mut()?.get_mut(key)
    }

    pub fn take(&mut self, key: &str) -> Option<Self> {
        let node = self.entries_mut()?.shift_remove(key)?;
        (!node.is_null()).then_some(node)
    }

    /// Merges `node` in at a path of keys, making the maps on the way.
    pub fn put(&mut self, path: &[&str], node: Self) {
        let nested = path.iter().rev().fold(node, |inner, key| Self {
            origin: inner.origin.clone(),
            value: Value::Map(Entries::from([((*key).to_owned(), inner)])),
        });
        self.merge(nested);
    }

    /// Lays `later` over this value. Maps merge by key, and anything else is replaced, except
    /// that `deny` lists add up: one file never lifts another's ban by accident.
    pub fn merge(&mut self, later: Self) {
        match (&mut self.value, later.value) {
            (Value::Map(entries), Value::Map(added)) => {
                for (key, node) in added {
                    match entries.get_mut(&key) {
                        Some(earlier) if key == "deny" && !node.is_map() => {
                            earlier.value = Value::List([earlier.items(), node.items()].concat());
                        }
                        Some(earlier) => earlier.merge(node),
                        None => drop(entries.insert(key, node)),
                    }
                }
            }
            // A heading with nothing under it says nothing.
            (Value::Map(_), Value::Null) => {}
            (_, value) => {
                *self = Self {
                    value,
                    origin: later.origin,
                }
            }
        }
    }

    /// Why this value, or one inside it, can't be had.
    pub fn unusable(&self) -> Option<Problem> {
        match &self.value {
            Value::Unusable(reason) => Some(self.problem(reason)),
            Value::List(items) => items.iter().find_map(Self::unusable),
            Value::Map(entries) => entries.values().find_map(Self::unusable),
            _ => None,
        }
    }
}
