//! A gateway's standard input and output, shared by the calls in flight.

use std::{collections::HashMap, sync::Arc};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::{ChildStdin, ChildStdout},
    sync::{mpsc, oneshot},
};

use super::id_of;
use crate::Result;

const CLOSED: &str = "the gateway closed its pipe";

/// Who awaits each id, or `None` once the output has ended.
type Waiting = Arc<Mutex<Option<HashMap<u64, oneshot::Sender<Bytes>>>>>;

pub struct Pipe {
    lines: mpsc::UnboundedSender<String>,
    waiting: Waiting,
}

impl Pipe {
    pub fn new(input: ChildStdin, output: ChildStdout) -> Self {
        let (lines, queue) = mpsc::unbounded_channel();
        let waiting = Arc::new(Mutex::new(Some(HashMap::new())));
        tokio::spawn(write(queue, input));
        tokio::spawn(read(output, waiting.clone()));
        Self { lines, waiting }
    }

    pub fn send(&self, message: String) -> Result<()> {
        Ok(self.lines.send(message + "\n").or(Err(CLOSED))?)
    }

    pub async fn request(&self, id: u64, message: String) -> Result<Bytes> {
        let (sender, answer) = oneshot::channel();
        self.waiting
            .lock()
            .as_mut()
            .ok_or(CLOSED)?
            .insert(id, sender);
        self.send(message)?;
        Ok(answer.await.or(Err(CLOSED))?)
    }
}

/// One write a message, as the SDKs do.
async fn write(mut queue: mpsc::UnboundedReceiver<String>, mut input: ChildStdin) -> Result<()> {
    while let Some(line) = queue.recv().await {
        input.write_all(line.as_bytes()).await?;
    }
    Ok(())
}

async fn read(output: ChildStdout, waiting: Waiting) {
    let mut lines = BufReader::with_capacity(1 << 16, output).split(b'\n');
    while let Ok(Some(line)) = lines.next_segment().await {
        if let Some(caller) = id_of(&line).and_then(|id| waiting.lock().as_mut()?.remove(&id)) {
            // A caller that has gone already failed its round.
            let _ = caller.send(line.into());
        }
    }
    waiting.lock().take();
}
