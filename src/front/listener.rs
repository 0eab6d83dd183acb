//! Accepting connections, and ending those that stall.

use std::{
    convert::Infallible,
    io::{self, IoSlice},
    path::{Path, PathBuf},
    pin::{Pin, pin},
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use futures_util::FutureExt;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::{TcpListener, TcpStream},
    time::{Sleep, sleep, timeout},
};
use tokio_rustls::TlsAcceptor;

use super::{Entrance, Front, cluster::LINGER};
use crate::config::Tls;

#[derive(Debug, thiserror::Error)]
pub(crate) enum TlsError {
    #[error("could not read {0} as PEM: {1}")]
    Pem(PathBuf, rustls::pki_types::pem::Error),
    #[error("the certificate and key can't be used: {0}")]
    Unusable(#[from] rustls::Error),
}

/// Also returns the certificate that it presents.
pub(crate) fn tls_acceptor(tls: &Tls) -> Result<(TlsAcceptor, Vec<u8>), TlsError> {
    let unreadable = |path: &Path| {
        let path = path.to_owned();
        |error| TlsError::Pem(path, error)
    };
    let chain: Vec<_> = CertificateDer::pem_file_iter(&tls.cert)
        .and_then(Iterator::collect)
        .map_err(unreadable(&tls.cert))?;
    let key = PrivateKeyDer::from_pem_file(&tls.key).map_err(unreadable(&tls.key))?;
    let builder = rustls::ServerConfig::builder_with_provider(
        rustls::crypto::aws_lc_rs::default_provider().into(),
    );
    let certificate = chain.first().map(|own| own.to_vec()).unwrap_or_default();
    let config = builder
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)?;
    Ok((Arc::new(config).into(), certificate))
}

impl Front {
    /// Serves until the gateway closes.
    pub async fn accept_connections(
        self: Arc<Self>,
        listener: TcpListener,
        tls: Option<TlsAcceptor>,
        entrance: Entrance,
    ) {
        while let Some(accepted) = self.closing.run_until_cancelled(listener.accept()).await {
            match accepted {
                Ok((socket, _)) => self.welcome(socket, tls.clone(), entrance),
                Err(error) => {
                    // Out of descriptors, as a rule. Connections that end will free some.
                    tracing::warn!("could not accept a connection: {error}");
                    self.context().observer.metrics.refused("accept");
                    sleep(Duration::from_millis(100)).await;
                }
            }
        }
        // Closing a listener resets the connections in its queue, so those are taken first.
        let queued = |listener: std::net::TcpListener| {
            Vec::from_iter(listener.incoming().map_while(Result::ok))
        };
        for socket in listener.into_std().map(queued).unwrap_or_default() {
            if let Ok(socket) = (socket.set_nonblocking(true)).and(TcpStream::from_std(socket)) {
                self.welcome(socket, tls.clone(), entrance);
            }
        }
    }

    fn welcome(self: &Arc<Self>, socket: TcpStream, tls: Option<TlsAcceptor>, entrance: Entrance) {
        let _ = socket.set_nodelay(true);
        let front = self.clone();
        let limits = self.context().limits;
        let socket = Impatient {
            socket,
            patience: limits.body_timeout.0,
            stall: None,
        };
        match tls {
            None => self
                .connections
                .spawn(front.serve_connection(socket, entrance)),
            Some(tls) => self.connections.spawn(async move {
                if let Ok(Ok(socket)) = timeout(limits.header_timeout.0, tls.accept(socket)).await {
                    front.serve_connection(socket, entrance).await;
                }
            }),
        };
    }

    async fn serve_connection(
        self: Arc<Self>,
        socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        entrance: Entrance,
    ) {
        // Boxed, so that a connection that holds a stream doesn't also hold a request's state.
        let service = service_fn(|request| {
            Box::pin(
                self.clone()
                    .handle(request, entrance)
                    .map(Ok::<_, Infallible>),
            )
        });
        let mut builder = http1::Builder::new();
        builder
            .timer(TokioTimer::new())
            .header_read_timeout(self.context().limits.header_timeout.0);
        let mut connection = pin!(builder.serve_connection(TokioIo::new(socket), service));
        if self
            .closing
            .child_token()
            .run_until_cancelled(connection.as_mut())
            .await
            .is_none()
        {
            if self.replica.is_some()
                && Box::pin(timeout(LINGER, connection.as_mut())).await.is_ok()
            {
                return;
            }
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
        }
    }
}

/// A socket whose writes fail once the client has taken nothing for too long.
struct Impatient<S> {
    socket: S,
    patience: Duration,
    stall: Option<Pin<Box<Sleep>>>,
}

impl<S> Impatient<S> {
    fn watch<T>(
        &mut self,
        context: &mut Context<'_>,
        written: Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        if written.is_ready() {
            self.stall = None;
            return written;
        }
        ready!(
            self.stall
                .get_or_insert_with(|| Box::pin(sleep(self.patience)))
                .as_mut()
                .poll(context)
        );
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Impatient<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_read(context, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Impatient<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.socket).poll_write(context, bytes);
        self.watch(context, written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.socket).poll_write_vectored(context, slices);
        self.watch(context, written)
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(context)
    }
}
