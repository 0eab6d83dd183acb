//! What an error status means: the request's answer, a forgotten session, or a fault.

use http::{Method, StatusCode};

use super::Streamable;
use crate::{
    upstream::{
        Fault,
        http::Reply,
        transport::{Outgoing, Transport, UpstreamId},
    },
    wire::{Failure, Frame, Kind, Message, code},
};

impl Streamable {
    pub(super) async fn read_error(
        &self,
        mut reply: Reply,
        id: Option<UpstreamId>,
    ) -> Result<Message, Fault> {
        let status = reply.status;
        let body = reply.error_body().await;
        let error = match Frame::parse(body.clone(), self.site.peer.context.message_limits()) {
            Ok(Frame::Single(message)) if message.kind() == Kind::Error => Some(message),
            _ => None,
        };
        let code = error.as_ref().and_then(Message::error_code);
        let text = String::from_utf8_lossy(&body).to_lowercase();
        // SDKs give these codes to their transport's refusals.
        let about_transport = matches!(code, None | Some(code::INVALID_REQUEST | -32000 | -32001));
        let echoed = error
            .as_ref()
            .and_then(|error| UpstreamId::read(error.id()?));
        let may_be_answer = self.is_stateful() && id.is_some() && echoed == id;

        let suggests_forgetting = match status {
            StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED => {
                code != Some(code::METHOD_NOT_FOUND)
            }
            StatusCode::BAD_REQUEST => about_transport && text.contains("session"),
            _ => false,
        };
        let is_suspect = suggests_forgetting && self.is_stateful();
        if is_suspect && (!may_be_answer || self.refuses_ping(status).await) {
            return Err(Fault::Forgotten);
        }
        // Some Java servers answer an unknown method with 500.
        let is_unknown_method = status.is_server_error()
            && (text.contains("missing handler") || text.contains("method not found"));
        match error {
            Some(error) if is_suspect || !about_transport => Ok(error),
            _ if is_unknown_method => {
                Ok(Failure::new(code::METHOD_NOT_FOUND, "Method not found").into_message(b"0"))
            }
            _ => Err(self.site.refusal(status, &body)),
        }
    }

    /// A tool that has run may fail in the very words of a forgotten session, and must not be sent
    /// again. Only a forgotten session refuses a ping in the same way.
    async fn refuses_ping(&self, status: StatusCode) -> bool {
        let mut ping = Message::request("ping", "{}");
        ping.set_id(self.site.peer.next_id().to_string().as_bytes());
        let outgoing = Outgoing {
            message: &ping,
            call: None,
        };
        let build = || (self.post_headers(outgoing), ping.to_rope());
        let Ok(reply) = self.site.send(Method::POST, &self.target, build).await else {
            return false;
        };
        let is_refused = reply.status == status;
        reply.finish();
        is_refused
    }
}
