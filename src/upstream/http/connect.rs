//! Opening a connection to one origin, with the system's proxy settings and roots.

use std::{error::Error, sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, HeaderValue, Uri, header, uri::InvalidUri};
use hyper_util::client::{
    legacy::connect::{HttpConnector, proxy::Tunnel},
    proxy::matcher::{Intercept, Matcher},
};
use rustls::{ClientConfig, RootCertStore, pki_types::ServerName};
use tokio::net::TcpStream;
use tokio_rustls::{TlsConnector, client::TlsStream};
use tokio_util::either::Either;
use tower_service::Service;
use url::{Position, Url};

use crate::upstream::{Context, Fault, fault::explain};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) type Socket = Either<TcpStream, Box<TlsStream<TcpStream>>>;

pub(super) struct Connector {
    origin: String,
    uri: Uri,
    /// Present for HTTPS.
    server_name: Option<ServerName<'static>>,
    proxy: Option<Intercept>,
    context: Arc<Context>,
}

impl Connector {
    pub fn new(url: &Url, context: Arc<Context>) -> Result<Self, String> {
        let origin = url.origin().ascii_serialization();
        let uri: Uri = origin.parse().map_err(|error| explain(&error))?;
        let host = uri
            .host()
            .unwrap_or_default()
            .trim_matches(['[', ']'])
            .to_owned();
        let server_name = match url.scheme() {
            "http" => None,
            "https" => Some(host.try_into().map_err(|error| explain(&error))?),
            _ => return Err("it must start with http:// or https://".into()),
        };
        Ok(Self {
            proxy: Matcher::from_system().intercept(&uri),
            origin,
            uri,
            server_name,
            context,
        })
    }

    /// The proxy that reads plain HTTP requests. HTTPS goes through a tunnel.
    fn forwarding_proxy(&self) -> Option<&Intercept> {
        self.proxy.as_ref().filter(|_| self.server_name.is_none())
    }

    pub fn target(&self, path: &str) -> Result<Uri, InvalidUri> {
        let origin = if self.forwarding_proxy().is_some() {
            self.origin.as_str()
        } else {
            ""
        };
        format!("{origin}{path}").parse()
    }

    /// The headers that follow from the address.
    pub fn headers(&self, url: &Url) -> HeaderMap {
        let agent = concat!("trunkline/", env!("CARGO_PKG_VERSION"));
        let mut headers = HeaderMap::new();
        headers.insert(header::USER_AGENT, HeaderValue::from_static(agent));
        let host = HeaderValue::from_str(&url[Position::BeforeHost..Position::AfterPort]);
        headers.extend(host.map(|host| (header::HOST, host)));
        let proxy_auth = self.forwarding_proxy().and_then(Intercept::basic_auth);
        headers.extend(proxy_auth.map(|auth| (header::PROXY_AUTHORIZATION, auth.clone())));
        if !url.username().is_empty() {
            let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
            let login = BASE64_STANDARD
                .encode(percent_encoding::percent_decode_str(&login).collect::<Vec<_>>());
            let basic = HeaderValue::try_from(format!("Basic {login}"));
            headers.extend(basic.map(|basic| (header::AUTHORIZATION, basic)));
        }
        headers
    }

    pub async fn connect(&self) -> Result<Socket, Fault> {
        let cause = match tokio::time::timeout(CONNECT_TIMEOUT, self.open()).await {
            Ok(Ok(socket)) => return Ok(socket),
            Ok(Err(error)) => explain(&*error),
            Err(_) => format!("no connection within {CONNECT_TIMEOUT:?}"),
        };
        let route = if self.proxy.is_some() {
            " through the proxy (see NO_PROXY)"
        } else {
            ""
        };
        Err(Fault::Unreachable(format!(
            "could not connect to {}{route}: {cause}",
            self.origin
        )))
    }

    async fn open(&self) -> Result<Socket, Box<dyn Error + Send + Sync>> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(Duration::from_secs(30)));
        let stream = match &self.proxy {
            None => tcp.call(self.uri.clone()).await?,
            Some(proxy) if proxy.uri().scheme_str() != Some("http") => {
                return Err("only http:// proxies are supported".into());
            }
            Some(proxy) if self.server_name.is_none() => tcp.call(proxy.uri().clone()).await?,
            Some(proxy) => {
                let mut tunnel = Tunnel::new(proxy.uri().clone(), tcp);
                if let Some(auth) = proxy.basic_auth() {
                    tunnel = tunnel.with_auth(auth.clone());
                }
                tunnel.call(self.uri.clone()).await?
            }
        };
        let Some(name) = self.server_name.clone() else {
            return Ok(Either::Left(stream.into_inner()));
        };
        let tls = TlsConnector::from(self.context.tls.get_or_init(tls_config).clone()?);
        Ok(Either::Right(Box::new(
            tls.connect(name, stream.into_inner()).await?,
        )))
    }
}

fn tls_config() -> Result<Arc<ClientConfig>, rustls::Error> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    let builder = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?;
    Ok(Arc::new(
        builder.with_root_certificates(roots).with_no_client_auth(),
    ))
}
