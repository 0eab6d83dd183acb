//! Outgoing bytes: small pieces are copied together, and large ones are shared.

use std::{
    collections::VecDeque,
    convert::Infallible,
    io, mem,
    pin::Pin,
    task::{Context, Poll},
};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use tokio::io::{AsyncWrite, AsyncWriteExt};

/// Below this size a copy is cheaper than one more buffer to write.
const WORTH_SHARING: usize = 8 * 1024;

#[derive(Clone, Debug, Default)]
pub(crate) struct Rope {
    chunks: VecDeque<Bytes>,
    tail: Vec<u8>,
    len: usize,
}

impl Rope {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Makes room for the copied part of about `len` more bytes.
    pub fn expect(&mut self, len: usize) {
        self.tail
            .reserve(if len < WORTH_SHARING { len } else { 256 });
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.len += bytes.len();
        self.tail.extend_from_slice(bytes);
    }

    /// Appends `part`, which is a slice of `whole`.
    pub fn share(&mut self, whole: &Bytes, part: &[u8]) {
        if part.len() < WORTH_SHARING {
            return self.push(part);
        }
        if !self.tail.is_empty() {
            self.chunks.push_back(mem::take(&mut self.tail).into());
        }
        self.len += part.len();
        self.chunks.push_back(whole.slice_ref(part));
    }

    pub fn append(&mut self, other: &Self) {
        for chunk in &other.chunks {
            self.share(chunk, chunk);
        }
        self.push(&other.tail);
    }

    pub fn pop_front(&mut self) -> Option<Bytes> {
        let chunk = self
            .chunks
            .pop_front()
            .unwrap_or_else(|| mem::take(&mut self.tail).into());
        self.len -= chunk.len();
        (!chunk.is_empty()).then_some(chunk)
    }

    pub async fn write_to(mut self, output: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
        while let Some(chunk) = self.pop_front() {
            output.write_all(&chunk).await?;
        }
        output.flush().await
    }

    pub fn into_bytes(mut self) -> Bytes {
        if self.chunks.len() + usize::from(!self.tail.is_empty()) <= 1 {
            return self.pop_front().unwrap_or_default();
        }
        let mut joined = Vec::with_capacity(self.len);
        for chunk in &self.chunks {
            joined.extend_from_slice(chunk);
        }
        joined.extend_from_slice(&self.tail);
        joined.into()
    }
}

impl From<String> for Rope {
    fn from(text: String) -> Self {
        Self {
            chunks: VecDeque::new(),
            len: text.len(),
            tail: text.into_bytes(),
        }
    }
}

impl Body for Rope {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Poll::Ready(self.pop_front().map(|chunk| Ok(Frame::data(chunk))))
    }

    fn is_end_stream(&self) -> bool {
        self.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.len as u64)
    }
}
