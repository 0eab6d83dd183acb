//! What a session makes of the things that servers say outside its calls.

use super::{Sender, Session};
use crate::{
    upstream::{Ask, Origin, Reader},
    wire::{Abilities, Level, ListKind, Message},
};

impl Session {
    /// A reload may have taken away a server to which the session still has a link.
    fn sees(&self, server: &str) -> bool {
        let caller = self.caller(Sender {
            principal: self.principal(),
            headers: None,
        });
        self.front.router().reach(&caller).sees(server)
    }
}

impl Reader for Session {
    fn list_changed(&self, server: &str, kind: ListKind) {
        if server.is_empty() || self.sees(server) {
            let notice = Message::notification(kind.changed_notice(), "{}");
            self.main
                .send_unless_unread(&notice, &mut self.state.lock().last_changes[kind as usize]);
        }
    }

    fn notice(&self, origin: &Origin, message: &Message) {
        let level = Level::of(message);
        let least = self.client().and_then(|client| client.level);
        if level.zip(least).is_none_or(|(level, least)| level >= least) && self.sees(&origin.server)
        {
            let mut message = message.clone();
            self.front
                .router()
                .seal_tasks_in(&self.owner, origin, &mut message);
            self.main.send(&message);
        }
    }

    /// Uses any open stream, or else waits for the next.
    fn ask(&self, mut ask: Ask) -> Result<(), Ask> {
        if !self.sees(&ask.origin.server) {
            return Err(ask);
        }
        let mut state = self.state.lock();
        let declared = state
            .client
            .as_ref()
            .map_or(Abilities::empty(), |client| client.capabilities.abilities);
        if ask.needs().is_some_and(|needs| !declared.covers(needs)) {
            return Err(ask);
        }
        if self.main.has_reader() {
            drop(state);
            self.main.send(&self.put(ask, None));
            return Ok(());
        }
        for (_, sink) in state.calls.values() {
            match sink.ask(ask) {
                Ok(()) => return Ok(()),
                Err(refused) => ask = refused,
            }
        }
        state.questions.keep_waiting(ask);
        Ok(())
    }
}
