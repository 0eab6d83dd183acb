//! YAML, with anchors and merge keys resolved and positions kept.

use std::{fmt, rc::Rc};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_saphyr::{Location, MessageFormatter, Spanned, UserMessageFormatter};

use super::Source;
use crate::config::{
    error::Problem,
    tree::{Node, Value},
};

pub(super) fn parse(source: &Rc<Source>) -> Result<Vec<Node>, Problem> {
    let options = serde_saphyr::options! { strict_booleans: true };
    let documents: Vec<Spanned<Yaml>> =
        serde_saphyr::from_str_multiple_with_options(&source.text, options).map_err(|error| {
            let message = UserMessageFormatter.format_message(error.original_error());
            let characters = error.location().map_or(0, |at| at.span().offset());
            let offset = source.text.char_indices().nth(characters as usize);
            let offset = offset.map_or(source.text.trim_end().len(), |(offset, _)| offset);
            source.problem(offset, format!("invalid YAML: {message}"))
        })?;
    let documents = documents.into_iter();
    Ok(documents.map(|yaml| node(source, yaml)).collect())
}

fn offset(location: Location) -> usize {
    location.span().byte_offset().unwrap_or(0) as usize
}

fn node(source: &Rc<Source>, yaml: Spanned<Yaml>) -> Node {
    let start = offset(yaml.defined);
    let value = match yaml.value {
        Yaml::Null => Value::Null,
        Yaml::Text(text) => Value::Text(text),
        Yaml::Literal => {
            let length = yaml.defined.span().byte_len().unwrap_or(0) as usize;
            let written = source.text.get(start..start + length).unwrap_or_default();
            Value::Literal(written.into())
        }
        Yaml::List(items) => Value::List(items.into_iter().map(|i| node(source, i)).collect()),
        Yaml::Map(entries) => Value::Map(
            entries
                .into_iter()
                .map(|(key, yaml)| {
                    let value = node(source, yaml).value;
                    (key.value, source.node(offset(key.defined), value))
                })
                .collect(),
        ),
    };
    source.node(start, value)
}

enum Yaml {
    Null,
    Text(String),
    /// A number or boolean, whose spelling is taken from the source.
    Literal,
    List(Vec<Spanned<Yaml>>),
    Map(Vec<(Spanned<String>, Spanned<Yaml>)>),
}

impl<'de> Deserialize<'de> for Yaml {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

macro_rules! literals {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E>(self, _: $type) -> Result<Yaml, E> {
            Ok(Yaml::Literal)
        }
    )*};
}

impl<'de> Visitor<'de> for AnyValue {
    type Value = Yaml;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a value")
    }

    literals!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64);
    literals!(visit_i128: i128, visit_u128: u128);

    fn visit_unit<E>(self) -> Result<Yaml, E> {
        Ok(Yaml::Null)
    }

    fn visit_none<E>(self) -> Result<Yaml, E> {
        Ok(Yaml::Null)
    }

    fn visit_str<E>(self, text: &str) -> Result<Yaml, E> {
        Ok(Yaml::Text(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Yaml, A::Error> {
        let items = std::iter::from_fn(|| list.next_element().transpose());
        items.collect::<Result<_, _>>().map(Yaml::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Yaml, A::Error> {
        let entries = std::iter::from_fn(|| map.next_entry().transpose());
        entries.collect::<Result<_, _>>().map(Yaml::Map)
    }
}
