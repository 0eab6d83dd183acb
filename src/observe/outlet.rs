//! Hands lines to a thread that writes them, so that a slow file or pipe never holds up a call.

use std::{io, mem, sync::Arc, thread, time::Duration};

use parking_lot::{Condvar, Mutex};

/// Under load, lines gather for this long and leave in one write.
const GATHER: Duration = Duration::from_millis(5);

/// How much an outlet puts up with from its destination.
#[derive(Clone, Copy)]
pub(super) struct Patience {
    /// Lines are refused while this many bytes wait.
    pub(super) backlog: usize,
    /// The longest that a flush waits.
    pub(super) flush: Duration,
}

pub(super) struct Outlet {
    shared: Arc<Shared>,
    patience: Patience,
}

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    changed: Condvar,
}

#[derive(Default)]
struct Queue {
    lines: Vec<u8>,
    refused: u64,
    writing: bool,
    closed: bool,
}

impl Outlet {
    /// `write` gets whole lines, and the number that were refused after them.
    pub(super) fn open(
        name: &str,
        patience: Patience,
        write: impl FnMut(&[u8], u64) + Send + 'static,
    ) -> io::Result<Self> {
        let shared = Arc::<Shared>::default();
        let drained = shared.clone();
        thread::Builder::new()
            .name(name.into())
            .spawn(move || drained.drain(write))?;
        Ok(Self { shared, patience })
    }

    /// Queues a line, which has no line break of its own.
    pub(super) fn send(&self, line: &[u8]) {
        let mut queue = self.shared.queue.lock();
        if queue.lines.len() >= self.patience.backlog {
            queue.refused += 1;
            return;
        }
        queue.lines.extend_from_slice(line);
        queue.lines.push(b'\n');
        self.shared.changed.notify_all();
    }

    pub(super) fn flush(&self) {
        let busy = |queue: &mut Queue| queue.writing || !queue.lines.is_empty();
        let mut queue = self.shared.queue.lock();
        self.shared
            .changed
            .wait_while_for(&mut queue, busy, self.patience.flush);
    }
}

impl Drop for Outlet {
    fn drop(&mut self) {
        self.flush();
        self.shared.queue.lock().closed = true;
        self.shared.changed.notify_all();
    }
}

impl Shared {
    fn drain(&self, mut write: impl FnMut(&[u8], u64)) {
        loop {
            let mut queue = self.queue.lock();
            self.changed
                .wait_while(&mut queue, |queue| queue.lines.is_empty() && !queue.closed);
            if queue.lines.is_empty() {
                return;
            }
            let lines = mem::take(&mut queue.lines);
            let refused = mem::take(&mut queue.refused);
            queue.writing = true;
            drop(queue);

            write(&lines, refused);
            self.queue.lock().writing = false;
            self.changed.notify_all();
            thread::sleep(GATHER);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn a_blocked_destination_costs_lines_and_says_how_many() {
        let (written, batches) = mpsc::channel();
        let (unblock, blocked) = mpsc::channel::<()>();
        let patience = Patience {
            backlog: 8,
            flush: Duration::from_secs(60),
        };
        let outlet = Outlet::open("test", patience, move |lines, refused| {
            written.send((lines.to_vec(), refused)).unwrap();
            blocked.recv().ok();
        })
        .unwrap();

        outlet.send(b"first");
        assert_eq!(batches.recv().unwrap(), (b"first\n".to_vec(), 0));
        for line in [b"abc", b"def", b"ghi", b"jkl"] {
            outlet.send(line);
        }

        drop(unblock);
        drop(outlet);
        assert_eq!(batches.try_recv().unwrap(), (b"abc\ndef\n".to_vec(), 2));
    }
}
