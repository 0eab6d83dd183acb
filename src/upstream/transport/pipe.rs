//! Lines over a pair of pipes: a child's stdio, or a server in this process.

use std::{convert::Infallible, io, mem};

use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::Notify,
    task::coop,
};

use super::{Outgoing, Receiver, Transport};
use crate::{
    upstream::{Fault, process::Process},
    wire::{LineReader, Message, Revision, Rope},
};

/// Senders wait while this much is queued for a server that isn't reading.
const QUEUE_BYTES: usize = 1 << 20;

pub(in crate::upstream) struct Pipe<R, W> {
    ends: Mutex<Option<(R, W)>>,
    process: Option<Process>,
    queue: Mutex<Rope>,
    filled: Notify,
    drained: Notify,
}

impl<R: AsyncRead + Unpin, W: AsyncWrite + Unpin> Pipe<R, W> {
    pub fn new(output: R, input: W, process: Option<Process>) -> Self {
        Self {
            ends: Mutex::new(Some((output, input))),
            process,
            queue: Default::default(),
            filled: Default::default(),
            drained: Default::default(),
        }
    }

    /// Whatever was queued while the last write ran goes out in one.
    async fn write_lines(&self, mut input: W) -> io::Result<Infallible> {
        loop {
            self.filled.notified().await;
            let lines = mem::take(&mut *self.queue.lock());
            if lines.len() >= QUEUE_BYTES {
                self.drained.notify_waiters();
            }
            lines.write_to(&mut input).await?;
        }
    }

    async fn read_lines(output: R, receiver: &dyn Receiver) -> Option<Fault> {
        let mut lines = LineReader::new(output, receiver.peer().context.message_limits().bytes);
        while let Ok(Some(line)) = lines.next().await {
            match line {
                Ok(line) => receiver.parse(line, &mut |message| receiver.receive(message, None)),
                // There is no telling whose answer it was.
                Err(too_long) => return Some(Fault::Lost(too_long.to_string())),
            }
            coop::consume_budget().await;
        }
        None
    }
}

impl<R: AsyncRead + Unpin + Send, W: AsyncWrite + Unpin + Send> Transport for Pipe<R, W> {
    fn send<'a>(
        &'a self,
        outgoing: Outgoing<'a>,
        _: &'a dyn Receiver,
    ) -> BoxFuture<'a, Result<Option<Message>, Fault>> {
        async move {
            loop {
                let drained = {
                    let mut queue = self.queue.lock();
                    if queue.len() < QUEUE_BYTES {
                        outgoing.message.write_line(&mut queue);
                        break;
                    }
                    self.drained.notified()
                };
                drained.await;
            }
            self.filled.notify_one();
            Ok(None)
        }
        .boxed()
    }

    fn run<'a>(&'a self, receiver: &'a dyn Receiver) -> BoxFuture<'a, Fault> {
        let ends = self.ends.lock().take();
        async move {
            let Some((output, input)) = ends else {
                return std::future::pending().await;
            };
            receiver.set_watching(true);
            // A descendant may hold the pipes open after the child has gone.
            let gone = async {
                match &self.process {
                    Some(process) => tokio::select! {
                        biased;
                        _ = self.write_lines(input) => {}
                        () = process.exited() => {}
                    },
                    None => drop(self.write_lines(input).await),
                }
                // Its last lines are still worth reading.
                tokio::time::sleep(std::time::Duration::from_millis(200)).await;
            };
            // Dropped before the input is, so that an exit which obeys it isn't taken for a crash.
            let read = async {
                let stopper = self.process.as_ref().map(Process::stopper);
                let fault = Self::read_lines(output, receiver).await;
                if let Some(stopper) = stopper {
                    stopper.disarm();
                }
                fault
            };
            tokio::select! {
                biased;
                fault = read => if let Some(fault) = fault {
                    return fault;
                },
                () = gone => {}
            }
            match &self.process {
                Some(process) => Fault::Lost(process.cause_of_end().await),
                None => Fault::Lost("it closed its output".into()),
            }
        }
        .boxed()
    }

    fn set_revision(&self, _: Revision) {
        if let Some(process) = &self.process {
            process.note_in_service();
        }
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        self.ends.lock().take();
        async {
            if let Some(process) = &self.process {
                process.end().await;
            }
        }
        .boxed()
    }
}
