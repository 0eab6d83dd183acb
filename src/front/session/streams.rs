//! A session's resumable streams.

use std::sync::Arc;

use super::Session;
use crate::{
    front::stream::{Attachment, Framing, Stream},
    wire::{Revision, Rope, sse},
};

/// How many finished reply streams a session keeps for resumption.
const MAX_FINISHED_STREAMS: usize = 64;

impl Session {
    pub fn open_stream(&self) -> Arc<Stream> {
        let limit = self.front.context().limits.buffered_bytes.0;
        let mut state = self.state.lock();
        let mut count = 0;
        let mut bytes = 0;
        state.streams.reverse();
        state.streams.retain(|(_, stream)| {
            let Some(retained) = stream.retained() else {
                return true;
            };
            count += 1;
            bytes += retained;
            count == 1
                || count <= MAX_FINISHED_STREAMS && bytes <= limit
                || stream.has_unsent() && count <= 16 * MAX_FINISHED_STREAMS && bytes <= limit
        });
        state.streams.reverse();
        state.next_number += 1;
        let number = state.next_number;
        let stream = Stream::new(
            Framing::Resumable(format!("{}.{number}", self.epoch)),
            limit,
        );
        state.streams.push((number, stream.clone()));
        stream
    }

    /// What a new stream starts with. Clients before 2025-11-25 fail on an event without data.
    pub fn opening_of(&self, stream: &Stream) -> Rope {
        let can_be_primed = self
            .state
            .lock()
            .client
            .as_ref()
            .is_some_and(|client| client.revision >= Revision::Nov2025);
        if can_be_primed {
            stream.priming_event()
        } else {
            Rope::default()
        }
    }

    /// Reads the stream that `last_event` belongs to from after that event, or else the main one.
    /// `None` if that stream is no longer kept.
    pub fn attach(&self, last_event: Option<&str>) -> Option<(Attachment, Rope)> {
        let position = last_event.and_then(|id| {
            let (epoch, rest) = id.split_once('.')?;
            let (stream, event) = rest.split_once('-')?;
            Some((
                epoch.parse::<u64>().ok()?,
                stream.parse::<u64>().ok()?,
                event.parse::<u64>().ok()?,
            ))
        });
        // Some clients and proxies show nothing of a response until its first byte.
        let mut first = Rope::default();
        first.push(sse::KEEP_ALIVE);
        let attachment = match position {
            Some((epoch, number @ 1.., event)) => {
                let state = self.state.lock();
                let (_, stream) = state
                    .streams
                    .iter()
                    .find(|(own, _)| *own == number && epoch == self.epoch)?;
                return Some((stream.attach(Some(event)), first));
            }
            Some((epoch, _, event)) if epoch == self.epoch => self.main.attach(Some(event)),
            _ => {
                first.append(&self.opening_of(&self.main));
                self.main.attach(None)
            }
        };
        let waiting = self.state.lock().questions.take_waiting();
        for ask in waiting {
            self.main.send(&self.put(ask, None));
        }
        Some((attachment, first))
    }
}
