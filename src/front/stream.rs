//! The bytes on their way to one client stream: bounded, and replayable where the protocol resumes.

use std::{
    collections::VecDeque,
    sync::Arc,
    task::{Context, Poll, Waker},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::wire::{Kind, Message, Rope, sse};

/// What was written may not have arrived, so this much of it is kept for a client that resumes.
const REPLAY_BYTES: usize = 1 << 20;
const REPLAY_TIME: Duration = Duration::from_secs(2 * 60);
/// Queued messages are joined into writes of about this size.
const WRITE_BYTES: usize = 64 * 1024;

pub(super) enum Framing {
    Lines,
    Events,
    /// Events whose ids are this name and a number.
    Resumable(String),
}

pub(super) struct Stream {
    framing: Framing,
    limit: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    unsent: Entries,
    sent: Entries,
    last_number: u64,
    /// Counts readers, so that one that has been replaced can tell.
    generation: u64,
    has_reader: bool,
    waker: Option<Waker>,
    finished: bool,
    last_active: Option<Instant>,
}

#[derive(Default)]
struct Entries {
    queue: VecDeque<(u64, Rope)>,
    bytes: usize,
}

impl Entries {
    fn push(&mut self, entry: (u64, Rope)) {
        self.bytes += entry.1.len();
        self.queue.push_back(entry);
    }

    fn pop(&mut self) -> Option<(u64, Rope)> {
        self.queue
            .pop_front()
            .inspect(|entry| self.bytes -= entry.1.len())
    }
}

impl State {
    fn wake(&mut self) {
        if let Some(waker) = self.waker.take() {
            waker.wake();
        }
    }
}

impl Stream {
    pub fn new(framing: Framing, limit: usize) -> Arc<Self> {
        Arc::new(Self {
            framing,
            limit,
            state: Mutex::default(),
        })
    }

    /// Beyond the limit, notifications are dropped. Responses and questions never are.
    pub fn send(&self, message: &Message) {
        let mut state = self.state.lock();
        // Nobody may ever come for a stream that has had no reader.
        let limit = if state.generation == 0 {
            self.limit.min(REPLAY_BYTES / 4)
        } else {
            self.limit
        };
        if state.finished || message.kind() == Kind::Notification && state.unsent.bytes >= limit {
            return;
        }
        self.queue(&mut state, message);
    }

    fn queue(&self, state: &mut State, message: &Message) {
        state.last_number += 1;
        let number = state.last_number;
        let mut bytes = Rope::default();
        match &self.framing {
            Framing::Lines => message.write_line(&mut bytes),
            Framing::Events => sse::write(None, message, &mut bytes),
            Framing::Resumable(name) => {
                sse::write(Some(&format!("{name}-{number}")), message, &mut bytes)
            }
        }
        state.unsent.push((number, bytes));
        state.wake();
    }

    /// Sends a notice that says all that an equal one would, unless such a one is still unread.
    /// `last` is the caller's memory of it.
    pub fn send_unless_unread(&self, message: &Message, last: &mut u64) {
        let mut state = self.state.lock();
        if state
            .unsent
            .queue
            .front()
            .is_none_or(|(oldest, _)| *oldest > *last)
            || *last == 0
        {
            self.queue(&mut state, message);
            *last = state.last_number;
        }
    }

    /// Writes responses as one line.
    pub fn send_batch(&self, responses: &[Message]) {
        if !responses.is_empty() {
            let mut line = Message::batch(responses);
            line.push(b"\n");
            let mut state = self.state.lock();
            state.last_number += 1;
            let number = state.last_number;
            state.unsent.push((number, line));
            state.wake();
        }
    }

    /// An event with no message, whose id lets the client resume from the very start.
    pub fn priming_event(&self) -> Rope {
        let mut state = self.state.lock();
        match &self.framing {
            Framing::Resumable(name) if state.unsent.queue.is_empty() => {
                state.last_number += 1;
                format!("id: {name}-{}\ndata: \n\n", state.last_number).into()
            }
            _ => Rope::default(),
        }
    }

    /// Nothing more will be sent. The reader ends once it has what is queued.
    pub fn finish(&self) {
        let mut state = self.state.lock();
        state.finished = true;
        state.last_active = Some(Instant::now());
        state.wake();
    }

    /// Takes the place of any other reader. With `after`, what followed that event is sent again.
    pub fn attach(self: &Arc<Self>, after: Option<u64>) -> Attachment {
        let mut state = self.state.lock();
        if let Some(after) = after {
            while let Some(entry) = state.sent.queue.pop_back_if(|entry| entry.0 > after) {
                state.sent.bytes -= entry.1.len();
                state.unsent.bytes += entry.1.len();
                state.unsent.queue.push_front(entry);
            }
        }
        state.generation += 1;
        state.has_reader = true;
        state.wake();
        Attachment {
            stream: self.clone(),
            generation: state.generation,
        }
    }

    pub fn has_reader(&self) -> bool {
        self.state.lock().has_reader
    }

    pub fn is_full(&self) -> bool {
        self.state.lock().unsent.bytes >= self.limit
    }

    pub fn has_unsent(&self) -> bool {
        self.state.lock().unsent.bytes > 0
    }

    /// The bytes that a finished stream holds for a client that may yet resume it.
    pub fn retained(&self) -> Option<usize> {
        let state = self.state.lock();
        (state.finished && !state.has_reader).then_some(state.sent.bytes + state.unsent.bytes)
    }

    /// Lets go of what is too old to be asked for. Returns whether the whole stream is.
    pub fn expire(&self) -> bool {
        let mut state = self.state.lock();
        let quiet_for = state
            .last_active
            .map_or(Duration::ZERO, |active| active.elapsed());
        if quiet_for > REPLAY_TIME {
            state.sent = Entries::default();
        }
        let patience = if state.unsent.bytes > 0 {
            REPLAY_TIME * 5
        } else {
            REPLAY_TIME
        };
        state.finished && !state.has_reader && quiet_for > patience
    }
}

/// The one reader of a stream.
pub(super) struct Attachment {
    stream: Arc<Stream>,
    generation: u64,
}

impl Attachment {
    /// `None` when the stream has ended, or another reader has taken it.
    pub fn poll_take(&self, context: &mut Context<'_>) -> Poll<Option<Rope>> {
        let mut state = self.stream.state.lock();
        if state.generation != self.generation {
            return Poll::Ready(None);
        }
        let mut out = Rope::default();
        while out.len() < WRITE_BYTES
            && let Some(entry) = state.unsent.pop()
        {
            out.append(&entry.1);
            if matches!(self.stream.framing, Framing::Resumable(_)) {
                state.sent.push(entry);
                while state.sent.bytes > REPLAY_BYTES && state.sent.queue.len() > 1 {
                    state.sent.pop();
                }
            }
        }
        if !out.is_empty() {
            state.last_active = Some(Instant::now());
            return Poll::Ready(Some(out));
        }
        if state.finished {
            return Poll::Ready(None);
        }
        state.waker = Some(context.waker().clone());
        Poll::Pending
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        let mut state = self.stream.state.lock();
        if state.generation == self.generation {
            state.has_reader = false;
            state.waker = None;
            state.last_active = Some(Instant::now());
        }
    }
}
