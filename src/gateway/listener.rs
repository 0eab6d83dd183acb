//! The two ways in over HTTP: the gateway's own listener, and a router for somebody else's.

use std::net::SocketAddr;

use axum::{
    RequestExt,
    body::Body,
    extract::{NestedPath, Request},
    routing::any,
};
use tokio::net::{TcpListener, TcpSocket};
use tokio_rustls::TlsAcceptor;

use super::{Error, Gateway};
use crate::{
    front::{Entrance, Mount, tls_acceptor},
    os,
};

const ROUTES: [&str; 9] = [
    "/mcp",
    "/mcp/",
    "/sse",
    "/sse/",
    "/messages",
    "/servers/{*rest}",
    "/profiles/{*rest}",
    "/.well-known/oauth-protected-resource",
    "/.well-known/oauth-protected-resource/{*rest}",
];

/// Room for a burst of clients that all reconnect at once.
const BACKLOG: u32 = 4096;

/// The bound MCP address. Made by [`Gateway::bind`].
pub struct Listener {
    gateway: Gateway,
    socket: TcpListener,
    tls: Option<TlsAcceptor>,
    address: SocketAddr,
}

impl Gateway {
    /// Binds `gateway.listen`.
    ///
    /// # Errors
    ///
    /// Fails if the address is taken, if the TLS files can't be used, or if other machines could
    /// reach the address while `gateway.auth` is not set.
    pub async fn bind(&self) -> Result<Listener, Error> {
        let settings = &self.0.initial;
        let failed = |cause| Error::Bind {
            address: settings.listen.clone(),
            cause,
        };
        let addresses = tokio::net::lookup_host(&settings.listen)
            .await
            .map_err(failed)?;
        let wanted = addresses
            .min_by_key(SocketAddr::is_ipv6)
            .ok_or_else(|| failed(std::io::ErrorKind::NotFound.into()))?;
        if !wanted.ip().is_loopback() && settings.auth.is_none() {
            return Err(Error::Unprotected(settings.listen.clone()));
        }
        let (tls, certificate) = settings
            .tls
            .as_ref()
            .map(tls_acceptor)
            .transpose()
            .map_err(Error::about("gateway.tls"))?
            .unzip();
        let socket = listen(wanted).map_err(failed)?;
        let listener = Listener {
            gateway: self.clone(),
            address: socket.local_addr().map_err(failed)?,
            socket,
            tls,
        };
        let _ = self
            .0
            .bound
            .set((listener.url(), wanted.ip().is_loopback()));
        self.join(Some(listener.address), certificate.as_deref());
        Ok(listener)
    }

    fn join(&self, address: Option<SocketAddr>, certificate: Option<&[u8]>) {
        if let Some(replica) = &self.0.front.replica {
            replica.cluster.join(address, certificate);
        }
    }

    /// The MCP endpoints as an axum router, to serve or nest in an application of your own.
    ///
    /// `Host` and `Origin` are checked as for `gateway.listen`, so set that to the address that
    /// you serve on, or list the names in `gateway.allowedHosts`.
    pub fn router(&self) -> axum::Router {
        let address = self.0.initial.listen.parse::<SocketAddr>().ok();
        self.join(address, None);
        let entrance = Entrance {
            is_loopback: address.is_none_or(|address| address.ip().is_loopback()),
            is_tls: false,
        };
        let gateway = self.clone();
        let handler = any(move |mut request: Request| async move {
            let nested = request.extract_parts::<NestedPath>().await;
            if let Ok(prefix) = nested {
                request
                    .extensions_mut()
                    .insert(Mount(prefix.as_str().into()));
            }
            gateway
                .0
                .front
                .clone()
                .handle(request, entrance)
                .await
                .map(Body::new)
        });
        ROUTES.iter().fold(axum::Router::new(), |router, path| {
            router.route(path, handler.clone())
        })
    }
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()
    } else {
        TcpSocket::new_v6()
    }?;
    socket.set_reuseaddr(os::REUSES_ADDRESS)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

impl Listener {
    /// The address that was bound, with its real port.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The base URL, to which `/mcp` is added.
    pub fn url(&self) -> String {
        format!(
            "{}://{}",
            if self.tls.is_some() { "https" } else { "http" },
            self.address
        )
    }

    /// Serves until [`Gateway::shutdown`].
    pub async fn serve(self) {
        let entrance = Entrance {
            is_loopback: self.address.ip().is_loopback(),
            is_tls: self.tls.is_some(),
        };
        let front = self.gateway.0.front.clone();
        front
            .accept_connections(self.socket, self.tls, entrance)
            .await;
    }
}
