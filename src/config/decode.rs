//! Gives the tree its types. The schema decides what a scalar is, so `5432` can be text and
//! `"${POOL}"` a number, and each error keeps the position of the value that caused it.

use serde::{
    Deserializer,
    de::{
        DeserializeSeed, Error, IntoDeserializer, MapAccess, Unexpected, Visitor,
        value::SeqDeserializer,
    },
    forward_to_deserialize_any,
};

use super::{
    error::Problem,
    spelling,
    tree::{Node, Value},
};

impl Node {
    fn scalar(&self, expected: &str) -> Result<&str, Problem> {
        self.text().ok_or_else(|| self.mismatch(expected))
    }

    fn mismatch(&self, expected: &str) -> Problem {
        let found = match &self.value {
            Value::Unusable(reason) => return self.problem(reason),
            Value::Null => Unexpected::Unit,
            Value::List(_) => Unexpected::Seq,
            Value::Map(_) => Unexpected::Map,
            Value::Text(text) | Value::Literal(text) => Unexpected::Str(text),
        };
        Problem::invalid_type(found, &expected).at(&self.origin)
    }

    fn parsed<T>(&self, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<T, Problem> {
        let text = self.scalar(expected)?;
        parse(text.trim()).ok_or_else(|| self.problem(format!("`{text}` is not {expected}")))
    }

    pub(super) fn boolean(&self) -> Result<bool, Problem> {
        self.parsed("true or false", |_| self.flag())
    }

    pub(super) fn number(&self) -> Result<f64, Problem> {
        self.parsed("a number", |text| text.parse().ok())
    }
}

/// Read as absent, a guard whose items were all commented out would grant everything.
fn remedy_for_blank(section: &str, key: &str) -> Option<&'static str> {
    match (section, key) {
        ("GatewayConfig", "auth") => Some("write {} to admit nobody, or `none` to admit anyone"),
        ("GatewayConfig", "rules") => Some("write a rule, or remove the key to grant everything"),
        ("Rule", _) | (_, "allow" | "servers") => {
            Some("write [] for none, or remove the key for all")
        }
        _ => None,
    }
}

macro_rules! whole_numbers {
    ($($method:ident),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
            let whole = |text: &str| text.replace('_', "").parse().ok();
            visitor.visit_u32(self.parsed("a whole number from 0 to 4294967295", whole)?)
        }
    )*};
}

impl<'de> Deserializer<'de> for &'de Node {
    type Error = Problem;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match &self.value {
            Value::Null => visitor.visit_unit(),
            Value::Text(text) => visitor.visit_str(text),
            Value::Literal(text) => match text.to_lowercase().parse::<serde_json::Value>() {
                Ok(value) => value.deserialize_any(visitor).map_err(|_| {
                    self.problem("a number or boolean is not expected here; put it in quotes")
                }),
                Err(_) => visitor.visit_str(text),
            },
            Value::List(_) => self.deserialize_seq(visitor),
            Value::Map(_) => self.deserialize_map(visitor),
            Value::Unusable(reason) => Err(self.problem(reason)),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_bool(self.boolean()?)
    }

    whole_numbers!(deserialize_u16, deserialize_u32, deserialize_u64);

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_str(self.scalar("text")?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.value {
            Value::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        if self.is_map() {
            return Err(self.mismatch("a list"));
        }
        visitor.visit_seq(SeqDeserializer::new(self.items().iter()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.visit_entries(self.entries(), visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        for (key, node) in self.entries() {
            if !fields.contains(&key) {
                if let Some(meant) = spelling::near_miss(key, fields.iter().copied()) {
                    return Err(Problem::misspelt(key, meant).at(&node.origin));
                }
            } else if let Some(remedy) = remedy_for_blank(name, key).filter(|_| node.is_null()) {
                return Err(node.problem(format!("`{key}` has no value; {remedy}")));
            }
        }
        let given = self.entries().filter(|(_, node)| !node.is_null());
        self.visit_entries(given, visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        let word = self
            .scalar(&format!("one of: {}", variants.join(", ")))?
            .trim();
        let known = variants.iter().find(|v| v.eq_ignore_ascii_case(word));
        visitor.visit_enum(known.copied().unwrap_or(word).into_deserializer())
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 f32 f64 char bytes byte_buf unit unit_struct tuple tuple_struct identifier
    }
}

impl<'de> IntoDeserializer<'de, Problem> for &'de Node {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl Node {
    fn visit_entries<'de, V: Visitor<'de>>(
        &self,
        entries: impl Iterator<Item = (&'de str, &'de Self)>,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        if !self.is_map() && !self.is_null() {
            return Err(self.mismatch("a map of keys and values"));
        }
        let access = EntryAccess {
            entries,
            current: None,
        };
        let visited = visitor.visit_map(access);
        visited.map_err(|problem| problem.at(&self.origin))
    }
}

struct EntryAccess<'de, I> {
    entries: I,
    current: Option<(&'de str, &'de Node)>,
}

impl<'de, I: Iterator<Item = (&'de str, &'de Node)>> MapAccess<'de> for EntryAccess<'de, I> {
    type Error = Problem;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Problem> {
        self.current = self.entries.next();
        let key = self.current.map(|(key, node)| {
            seed.deserialize(key.into_deserializer())
                .map_err(|problem: Problem| problem.at(&node.origin))
        });
        key.transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Problem> {
        let (key, node) = self
            .current
            .ok_or_else(|| Problem::new("a key is missing"))?;
        let value = seed.deserialize(node);
        value.map_err(|problem| problem.at(&node.origin).under(key))
    }
}
