//! JSON with comments, YAML, TOML and Java properties, each parsed into the one tree.

mod yaml;

use std::{
    path::{Path, PathBuf},
    rc::Rc,
};

use java_properties::{LineContent, PropertiesIter};
use jsonc_parser::{CollectOptions, ParseOptions, ast, common::Ranged};
use toml::de::{DeTable, DeValue};

use super::{
    error::Problem,
    locations,
    tree::{Entries, Node, Origin, Value},
};

/// The syntax of a configuration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// JSON, with comments and trailing commas.
    Json,
    /// YAML 1.2.
    Yaml,
    /// TOML.
    Toml,
    /// Java properties, as Spring reads them.
    Properties,
}

impl Format {
    fn of_file(path: &Path, text: &str) -> Self {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        match extension.to_str() {
            Some("json" | "jsonc" | "json5") => Self::Json,
            Some("yaml" | "yml") => Self::Yaml,
            Some("toml") => Self::Toml,
            Some("properties") => Self::Properties,
            _ => Self::of_text(text),
        }
    }

    pub(super) fn of_text(text: &str) -> Self {
        let opening = text.trim_start().trim_start_matches('{').trim_start();
        if text.trim_start().starts_with(['{', '/']) && opening.starts_with(['"', '/']) {
            Self::Json
        } else {
            Self::Yaml
        }
    }
}

/// One file's text.
#[derive(Debug)]
pub(super) struct Source {
    pub path: PathBuf,
    /// Where its relative paths start.
    pub root: PathBuf,
    pub format: Format,
    pub text: String,
}

impl Source {
    pub fn file(path: &Path, text: String) -> Rc<Self> {
        Rc::new(Self {
            path: path.into(),
            root: locations::project_root(path),
            format: Format::of_file(path, &text),
            text,
        })
    }

    pub fn inline(text: &str, format: Format) -> Rc<Self> {
        Rc::new(Self {
            path: "<config>".into(),
            root: locations::current_folder(),
            format,
            text: text.into(),
        })
    }

    /// The number and text of the line that holds `offset`, and the offset within that line.
    pub fn line_at(&self, offset: usize) -> (usize, &str, usize) {
        let before = &self.text[..self.text.floor_char_boundary(offset)];
        let start = before.rfind('\n').map_or(0, |index| index + 1);
        let line = self.text[start..].split('\n').next().unwrap_or_default();
        (before.matches('\n').count() + 1, line, before.len() - start)
    }

    pub fn node(self: &Rc<Self>, offset: usize, value: Value) -> Node {
        let source = self.clone();
        Node {
            value,
            origin: Origin { source, offset },
        }
    }

    pub fn problem(self: &Rc<Self>, offset: usize, message: impl Into<String>) -> Problem {
        self.node(offset, Value::Null).problem(message)
    }

    /// The file's documents. Only YAML and properties can hold several.
    pub fn parse(self: &Rc<Self>) -> Result<Vec<Node>, Problem> {
        match self.format {
            Format::Json => self.json(),
            Format::Yaml => yaml::parse(self),
            Format::Toml => match DeTable::parse(&self.text) {
                Ok(table) if table.get_ref().is_empty() => Ok(Vec::new()),
                Ok(table) => Ok(vec![self.node(0, self.toml_table(table.get_ref()))]),
                Err(error) => {
                    let offset = error.span().map_or(0, |span| span.start);
                    Err(self.problem(offset, format!("invalid TOML: {}", error.message())))
                }
            },
            Format::Properties => self.properties(),
        }
    }

    fn json(self: &Rc<Self>) -> Result<Vec<Node>, Problem> {
        let options = ParseOptions {
            allow_missing_commas: false,
            ..ParseOptions::default()
        };
        let parsed = jsonc_parser::parse_to_ast(&self.text, &CollectOptions::default(), &options)
            .map_err(|e| {
            self.problem(e.range().start, format!("invalid JSON: {}", e.kind()))
        })?;
        let documents = parsed.value.into_iter();
        Ok(documents.map(|value| self.json_node(value)).collect())
    }

    fn json_node(self: &Rc<Self>, value: ast::Value<'_>) -> Node {
        let offset = value.start();
        let value = match value {
            ast::Value::NullKeyword(_) => Value::Null,
            ast::Value::StringLit(text) => Value::Text(text.value.into()),
            ast::Value::NumberLit(number) => Value::Literal(number.value.into()),
            ast::Value::BooleanLit(flag) => Value::Literal(flag.value.to_string()),
            ast::Value::Array(array) => {
                let items = array.elements.into_iter();
                Value::List(items.map(|item| self.json_node(item)).collect())
            }
            ast::Value::Object(object) => {
                let mut entries = Entries::new();
                for property in object.properties {
                    let offset = property.name.start();
                    let key = property.name.into_string();
                    let value = if entries.contains_key(&key) {
                        Value::Unusable(format!("`{key}` is given twice; keep one"))
                    } else {
                        self.json_node(property.value).value
                    };
                    entries.insert(key, self.node(offset, value));
                }
                Value::Map(entries)
            }
        };
        self.node(offset, value)
    }

    fn toml_table(self: &Rc<Self>, table: &DeTable<'_>) -> Value {
        let entries = table.iter().map(|(key, value)| {
            let node = self.node(key.span().start, self.toml_value(value.get_ref()));
            (key.get_ref().to_string(), node)
        });
        let mut entries: Entries = entries.collect();
        entries.sort_by_key(|_, node| node.origin.offset);
        Value::Map(entries)
    }

    fn toml_value(self: &Rc<Self>, value: &DeValue<'_>) -> Value {
        match value {
            DeValue::String(text) => Value::Text(text.to_string()),
            DeValue::Integer(number) => Value::Literal(number.to_string()),
            DeValue::Float(number) => Value::Literal(number.to_string()),
            DeValue::Boolean(flag) => Value::Literal(flag.to_string()),
            DeValue::Datetime(time) => Value::Text(time.to_string()),
            DeValue::Table(table) => self.toml_table(table),
            DeValue::Array(items) => Value::List(
                items
                    .iter()
                    .map(|item| self.node(item.span().start, self.toml_value(item.get_ref())))
                    .collect(),
            ),
        }
    }

    fn properties(self: &Rc<Self>) -> Result<Vec<Node>, Problem> {
        let line_ends: Vec<_> = self.text.match_indices('\n').map(|(at, _)| at).collect();
        let start_of = |line: usize| {
            let previous = line.checked_sub(2).and_then(|index| line_ends.get(index));
            previous.map_or(0, |end| end + 1)
        };
        let mut documents = Vec::new();
        let mut entries = Entries::new();
        for line in PropertiesIter::new_with_encoding(self.text.as_bytes(), encoding_rs::UTF_8) {
            let line = line.map_err(|error| {
                let offset = start_of(error.line_number().unwrap_or(1));
                self.problem(offset, format!("invalid properties: {error}"))
            })?;
            let offset = start_of(line.line_number());
            match line.consume_content() {
                LineContent::KVPair(key, text) => {
                    entries.insert(key, self.node(offset, Value::Text(text.trim_end().into())));
                }
                LineContent::Comment(text) if text == "---" => {
                    documents.push(self.node(0, Value::Map(std::mem::take(&mut entries))));
                }
                LineContent::Comment(_) => {}
            }
        }
        documents.push(self.node(0, Value::Map(entries)));
        Ok(documents)
    }
}
