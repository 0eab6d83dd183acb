//! A mock's socket, with or without TLS.

use std::{fs, sync::Arc};

use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use rustls::{ServerConfig, crypto::aws_lc_rs, pki_types::PrivateKeyDer};
use tokio::{net::TcpListener, task::JoinSet};
use tokio_rustls::TlsAcceptor;
use tokio_util::{either::Either, task::AbortOnDropHandle};

use super::{Kind, Web};

/// The endpoint's URL, and the task that holds the socket and every connection.
pub(super) async fn serve(web: &Arc<Web>) -> (String, Option<AbortOnDropHandle<()>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let (url, tls) = match web.kind {
        Kind::Https => (format!("https://{address}/mcp"), Some(acceptor(web))),
        Kind::Sse => (format!("http://{address}/sse"), None),
        _ => (format!("http://{address}/mcp"), None),
    };
    let web = Arc::clone(web);
    let serving = tokio::spawn(async move {
        let mut connections = JoinSet::new();
        while let Ok((socket, _)) = listener.accept().await {
            while connections.try_join_next().is_some() {}
            socket.set_nodelay(true).ok();
            let web = Arc::clone(&web);
            let tls = tls.clone();
            connections.spawn(async move {
                let socket = match tls {
                    Some(tls) => Either::Left(tls.accept(socket).await.ok()?),
                    None => Either::Right(socket),
                };
                let service = service_fn(|request| Arc::clone(&web).serve(request));
                let builder = http1::Builder::new();
                let served = builder.serve_connection(TokioIo::new(socket), service);
                served.await.ok()
            });
        }
    });
    (url, Some(AbortOnDropHandle::new(serving)))
}

fn acceptor(web: &Web) -> TlsAcceptor {
    let signed = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    fs::write(web.home.0.join("certificate.pem"), signed.cert.pem()).unwrap();
    let key = PrivateKeyDer::Pkcs8(signed.signing_key.serialize_der().into());
    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![signed.cert.der().clone()], key);
    Arc::new(config.unwrap()).into()
}
