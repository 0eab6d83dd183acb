//! Changes to a document, collected by each layer and applied in one pass when it is written.

use std::cmp::Reverse;

use bytes::Bytes;
use smallvec::SmallVec;

use super::{Json, Rope, json::Member, scan::Span};

/// Where edits overlap, the wider one wins, and then the later one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Edits {
    list: Vec<Edit>,
    text: Vec<u8>,
}

#[derive(Clone, Copy, Debug)]
struct Edit {
    /// The bytes that go. An empty span stands before a closing brace, and adds a member there.
    target: Span,
    /// What comes instead, within `Edits::text`.
    text: Span,
}

impl Edits {
    pub fn replace(&mut self, value: Json, text: impl AsRef<[u8]>) {
        self.push(value.span, &[text.as_ref()]);
    }

    pub fn remove(&mut self, object: Json, keys: &[&str]) {
        let unwanted = |member: &Member| keys.iter().any(|key| member.key.is(key));
        for member in object.members().filter(unwanted) {
            self.remove_member(member);
        }
    }

    pub fn remove_member(&mut self, member: Member) {
        self.push(Span::new(member.follows, member.value.span.end()), &[]);
    }

    /// Replaces a member's value, or adds the member last. `key` needs no escaping.
    pub fn set(&mut self, object: Json, key: &str, text: impl AsRef<[u8]>) {
        match object.get(key) {
            Some(value) => self.replace(value, text),
            None => {
                self.take_added(object, key);
                self.add(object, &[b"\"", key.as_bytes(), b"\":", text.as_ref()]);
            }
        }
    }

    /// Adds members, given as `"key":value` text, that the object is known to lack.
    pub fn add(&mut self, object: Json, members: &[&[u8]]) {
        if object.is_object() {
            self.push(closing_brace(object), members);
        }
    }

    /// Adds members to `object[parent]`, which is made if it isn't an object yet.
    pub fn add_within(&mut self, object: Json, parent: &str, members: &[&[u8]]) {
        match object.get(parent) {
            Some(inner) if inner.is_object() => return self.add(inner, members),
            Some(_) => self.remove(object, &[parent]),
            None => {}
        }
        let mut text = match self.take_added(object, parent) {
            Some(earlier) => [earlier.strip_suffix(b"}").unwrap_or(&earlier), b","].concat(),
            None => [b"\"", parent.as_bytes(), b"\":{"].concat(),
        };
        for part in members {
            text.extend_from_slice(part);
        }
        self.add(object, &[&text, b"}"]);
    }

    /// Adds a member that `object._meta` is known to lack.
    pub fn add_meta(&mut self, object: Json, key: &str, value: impl AsRef<[u8]>) {
        self.add_within(
            object,
            "_meta",
            &[b"\"", key.as_bytes(), b"\":", value.as_ref()],
        );
    }

    /// Undoes the adding of a member, and returns its text.
    fn take_added(&mut self, object: Json, key: &str) -> Option<Vec<u8>> {
        let index = self.list.iter().position(|edit| {
            let after_key = self
                .text_of(edit)
                .get(1..)
                .and_then(|t| t.strip_prefix(key.as_bytes()));
            edit.target == closing_brace(object) && after_key.is_some_and(|t| t.starts_with(b"\""))
        })?;
        let edit = self.list.remove(index);
        Some(self.text_of(&edit).to_vec())
    }

    fn push(&mut self, target: Span, parts: &[&[u8]]) {
        let start = self.text.len();
        self.text
            .reserve(parts.iter().map(|part| part.len()).sum::<usize>().max(64));
        for part in parts {
            self.text.extend_from_slice(part);
        }
        self.list.push(Edit {
            target,
            text: Span::new(start, self.text.len()),
        });
    }

    fn text_of(&self, edit: &Edit) -> &[u8] {
        self.text.get(edit.text.range()).unwrap_or_default()
    }

    /// Writes `value` with the edits that fall inside it. With `one_line`, raw line breaks, which
    /// valid JSON has only between tokens, become spaces.
    pub fn write(&self, value: Json, one_line: bool, out: &mut Rope) {
        let mut order: SmallVec<[(usize, &Edit); 8]> = self.list.iter().enumerate().collect();
        order.sort_unstable_by_key(|(index, edit)| {
            let adds = edit.target.range().is_empty();
            let rank = if adds { usize::MAX - index } else { *index };
            (
                edit.target.start(),
                Reverse(edit.target.end()),
                Reverse(rank),
            )
        });
        out.expect(value.raw().len() + self.text.len() + 32);
        let mut writer = Writer {
            source: value.document.bytes(),
            out,
            one_line,
            last: 0,
        };
        let mut at = value.span.start();
        for (_, edit) in order {
            if edit.target.start() < at || edit.target.end() > value.span.end() {
                continue;
            }
            writer.copy(at, edit.target.start());
            if edit.target.range().is_empty() && writer.last != b'{' {
                writer.out.push(b",");
            }
            writer.emit(self.text_of(edit), false);
            at = edit.target.end();
        }
        writer.copy(at, value.span.end());
    }

    pub fn apply(&self, value: Json) -> Bytes {
        let mut out = Rope::default();
        self.write(value, false, &mut out);
        out.into_bytes()
    }
}

fn closing_brace(object: Json) -> Span {
    let at = object.span.end().saturating_sub(1);
    Span::new(at, at)
}

struct Writer<'a> {
    source: &'a Bytes,
    out: &'a mut Rope,
    one_line: bool,
    /// The last byte written that isn't white space. It decides whether a comma is due.
    last: u8,
}

impl Writer<'_> {
    fn copy(&mut self, from: usize, to: usize) {
        let mut piece = self.source.get(from..to).unwrap_or_default();
        if self.last == b'{' {
            // The first member was removed, so the next one's comma goes too.
            piece = piece.trim_ascii_start().strip_prefix(b",").unwrap_or(piece);
        }
        self.emit(piece, true);
    }

    fn emit(&mut self, piece: &[u8], from_source: bool) {
        self.last = piece.trim_ascii_end().last().copied().unwrap_or(self.last);
        if self.one_line && memchr::memchr2(b'\n', b'\r', piece).is_some() {
            let flatten = |byte: &u8| {
                if matches!(byte, b'\n' | b'\r') {
                    b' '
                } else {
                    *byte
                }
            };
            self.out
                .push(&piece.iter().map(flatten).collect::<Vec<_>>());
        } else if from_source {
            self.out.share(self.source, piece);
        } else {
            self.out.push(piece);
        }
    }
}
