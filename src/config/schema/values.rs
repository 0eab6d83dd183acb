//! Scalar types that the schema's keys share.

use std::{borrow::Cow, fmt, str::FromStr, time::Duration};

use jiff::{Span, SpanRelativeTo};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de::Error};

/// A length of time, written as `30s`, `1h 30m`, `1d`, `PT30S` or a number of seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period(pub Duration);

impl Period {
    /// Long enough to mean "never", and short enough to add to any clock.
    pub(crate) const LONGEST: Duration = Duration::from_hours(10 * 366 * 24);

    pub(crate) const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

impl FromStr for Period {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let with_units = || {
            let span: Span = text.parse().ok()?;
            let signed = span.to_duration(SpanRelativeTo::days_are_24_hours());
            signed.ok()?.try_into().ok()
        };
        let bare = text
            .parse()
            .ok()
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let duration = bare
            .or_else(with_units)
            .filter(|duration| *duration <= Self::LONGEST);
        let expected = "a length of time up to ten years, such as 500ms, 30s, 5m or 1d";
        duration
            .map(Self)
            .ok_or_else(|| format!("`{text}` is not {expected}"))
    }
}

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        quantity(deserializer)
    }
}

impl JsonSchema for Period {
    fn schema_name() -> Cow<'static, str> {
        "Period".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "A length of time, such as `30s`, `1h 30m` or `1d`. A number is seconds.",
            "type": ["string", "number"],
        })
    }
}

/// A number of bytes, written bare or as `512KiB`, `64MiB` or `10MB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(pub usize);

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let refusal = || format!("`{text}` is not a size up to 1024GiB, such as 512KiB or 64MiB");
        let number = text.trim_end_matches(char::is_alphabetic);
        let unit: u32 = match text[number.len()..].to_lowercase().trim_end_matches('b') {
            "" => 1,
            "k" => 1_000,
            "m" => 1_000_000,
            "g" => 1_000_000_000,
            "ki" => 1 << 10,
            "mi" => 1 << 20,
            "gi" => 1 << 30,
            _ => return Err(refusal()),
        };
        let bytes = number.trim().parse::<f64>().map_err(|_| refusal())? * f64::from(unit);
        let in_range = (0.0..=2f64.powi(40)).contains(&bytes);
        in_range.then_some(Self(bytes as usize)).ok_or_else(refusal)
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        quantity(deserializer)
    }
}

impl JsonSchema for Size {
    fn schema_name() -> Cow<'static, str> {
        "Size".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "A size, such as `512KiB`, `64MiB` or `10MB`. A number is bytes.",
            "type": ["string", "integer"],
        })
    }
}

/// Reads a value that may be written as a number or as text with a unit.
fn quantity<'de, D: Deserializer<'de>, T: FromStr<Err = String>>(
    deserializer: D,
) -> Result<T, D::Error> {
    let text = match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::String(text) => text,
        serde_json::Value::Number(number) => number.to_string(),
        _ => {
            return Err(D::Error::custom(
                "expected a number, with or without a unit",
            ));
        }
    };
    text.trim().parse().map_err(D::Error::custom)
}

/// Text that is never printed.
#[derive(Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[schemars(extend("type" = ["string", "number", "boolean"]))]
pub struct Secret(pub String);

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("***")
    }
}
