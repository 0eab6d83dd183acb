//! A REST API, answering as a modern server would.

use std::sync::Arc;

use futures_util::{FutureExt, future::BoxFuture};
use http::HeaderMap;
use tokio::sync::OnceCell;

use super::{Outgoing, Receiver, Transport};
use crate::{
    upstream::{Call, Credentials, Fault, http::credential_headers, peer::Peer, rest::Api},
    wire::{Era, Failure, Field, IDENTITY, Json, ListKind, Message, Method, headers, meta},
};

/// The description is read once, so its list never changes.
const CACHING: &str = r#""resultType":"complete","ttlMs":3600000,"cacheScope":"public""#;

pub(in crate::upstream) struct Rest {
    api: Arc<Api>,
    headers: HeaderMap,
}

impl Rest {
    pub async fn open(
        api: &OnceCell<Arc<Api>>,
        peer: &Peer,
        credentials: Option<&Credentials>,
    ) -> Result<Self, Fault> {
        if peer.config.oauth.is_some() {
            return Err(Fault::Unreachable(
                "`oauth` is for MCP servers; give a REST API its token in `headers`".into(),
            ));
        }
        let load = async || Api::load(peer).await.map(Arc::new);
        let api = api
            .get_or_try_init(load)
            .await
            .map_err(|error| Fault::Unreachable(error.to_string()))?;
        Ok(Self {
            api: api.clone(),
            headers: credential_headers(peer, credentials)?,
        })
    }

    async fn answer(&self, call: &Call) -> Result<Message, Fault> {
        Ok(match call.request.method {
            Method::Discover => Message::result(format!(
                r#"{{{CACHING},"supportedVersions":["{}"],"capabilities":{{"tools":{{}}}},"_meta":{{"{}":{IDENTITY}}}}}"#,
                Era::Modern.latest().as_str(),
                meta::SERVER_INFO,
            )),
            Method::List(ListKind::Tools) => {
                Message::result_around(&format!(r#"{{{CACHING},"tools":"#), self.api.tools(), "}")
            }
            Method::CallTool => self.call_tool(call).await?,
            _ => Failure::unknown_method(&call.request.message.method()).into_message(b"0"),
        })
    }

    async fn call_tool(&self, call: &Call) -> Result<Message, Fault> {
        let mut request = call.request.clone();
        request.commit();
        let name = request.get_str(Field::Name).unwrap_or_default();
        let arguments = request
            .get(Field::Arguments)
            .map_or("{}".into(), Json::share);
        let mut sent = self.headers.clone();
        sent.extend(
            call.headers
                .iter()
                .filter(|(name, _)| !name.as_str().starts_with(headers::PARAM_PREFIX))
                .cloned(),
        );
        self.api.call(&name, arguments, &sent).await
    }
}

impl Transport for Rest {
    fn send<'a>(
        &'a self,
        outgoing: Outgoing<'a>,
        _: &'a dyn Receiver,
    ) -> BoxFuture<'a, Result<Option<Message>, Fault>> {
        async move {
            match outgoing.call {
                Some((_, call)) => self.answer(call).await.map(Some),
                None => Ok(None),
            }
        }
        .boxed()
    }

    fn has_reply_streams(&self) -> bool {
        true
    }

    fn is_stateful(&self) -> bool {
        false
    }
}
