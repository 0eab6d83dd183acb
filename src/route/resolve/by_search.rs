//! The two tools of a search profile: one finds tools, and the other calls them.

use serde_json::json;

use super::Resolved;
use crate::{
    route::{
        Reach,
        search::{CALL_TOOL, SEARCH_TOOL},
    },
    upstream::Call,
    wire::{Failure, Field, ListKind, Message, code},
};

impl Reach<'_> {
    pub(super) fn is_search_call(&self, call: &Call) -> bool {
        let is_own = || {
            call.request
                .get(Field::Name)
                .is_some_and(|name| name.is(SEARCH_TOOL) || name.is(CALL_TOOL))
        };
        self.profile()
            .is_some_and(|profile| profile.pinned.is_some())
            && is_own()
    }

    /// A model's mistake with these tools is a tool error, since hosts don't show it other errors.
    pub(super) async fn resolve_search_call(&self, call: &mut Call) -> Result<Resolved, Failure> {
        let resolved = async {
            if call.request.target_name()? == SEARCH_TOOL {
                let found = self
                    .search(call.request.get(Field::Arguments), &call.client)
                    .await?;
                return Ok(Resolved::Answered(found.into()));
            }
            unwrap_call(call)?;
            self.resolve_name(ListKind::Tools, call, false)
                .await
                .map(Resolved::Server)
        };
        resolved.await.or_else(|failure: Failure| {
            if failure.code() != code::INVALID_PARAMS {
                return Err(failure);
            }
            let text = format!("{failure}. {SEARCH_TOOL} gives each tool's name and arguments.");
            let result = json!({ "content": [{ "type": "text", "text": text }], "isError": true });
            Ok(Resolved::Answered(
                Message::result(result.to_string()).into(),
            ))
        })
    }
}

/// Turns a call of the call tool into the call that it names.
fn unwrap_call(call: &mut Call) -> Result<(), Failure> {
    let outer = call
        .request
        .get(Field::Arguments)
        .map(|outer| outer.pick(["name", "arguments"]));
    let Some([Some(name), arguments]) = outer.transpose().map_err(Failure::invalid_request)? else {
        return Err(Failure::invalid_params(format!(
            "{CALL_TOOL} needs the \"name\" of a tool"
        )));
    };
    let arguments = arguments.filter(|arguments| !arguments.is_null());
    let name = name.share();
    let arguments = arguments.map_or("{}".into(), |arguments| arguments.share());
    call.request.set(Field::Name, name);
    call.request.set(Field::Arguments, arguments);
    call.request.commit();
    Ok(())
}
