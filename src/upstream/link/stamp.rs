//! A client's request as the server gets it: under the gateway's id and token, in the link's era.

use crate::{
    upstream::{Call, Client, transport::UpstreamId},
    wire::{Era, Field, IDENTITY, Message, Request, meta},
};

pub(super) fn stamp(call: &Call, id: UpstreamId, era: Era) -> Message {
    let mut request = call.request.clone();
    let mut digits = itoa::Buffer::new();
    let id = digits.format(id.0).as_bytes();
    request.message.set_id(id);
    if request.get(Field::ProgressToken).is_some() {
        request.set(Field::ProgressToken, id);
    }
    match (era, request.get(Field::Version).is_some()) {
        (Era::Legacy, true) => {
            request.remove(&Field::ABOUT_CLIENT);
            request.remove(&[Field::RequestState, Field::InputResponses]);
        }
        (Era::Modern, false) => {
            request.remove(&Field::ABOUT_CLIENT);
            request.remove(&[Field::Task]);
            describe_client(&mut request, &call.client);
        }
        _ => {}
    }
    request.message
}

/// Says on the request what a legacy client said in its handshake.
fn describe_client(request: &mut Request, client: &Client) {
    let version = Era::Modern.latest().as_str();
    let capabilities = client.capabilities.to_json(Era::Modern);
    let info = String::from_utf8_lossy(client.info.as_deref().unwrap_or(IDENTITY.as_bytes()));
    let members = format!(
        r#""{}":"{version}","{}":{capabilities},"{}":{info}"#,
        meta::VERSION,
        meta::CAPABILITIES,
        meta::CLIENT_INFO
    );
    let (params, edits) = request.message.edit();
    edits.add_within(params, "_meta", &[members.as_bytes()]);
    if let Some(level) = client.level {
        edits.add_meta(params, meta::LOG_LEVEL, format!("\"{}\"", level.as_str()));
    }
}
