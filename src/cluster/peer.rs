//! The hop to another replica.

use std::{sync::Arc, time::Duration};

use aws_lc_rs::digest::{SHA256, digest};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use parking_lot::Mutex;
use rustls::{
    CertificateError, DigitallySignedStruct, Error, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, ServerName, UnixTime},
};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::{HOP, PROBE_PATH, contact::Contact};

const PROBE_TIMEOUT: Duration = Duration::from_millis(1500);
/// A request that reaches a frozen replica can't be sent elsewhere, since it may yet run. So a
/// replica that has been silent this long is probed first.
const SILENCE: Duration = Duration::from_millis(100);
/// How long a failed probe stands.
const ABSENCE: Duration = Duration::from_millis(500);
/// Well below any sensible `headerTimeout`, after which the other side closes.
const IDLE: Duration = Duration::from_secs(4);

pub(crate) enum HopError {
    /// The request provably did not start there.
    Undelivered,
    /// It may have run.
    Broken,
}

pub(crate) struct Peer {
    /// Cancelled once its lease has expired and it doesn't answer.
    pub gone: CancellationToken,
    url: String,
    password: HeaderValue,
    client: reqwest::Client,
    last_heard: Mutex<Option<Instant>>,
    /// Held for the length of a probe, so that callers share one.
    last_missed: tokio::sync::Mutex<Option<Instant>>,
}

fn is_within(period: Duration, moment: Option<Instant>) -> bool {
    moment.is_some_and(|moment| moment.elapsed() < period)
}

impl Peer {
    pub(super) fn new(contact: Contact) -> Option<Self> {
        let provider = crypto::aws_lc_rs::default_provider();
        let pin = Pin {
            fingerprint: contact.certificate.unwrap_or_default(),
            algorithms: provider.signature_verification_algorithms,
        };
        let tls = rustls::ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .ok()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(pin))
            .with_no_client_auth();
        let client = reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(PROBE_TIMEOUT)
            .pool_idle_timeout(IDLE);
        Some(Self {
            gone: CancellationToken::new(),
            url: contact.url,
            password: contact.password.try_into().ok()?,
            client: client.build().ok()?,
            last_heard: Mutex::default(),
            last_missed: Default::default(),
        })
    }

    /// Whether this very replica is there, and not a later one at its address.
    pub async fn answers(&self) -> bool {
        let is_talking = || is_within(SILENCE, *self.last_heard.lock());
        if is_talking() {
            return true;
        }
        let mut last_missed = self.last_missed.lock().await;
        if is_talking() || is_within(ABSENCE, *last_missed) {
            return is_talking();
        }
        let probe = self.exchange(Method::GET, PROBE_PATH, HeaderMap::new(), Bytes::new());
        let answer = timeout(PROBE_TIMEOUT, probe).await;
        let answers = matches!(answer, Ok(Ok(it)) if it.status() == StatusCode::NO_CONTENT);
        if !answers {
            tracing::debug!("the replica at {} does not answer", self.url);
            *last_missed = Some(Instant::now());
        }
        answers
    }

    /// Sends a client's request on, with its own headers, and waits for the head of the response.
    pub async fn send(
        &self,
        method: Method,
        target: &str,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<reqwest::Response, HopError> {
        if self.gone.is_cancelled() || !self.answers().await {
            return Err(HopError::Undelivered);
        }
        let exchange = self.exchange(method, target, headers, body);
        let response = self.gone.run_until_cancelled(exchange).await;
        response.unwrap_or(Err(HopError::Broken))
    }

    async fn exchange(
        &self,
        method: Method,
        target: &str,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> Result<reqwest::Response, HopError> {
        headers.insert(&HOP, self.password.clone());
        let request = self.client.request(method, [&self.url, target].concat());
        match request.headers(headers).body(body).send().await {
            Ok(response) if response.status() == StatusCode::MISDIRECTED_REQUEST => {
                Err(HopError::Undelivered)
            }
            Ok(response) => {
                let is_staying = !response.headers().contains_key(header::CONNECTION);
                *self.last_heard.lock() = is_staying.then(Instant::now);
                Ok(response)
            }
            Err(error) if error.is_connect() || error.is_builder() => Err(HopError::Undelivered),
            Err(_) => Err(HopError::Broken),
        }
    }
}

pub(super) fn fingerprint(certificate: &[u8]) -> String {
    hex::encode(digest(&SHA256, certificate))
}

/// Accepts only the certificate that the replica's sealed contact names.
#[derive(Debug)]
struct Pin {
    fingerprint: String,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Pin {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        (fingerprint(certificate) == self.fingerprint)
            .then(ServerCertVerified::assertion)
            .ok_or(CertificateError::UnknownIssuer.into())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
