//! Server-sent events.

use std::{mem, time::Duration};

use bytes::Bytes;

use super::{
    Message, Rope,
    chunks::{BOM, Lines, TooLong},
};

pub(crate) const KEEP_ALIVE: &[u8] = b": keep-alive\n\n";

/// Writes one event. The type is always stated, since Java clients need it.
pub(crate) fn write(id: Option<&str>, message: &Message, out: &mut Rope) {
    out.expect(message.size() + 96);
    if let Some(id) = id {
        for part in [b"id: ", id.as_bytes(), b"\n"] {
            out.push(part);
        }
    }
    out.push(b"event: message\ndata: ");
    message.write_line(out);
    out.push(b"\n");
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Event {
    /// Empty for the default type, `message`.
    pub kind: Bytes,
    pub data: Bytes,
}

pub(crate) struct Decoder {
    lines: Lines,
    limit: usize,
    started: bool,
    kind: Bytes,
    /// The first data line, which is nearly always the only one, and what follows it.
    data: Option<(Bytes, Rope)>,
    id: Option<Bytes>,
    /// The id of the last whole event, from which a broken stream resumes.
    pub last_id: Option<Bytes>,
    pub retry: Option<Duration>,
}

impl Decoder {
    pub fn new(limit: usize) -> Self {
        Self {
            lines: Lines::new(limit.saturating_add("data: ".len()), true),
            limit,
            started: false,
            kind: Bytes::new(),
            data: None,
            id: None,
            last_id: None,
            retry: None,
        }
    }

    /// Forgets a half-read event, before the stream is opened again.
    pub fn restart(&mut self) {
        *self = Self {
            last_id: self.last_id.take(),
            retry: self.retry,
            ..Self::new(self.limit)
        };
    }

    /// Takes the next chunk, once `next` has returned `None`.
    pub fn push(&mut self, chunk: Bytes) {
        self.lines.push(chunk);
    }

    /// The next whole event that has data.
    pub fn next(&mut self) -> Result<Option<Event>, TooLong> {
        while let Some(line) = self.lines.next() {
            let mut line = line.map_err(|_| TooLong(self.limit))?;
            if !mem::replace(&mut self.started, true) && line.starts_with(BOM) {
                line = line.slice(BOM.len()..);
            }
            if !line.is_empty() {
                self.read_field(&line)?;
            } else if let Some(event) = self.finish_event() {
                return Ok(Some(event));
            }
        }
        Ok(None)
    }

    fn read_field(&mut self, line: &Bytes) -> Result<(), TooLong> {
        let (name, rest) = line.split_at(memchr::memchr(b':', line).unwrap_or(line.len()));
        let value = rest
            .strip_prefix(b": ")
            .or(rest.strip_prefix(b":"))
            .unwrap_or(rest);
        match (name, &mut self.data) {
            (b"data", None) => self.data = Some((line.slice_ref(value), Rope::default())),
            (b"data", Some((first, more))) => {
                more.push(b"\n");
                more.share(line, value);
                if first.len() + more.len() > self.limit {
                    return Err(TooLong(self.limit));
                }
            }
            (b"event", _) if value == b"message" => self.kind.clear(),
            (b"event", _) => self.kind = line.slice_ref(value),
            (b"id", _) if !value.contains(&0) => self.id = Some(line.slice_ref(value)),
            (b"retry", _) => {
                let millis = std::str::from_utf8(value)
                    .ok()
                    .and_then(|text| text.parse().ok());
                self.retry = millis.map(Duration::from_millis).or(self.retry);
            }
            _ => {}
        }
        Ok(())
    }

    fn finish_event(&mut self) -> Option<Event> {
        if let Some(id) = self.id.take() {
            self.last_id = (!id.is_empty()).then_some(id);
        }
        let kind = mem::take(&mut self.kind);
        let (first, more) = self.data.take()?;
        let data = if more.is_empty() {
            first
        } else {
            [first, more.into_bytes()].concat().into()
        };
        (!data.trim_ascii().is_empty()).then_some(Event { kind, data })
    }
}
