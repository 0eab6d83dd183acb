//! The questions that a legacy client has been asked, under ids of the session's own.

use foldhash::HashMap;

use crate::{
    bridge::label_of,
    upstream::Ask,
    wire::{Json, Message, notice, quote},
};

#[derive(Default)]
pub(super) struct Questions {
    /// By id, as JSON text.
    open: HashMap<String, Ask>,
    /// Not yet put, for want of a stream.
    waiting: Vec<Ask>,
    asked: u64,
}

impl Questions {
    /// Returns the request to send.
    pub fn file(&mut self, ask: Ask, epoch: u64) -> Message {
        self.asked += 1;
        let number = ((epoch % (1 << 20)) << 32) + self.asked;
        let id = label_of(&ask.question).map_or(number.to_string(), |label| {
            quote(&format!("{number}:{label}"))
        });
        let mut request = Message::clone(&ask.question);
        request.set_id(id.as_bytes());
        self.open.insert(id, ask);
        request
    }

    pub fn take(&mut self, id: Json) -> Option<Ask> {
        self.open.remove(
            &id.as_str()
                .map(|text| quote(&text))
                .or_else(|| Some(id.as_i64()?.to_string()))?,
        )
    }

    /// Drops the questions that are no longer wanted, and returns the notices that say so.
    pub fn withdrawals(&mut self) -> Vec<Message> {
        let withdrawn = self.open.extract_if(|_, ask| ask.is_withdrawn());
        withdrawn
            .map(|(id, _)| {
                Message::notification(notice::CANCELLED, format!(r#"{{"requestId":{id}}}"#))
            })
            .collect()
    }

    pub fn keep_waiting(&mut self, ask: Ask) {
        self.waiting.retain(|ask| !ask.is_withdrawn());
        self.waiting.push(ask);
    }

    pub fn take_waiting(&mut self) -> Vec<Ask> {
        self.waiting.retain(|ask| !ask.is_withdrawn());
        std::mem::take(&mut self.waiting)
    }
}
