//! OpenAPI's styles of writing a JSON value into a path, a query, a header or a form.

use indexmap::IndexMap;

use serde_json::{Value, value::RawValue};

use crate::{config::RestPlace, urls::escape};

/// The value of `in` for a place.
pub(super) fn place_name(place: RestPlace) -> &'static str {
    match place {
        RestPlace::Path => "path",
        RestPlace::Query => "query",
        RestPlace::Header => "header",
        RestPlace::Cookie => "cookie",
    }
}

/// One level of a JSON value. Numbers stay as they were written, so no digit is lost.
pub(super) enum Shape<'a> {
    Null,
    Scalar,
    List(Vec<&'a RawValue>),
    Object(IndexMap<String, &'a RawValue>),
}

impl<'a> Shape<'a> {
    pub(super) fn of(value: &'a RawValue) -> Self {
        let json = value.get();
        match json.as_bytes().first() {
            Some(b'n') => Self::Null,
            Some(b'[') => Self::List(serde_json::from_str(json).unwrap_or_default()),
            Some(b'{') => Self::Object(serde_json::from_str(json).unwrap_or_default()),
            _ => Self::Scalar,
        }
    }
}

/// A string's content, nothing for null, and the JSON text of anything else.
pub(super) fn text(value: &RawValue) -> String {
    let string = serde_json::from_str::<Option<String>>(value.get());
    string.map_or_else(|_| value.get().to_owned(), Option::unwrap_or_default)
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    Simple {
        explode: bool,
    },
    Label {
        explode: bool,
    },
    Matrix {
        explode: bool,
    },
    /// A pair for each item or member.
    Exploded,
    /// One pair, whose items are joined by this text.
    Delimited(&'static str),
    DeepObject,
    /// The value's JSON text.
    Json,
    /// A form's default: a pair for each item, with objects as JSON.
    Field,
}

impl Style {
    /// The style that a Parameter Object or an Encoding Object declares.
    pub(super) fn declared(object: &Value, place: RestPlace) -> Self {
        let default = if place == RestPlace::Query {
            "form"
        } else {
            "simple"
        };
        let style = object["style"].as_str().unwrap_or(default);
        let explode = object["explode"].as_bool().unwrap_or(style == "form");
        match (place, style) {
            (RestPlace::Query, "deepObject") => Self::DeepObject,
            (RestPlace::Query, _) if explode => Self::Exploded,
            (RestPlace::Query, "spaceDelimited") => Self::Delimited("%20"),
            (RestPlace::Query, "pipeDelimited") => Self::Delimited("%7C"),
            (RestPlace::Query, _) => Self::Delimited(","),
            (RestPlace::Path, "label") => Self::Label { explode },
            (RestPlace::Path, "matrix") => Self::Matrix { explode },
            _ => Self::Simple { explode },
        }
    }

    /// The value as one piece of text, with `escape` applied to all that the caller wrote.
    pub(super) fn joined(self, name: &str, value: &RawValue, escape: fn(&str) -> String) -> String {
        let join = |between: &str, within: &str| match Shape::of(value) {
            Shape::List(items) => {
                let items = items.into_iter().map(|item| escape(&text(item)));
                items.collect::<Vec<_>>().join(between)
            }
            Shape::Object(members) => {
                let member =
                    |(key, value): (String, _)| escape(&key) + within + &escape(&text(value));
                let members = members.into_iter().map(member);
                members.collect::<Vec<_>>().join(between)
            }
            Shape::Null | Shape::Scalar => escape(&text(value)),
        };
        match self {
            // A line break in JSON is only ever white space, and a header can't hold one.
            Self::Json => escape(&value.get().replace(['\r', '\n'], " ")),
            Self::Delimited(delimiter) => join(delimiter, delimiter),
            Self::Simple { explode: true } => join(",", "="),
            Self::Label { explode: true } => format!(".{}", join(".", "=")),
            Self::Label { explode: false } => format!(".{}", join(",", ",")),
            Self::Matrix { explode: true } => {
                let pairs = Self::Exploded.pairs(name, value).into_iter();
                pairs
                    .map(|(name, value)| format!(";{}={value}", escape(&name)))
                    .collect()
            }
            Self::Matrix { explode: false } => format!(";{}={}", escape(name), join(",", ",")),
            _ => join(",", ","),
        }
    }

    /// The value as the pairs of a query or a form: plain names with escaped values.
    pub(super) fn pairs(self, name: &str, value: &RawValue) -> Vec<(String, String)> {
        let pair = |name: &str, value| (name.to_owned(), escape(&text(value)));
        let nested = |key: &str, value| self.pairs(&format!("{name}[{key}]"), value);
        match (self, Shape::of(value)) {
            (Self::DeepObject, Shape::Object(members)) => members
                .iter()
                .flat_map(|(key, value)| nested(key, value))
                .collect(),
            (Self::DeepObject, Shape::List(items)) => {
                let items = items.into_iter().enumerate();
                items
                    .flat_map(|(at, item)| nested(&at.to_string(), item))
                    .collect()
            }
            (Self::Exploded, Shape::Object(members)) => members
                .iter()
                .flat_map(|(key, value)| Self::Field.pairs(key, value))
                .collect(),
            (Self::Exploded | Self::Field, Shape::List(items)) => {
                items.into_iter().map(|item| pair(name, item)).collect()
            }
            (Self::Field, _) => vec![pair(name, value)],
            _ => vec![(name.to_owned(), self.joined(name, value, escape))],
        }
    }
}
