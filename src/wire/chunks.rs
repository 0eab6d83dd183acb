//! Making whole bodies and lines of a byte stream, wherever its chunks happen to end.

use std::{io, mem};

use bytes::{Buf, Bytes, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::Rope;

pub(crate) const BOM: &[u8] = b"\xEF\xBB\xBF";

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a message is larger than the limit of {0} bytes (gateway.limits.messageBytes)")]
pub(crate) struct TooLong(pub usize);

/// Joins the chunks of an HTTP body. A body that arrives in one chunk is not copied.
pub(crate) struct Gather {
    first: Bytes,
    joined: Vec<u8>,
    expected: usize,
    limit: usize,
}

impl Gather {
    pub fn new(expected: u64, limit: usize) -> Result<Self, TooLong> {
        let expected = usize::try_from(expected).ok().filter(|size| *size <= limit);
        let expected = expected.ok_or(TooLong(limit))?;
        Ok(Self {
            first: Bytes::new(),
            joined: Vec::new(),
            expected,
            limit,
        })
    }

    pub fn push(&mut self, chunk: Bytes) -> Result<(), TooLong> {
        if self.first.len() + self.joined.len() + chunk.len() > self.limit {
            return Err(TooLong(self.limit));
        }
        if self.joined.is_empty() && self.first.is_empty() {
            self.first = chunk;
        } else {
            self.joined.reserve(mem::take(&mut self.expected));
            self.joined.extend_from_slice(&mem::take(&mut self.first));
            self.joined.extend_from_slice(&chunk);
        }
        Ok(())
    }

    pub fn finish(self) -> Bytes {
        if self.joined.is_empty() {
            self.first
        } else {
            self.joined.into()
        }
    }
}

pub(super) struct Lines {
    chunk: Bytes,
    partial: Rope,
    limit: usize,
    /// SSE also ends a line at a lone carriage return.
    ends_at_cr: bool,
    after_cr: bool,
    /// The rest of an overlong line, which was already reported, is being passed over.
    skipping: bool,
}

impl Lines {
    pub fn new(limit: usize, ends_at_cr: bool) -> Self {
        Self {
            chunk: Default::default(),
            partial: Default::default(),
            limit,
            ends_at_cr,
            after_cr: false,
            skipping: false,
        }
    }

    /// Takes the next chunk, once `next` has returned `None`.
    pub fn push(&mut self, chunk: Bytes) {
        self.chunk = chunk;
    }

    pub fn next(&mut self) -> Option<Result<Bytes, TooLong>> {
        while !self.chunk.is_empty() {
            if mem::take(&mut self.after_cr) && self.chunk.starts_with(b"\n") {
                self.chunk.advance(1);
            }
            let end = match self.ends_at_cr {
                true => memchr::memchr2(b'\n', b'\r', &self.chunk),
                false => memchr::memchr(b'\n', &self.chunk),
            };
            let piece = self.chunk.split_to(end.unwrap_or(self.chunk.len()));
            if end.is_some() {
                self.after_cr = self.chunk.get_u8() == b'\r';
            }
            if self.skipping {
                self.skipping = end.is_none();
            } else if self.partial.len() + piece.len() > self.limit {
                self.partial = Rope::default();
                self.skipping = end.is_none();
                return Some(Err(TooLong(self.limit)));
            } else if end.is_some() && self.partial.is_empty() {
                return Some(Ok(piece));
            } else {
                self.partial.share(&piece, &piece);
                if end.is_some() {
                    return Some(Ok(mem::take(&mut self.partial).into_bytes()));
                }
            }
        }
        None
    }
}

/// Reads the lines of a pipe that aren't blank.
pub(crate) struct LineReader<R> {
    source: R,
    buffer: BytesMut,
    lines: Lines,
    read_size: usize,
    ended: bool,
}

impl<R: AsyncRead + Unpin> LineReader<R> {
    const SMALL_READ: usize = 8 * 1024;
    const LARGE_READ: usize = 256 * 1024;

    pub fn new(source: R, limit: usize) -> Self {
        let lines = Lines::new(limit, false);
        Self {
            source,
            buffer: BytesMut::new(),
            lines,
            read_size: Self::SMALL_READ,
            ended: false,
        }
    }

    /// Returns `None` at the end of input. Safe to cancel.
    pub async fn next(&mut self) -> io::Result<Option<Result<Bytes, TooLong>>> {
        loop {
            match self.lines.next() {
                Some(Ok(line)) if line.trim_ascii().is_empty() => continue,
                Some(line) => return Ok(Some(line)),
                None if self.ended => return Ok(None),
                None => {}
            }
            if self.buffer.capacity() < self.read_size / 4 {
                self.buffer.reserve(self.read_size);
            }
            let count = self.source.read_buf(&mut self.buffer).await?;
            self.read_size = (count * 4).clamp(Self::SMALL_READ, Self::LARGE_READ);
            self.ended = count == 0;
            // A last line may lack its line break.
            let chunk = if self.ended {
                "\n".into()
            } else {
                self.buffer.split().freeze()
            };
            self.lines.push(chunk);
        }
    }
}
