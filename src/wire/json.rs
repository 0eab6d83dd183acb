//! Reading a validated document in place.

use std::{borrow::Cow, sync::Arc};

use bytes::Bytes;
use serde::{Serialize, Serializer, ser::Error};
use serde_json::value::RawValue;

use super::scan::{self, Span, SyntaxError};

/// Bytes that are known to be one JSON value.
#[derive(Clone, Debug)]
pub(crate) struct Document {
    bytes: Bytes,
    root: Span,
    large: Option<Arc<[Span]>>,
}

impl Document {
    pub fn parse(bytes: Bytes, max_depth: usize) -> Result<Self, SyntaxError> {
        let (root, large) = scan::validate(&bytes, max_depth)?;
        Ok(Self {
            bytes,
            root,
            large: (!large.is_empty()).then(|| large.into()),
        })
    }

    /// Takes text that the gateway put together from valid parts.
    pub fn trusted(text: impl Into<Bytes>) -> Self {
        Self::parse(text.into(), usize::MAX).unwrap_or_else(|error| {
            tracing::error!("the gateway composed {error}; please report this");
            Self {
                bytes: Bytes::from_static(b"{}"),
                root: Span::new(0, 2),
                large: None,
            }
        })
    }

    pub fn root(&self) -> Json<'_> {
        self.at(self.root)
    }

    pub(super) fn at(&self, span: Span) -> Json<'_> {
        Json {
            document: self,
            span,
        }
    }

    pub(super) fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    #[inline]
    fn value_at(&self, start: usize) -> Json<'_> {
        let known = self.large.as_deref().and_then(|large| {
            large.get(
                large
                    .binary_search_by_key(&start, |span| span.start())
                    .ok()?,
            )
        });
        let span = known.copied();
        self.at(span.unwrap_or_else(|| Span::new(start, scan::value_end(&self.bytes, start))))
    }
}

/// One value of a document.
#[derive(Clone, Copy)]
pub(crate) struct Json<'a> {
    pub(super) document: &'a Document,
    pub(super) span: Span,
}

/// One member of an object.
#[derive(Clone, Copy)]
pub(crate) struct Member<'a> {
    pub key: Json<'a>,
    pub value: Json<'a>,
    /// Where the previous member, or the opening brace, ends.
    pub(super) follows: usize,
}

/// A key that another parser might read differently.
#[derive(Debug, thiserror::Error)]
#[error("the key \"{0}\" is repeated or written in another case; send it once, as \"{0}\"")]
pub(crate) struct AmbiguousKey(&'static str);

impl<'a> Json<'a> {
    #[inline]
    pub fn raw(self) -> &'a [u8] {
        self.document
            .bytes
            .get(self.span.range())
            .unwrap_or_default()
    }

    /// The value as JSON text.
    pub fn text(self) -> &'a str {
        simdutf8::basic::from_utf8(self.raw()).unwrap_or_default()
    }

    /// The value's bytes, sharing the document's buffer.
    pub fn share(self) -> Bytes {
        self.document.bytes.slice(self.span.range())
    }

    pub fn to_document(self) -> Document {
        Document::trusted(self.raw().to_vec())
    }

    pub fn is_object(self) -> bool {
        self.raw().first() == Some(&b'{')
    }

    pub fn is_array(self) -> bool {
        self.raw().first() == Some(&b'[')
    }

    pub fn is_string(self) -> bool {
        self.raw().first() == Some(&b'"')
    }

    pub fn is_number(self) -> bool {
        matches!(self.raw().first(), Some(b'-' | b'0'..=b'9'))
    }

    pub fn is_null(self) -> bool {
        self.raw() == b"null"
    }

    pub fn is_true(self) -> bool {
        self.raw() == b"true"
    }

    pub fn as_str(self) -> Option<Cow<'a, str>> {
        let inner = self.between_quotes()?;
        if inner.contains(&b'\\') {
            serde_json::from_slice(self.raw()).ok().map(Cow::Owned)
        } else {
            std::str::from_utf8(inner).ok().map(Cow::Borrowed)
        }
    }

    /// Reads an integer, also where a peer wrote it as `7.0`.
    pub fn as_i64(self) -> Option<i64> {
        let text = std::str::from_utf8(self.raw()).ok()?;
        text.parse().ok().or_else(|| {
            let float: f64 = text.parse().ok()?;
            (float.fract() == 0.0 && float.abs() < 9e15).then_some(float as i64)
        })
    }

    /// Whether this is the given string, however it is escaped.
    #[inline]
    pub fn is(self, text: &str) -> bool {
        self.between_quotes().is_some_and(|inner| {
            // A backslash as written begins an escape, so it doesn't stand for itself.
            inner == text.as_bytes() && !inner.contains(&b'\\')
                || inner.len() > text.len() && inner.contains(&b'\\') && self.unescapes_to(text)
        })
    }

    #[cold]
    fn unescapes_to(self, text: &str) -> bool {
        self.as_str().is_some_and(|own| own == text)
    }

    #[inline]
    fn between_quotes(self) -> Option<&'a [u8]> {
        match self.raw() {
            [b'"', inner @ .., b'"'] => Some(inner),
            _ => None,
        }
    }

    /// The members of an object; none for any other value.
    #[inline]
    pub fn members(self) -> impl Iterator<Item = Member<'a>> {
        let bytes = &self.document.bytes[..];
        let mut follows = self.is_object().then_some(self.span.start() + 1);
        std::iter::from_fn(move || {
            let start = next_item(bytes, follows?)?;
            let key_end = scan::string_end(bytes, start + 1).ok()?;
            let colon = scan::skip_space(bytes, key_end);
            let value = self.document.value_at(scan::skip_space(bytes, colon + 1));
            let key = self.document.at(Span::new(start, key_end));
            Some(Member {
                key,
                value,
                follows: follows.replace(value.span.end())?,
            })
        })
    }

    /// The elements of an array; none for any other value.
    pub fn elements(self) -> impl Iterator<Item = Json<'a>> {
        let mut follows = self.is_array().then_some(self.span.start() + 1);
        std::iter::from_fn(move || {
            let element = self
                .document
                .value_at(next_item(&self.document.bytes, follows?)?);
            follows = Some(element.span.end());
            Some(element)
        })
    }

    pub fn get(self, key: &str) -> Option<Json<'a>> {
        self.members()
            .find(|member| member.key.is(key))
            .map(|member| member.value)
    }

    pub fn get_str(self, key: &str) -> Option<Cow<'a, str>> {
        self.get(key)?.as_str()
    }

    pub fn path(self, keys: &[impl AsRef<str>]) -> Option<Json<'a>> {
        keys.iter()
            .try_fold(self, |value, key| value.get(key.as_ref()))
    }

    /// Visits the values at a path in which `*` stands for every element of an array.
    pub fn each_at(self, path: &[&str], visit: &mut impl FnMut(Json<'a>)) {
        match path {
            [] => visit(self),
            ["*", rest @ ..] => self
                .elements()
                .for_each(|element| element.each_at(rest, visit)),
            [key, rest @ ..] => {
                if let Some(value) = self.get(key) {
                    value.each_at(rest, visit);
                }
            }
        }
    }

    /// Visits every string value at any depth.
    pub fn each_string(self, visit: &mut impl FnMut(Json<'a>)) {
        if self.is_string() {
            visit(self);
        }
        for member in self.members() {
            member.value.each_string(visit);
        }
        for element in self.elements() {
            element.each_string(visit);
        }
    }

    /// Reads routing keys in one pass. Parsers differ on repeated keys and some ignore case, so a
    /// key that could be read two ways is refused.
    #[inline]
    pub fn pick<const N: usize>(
        self,
        keys: [&'static str; N],
    ) -> Result<[Option<Json<'a>>; N], AmbiguousKey> {
        let mut found = [None; N];
        for Member { key, value, .. } in self.members() {
            let written = key.between_quotes().unwrap_or_default();
            let exact = keys.iter().position(|known| known.as_bytes() == written);
            let Some(index) = exact.or_else(|| key.position_ignoring_case(&keys)) else {
                continue;
            };
            if found[index].replace(value).is_some() || exact.is_none() && !key.is(keys[index]) {
                return Err(AmbiguousKey(keys[index]));
            }
        }
        Ok(found)
    }

    /// Finds this string among `keys` as a case-blind parser would. Go's also folds `ſ` and `K`.
    pub fn position_ignoring_case(self, keys: &[impl AsRef<str>]) -> Option<usize> {
        let mut text = self.as_str()?;
        if !text.is_ascii() {
            text = text.replace('\u{17f}', "s").replace('\u{212a}', "k").into();
        }
        keys.iter()
            .position(|key| key.as_ref().eq_ignore_ascii_case(&text))
    }

    /// Feeds `write` a form of the value that key order, spacing and escaping don't change.
    pub fn write_canonical(self, write: &mut impl FnMut(&[u8])) {
        if self.is_object() {
            let mut members: Vec<_> = self.members().map(|m| (m.key.as_str(), m)).collect();
            members.sort_by(|a, b| a.0.cmp(&b.0));
            write(b"{");
            for (_, member) in members {
                member.key.write_canonical(write);
                member.value.write_canonical(write);
            }
            write(b"}");
        } else if self.is_array() {
            write(b"[");
            for element in self.elements() {
                element.write_canonical(write);
            }
            write(b"]");
        } else if let Some(text) = self.as_str() {
            write(format!("\"{}:", text.len()).as_bytes());
            write(text.as_bytes());
        } else {
            write(self.raw());
            write(b",");
        }
    }
}

/// For printing. Numbers and strings are written as they came.
impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.is_object() {
            let members = self.members();
            serializer
                .collect_map(members.map(|it| (it.key.as_str().unwrap_or_default(), it.value)))
        } else if self.is_array() {
            serializer.collect_seq(self.elements())
        } else {
            let scalar: &RawValue = serde_json::from_str(self.text()).map_err(S::Error::custom)?;
            scalar.serialize(serializer)
        }
    }
}

/// Where the next member or element starts, unless the container ends first.
#[inline]
fn next_item(bytes: &[u8], follows: usize) -> Option<usize> {
    let at = scan::skip_space(bytes, follows);
    match bytes.get(at)? {
        b'}' | b']' => None,
        b',' => Some(scan::skip_space(bytes, at + 1)),
        _ => Some(at),
    }
}

/// Writes text as a JSON string. It has room for six times the text, so shrink one that is kept.
pub(crate) fn quote(text: &str) -> String {
    json_escape_simd::escape(text)
}
