//! What a call yields: notices and asks, and then one outcome.

use std::{
    collections::VecDeque,
    future::poll_fn,
    mem,
    sync::Arc,
    task::{Context, Poll, Waker},
};

use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use tokio::{sync::oneshot, time::Instant};
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::AbortOnDropHandle,
};

use crate::wire::{Abilities, Failure, Message, Outcome, meta};

pub(crate) enum Event {
    /// Progress or a log message.
    Notice(Message),
    Ask(Ask),
    Outcome(Outcome),
}

/// The server, and the link to it, that a message came from.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub server: Arc<str>,
    /// Zero for a link that holds no state, where any other would do as well.
    pub link: u64,
}

/// A server's question, with the handle for its answer. Dropping it tells the server that none
/// will come.
pub(crate) struct Ask {
    pub question: Box<Message>,
    pub origin: Origin,
    /// Cancelled once the answer is no longer wanted.
    pub withdrawn: CancellationToken,
    reply: oneshot::Sender<Message>,
}

/// The asker's end. Dropping it withdraws the question.
pub(crate) struct Awaited(oneshot::Receiver<Message>, DropGuard);

impl Awaited {
    /// `None` if no answer will come.
    pub async fn wait(self) -> Option<Message> {
        self.1.token().run_until_cancelled(self.0).await?.ok()
    }
}

impl Ask {
    pub fn new(question: Message, origin: Origin) -> (Self, Awaited) {
        let (reply, answer) = oneshot::channel();
        let withdrawn = CancellationToken::new();
        let awaited = Awaited(answer, withdrawn.clone().drop_guard());
        (
            Self {
                question: question.into(),
                origin,
                withdrawn,
                reply,
            },
            awaited,
        )
    }

    pub fn needs(&self) -> Option<Abilities> {
        Abilities::needed_for(&self.question)
    }

    pub fn answer(self, mut response: Message) {
        // The client knows a task by its sealed id, and the server by the one in its question.
        let path = ["_meta", meta::RELATED_TASK];
        let (result, edits) = response.edit();
        if let Some((sealed, own)) = result.path(&path).zip(self.question.body().path(&path)) {
            edits.replace(sealed, own.raw());
        }
        let _ = self.reply.send(response);
    }

    pub fn is_withdrawn(&self) -> bool {
        self.withdrawn.is_cancelled()
    }
}

/// Where a call's notices and asks are put. It never makes the sender wait: beyond its limit,
/// notices are dropped.
#[derive(Clone)]
pub(crate) struct Sink(Arc<Mutex<Mailbox>>);

#[derive(Default)]
struct Mailbox {
    queue: VecDeque<Event>,
    bytes: usize,
    limit: usize,
    waker: Option<Waker>,
    ended: bool,
    unattended: bool,
    last_progress: Option<Instant>,
    open_asks: usize,
    scale: Scale,
}

/// Keeps progress rising across the rounds of a call, each of which may count from the start.
#[derive(Default)]
struct Scale {
    highest: Option<f64>,
    offset: f64,
    is_new_round: bool,
}

impl Mailbox {
    fn wake(&mut self) {
        if let Some(waker) = self.waker.take() {
            waker.wake();
        }
    }
}

impl Sink {
    pub fn new(limit: usize) -> Self {
        Self(Arc::new(Mutex::new(Mailbox {
            limit,
            ..Mailbox::default()
        })))
    }

    pub fn notice(&self, message: Message) {
        let mut mailbox = self.0.lock();
        if mailbox.bytes < mailbox.limit && !mailbox.ended {
            mailbox.bytes += message.size() + size_of::<Event>();
            mailbox.queue.push_back(Event::Notice(message));
            mailbox.wake();
        }
    }

    pub fn begin_round(&self) {
        self.0.lock().scale.is_new_round = true;
    }

    pub(super) fn progress(&self, mut message: Message) {
        let (params, edits) = message.edit();
        let number = |key| {
            params
                .get(key)?
                .text()
                .parse::<f64>()
                .ok()
                .filter(|number| number.abs() < 1e300)
        };
        if let Some(progress) = number("progress") {
            let scale = &mut self.0.lock().scale;
            if mem::take(&mut scale.is_new_round) {
                scale.offset = scale
                    .highest
                    .filter(|highest| progress <= *highest)
                    .map_or(0.0, |highest| highest - progress + 1.0);
            }
            scale.highest = Some(progress + scale.offset);
            for key in ["progress", "total"]
                .into_iter()
                .filter(|_| scale.offset != 0.0)
            {
                if let Some(number) = number(key) {
                    edits.set(params, key, (number + scale.offset).to_string());
                }
            }
        }
        self.notice(message);
    }

    /// Hands the ask back if the call has ended.
    pub fn ask(&self, ask: Ask) -> Result<(), Ask> {
        let mut mailbox = self.0.lock();
        if mailbox.ended {
            return Err(ask);
        }
        mailbox.queue.push_back(Event::Ask(ask));
        mailbox.wake();
        Ok(())
    }

    pub fn has_ended(&self) -> bool {
        self.0.lock().ended
    }

    /// Marks a call whose client has gone, for answers or by a disconnect, and may never come back.
    pub fn set_unattended(&self, unattended: bool) {
        self.0.lock().unattended = unattended;
    }

    pub(super) fn is_unattended(&self) -> bool {
        self.0.lock().unattended
    }

    /// Ends the call without an outcome.
    pub fn cancel(&self) {
        let mut mailbox = self.0.lock();
        mailbox.ended = true;
        mailbox.queue.clear();
        mailbox.wake();
    }

    pub(super) fn note_progress(&self) {
        self.0.lock().last_progress = Some(Instant::now());
    }

    /// Stops the clock of silence until the guard is dropped.
    pub(super) fn pause(&self) -> Pause {
        self.0.lock().open_asks += 1;
        Pause(self.clone())
    }

    /// When the call last showed life, which is now while a question is pending.
    pub(super) fn last_active(&self) -> Option<Instant> {
        let mailbox = self.0.lock();
        if mailbox.open_asks > 0 {
            Some(Instant::now())
        } else {
            mailbox.last_progress
        }
    }
}

pub(super) struct Pause(Sink);

impl Drop for Pause {
    fn drop(&mut self) {
        self.0.note_progress();
        self.0.0.lock().open_asks -= 1;
    }
}

/// A call in progress. Reading it does the work, and dropping it cancels the call.
pub(crate) struct Events {
    work: Option<BoxFuture<'static, Outcome>>,
    outcome: Option<Outcome>,
    ready: VecDeque<Event>,
    sink: Sink,
}

impl Events {
    pub fn new(sink: Sink, work: impl Future<Output = Outcome> + Send + 'static) -> Self {
        Self {
            work: Some(Box::pin(work)),
            outcome: None,
            ready: VecDeque::new(),
            sink,
        }
    }

    pub fn sink(&self) -> &Sink {
        &self.sink
    }

    /// Lets the work go on while nobody reads.
    pub fn detach(&mut self) {
        self.work = self.work.take().map(|work| {
            let task = AbortOnDropHandle::new(tokio::spawn(work));
            let failed = |error| {
                Err(Failure::internal(
                    "lost",
                    format!("The call ended: {error}"),
                ))
            };
            task.map(move |joined| joined.unwrap_or_else(failed))
                .boxed()
        });
    }

    /// `None` follows the outcome, or a cancellation. Safe to cancel.
    pub fn next(&mut self) -> impl Future<Output = Option<Event>> {
        poll_fn(|context| self.poll_next(context))
    }

    pub fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Option<Event>> {
        if let Some(event) = self.ready.pop_front() {
            return Poll::Ready(Some(event));
        }
        if let Some(Poll::Ready(outcome)) = self.work.as_mut().map(|work| work.poll_unpin(context))
        {
            self.work = None;
            self.outcome = Some(outcome);
        }
        let mut mailbox = self.sink.0.lock();
        mem::swap(&mut self.ready, &mut mailbox.queue);
        mailbox.bytes = 0;
        if let Some(event) = self.ready.pop_front() {
            Poll::Ready(Some(event))
        } else if mailbox.ended {
            Poll::Ready(None)
        } else if let Some(outcome) = self.outcome.take() {
            mailbox.ended = true;
            Poll::Ready(Some(Event::Outcome(outcome)))
        } else {
            mailbox.waker = Some(context.waker().clone());
            Poll::Pending
        }
    }
}

impl Drop for Events {
    fn drop(&mut self) {
        let mut mailbox = self.sink.0.lock();
        mailbox.ended = true;
        mailbox.waker = None;
        mailbox.queue.clear();
    }
}
