//! The browser flow: an authorization code with PKCE, returned to a listener on loopback.

use std::{collections::HashMap, io, time::Duration};

use axum::{
    Router,
    extract::{Query, State},
};
use http::StatusCode;
use rmcp::transport::auth::{AuthError, OAuthClientConfig};
use tokio::{net::TcpListener, sync::mpsc};
use url::Url;

use super::{
    Client, OAuthError,
    client::{Issuer, unlogged},
    token_file::Tokens,
};
use crate::{config::Grant, urls::is_local_http};

/// How long the browser has to take its page before the listener closes.
const LINGER: Duration = Duration::from_secs(1);
const OFFLINE_ACCESS: &str = "offline_access";

type Parameters = HashMap<String, String>;

/// A login that waits for a person to visit its URL.
pub(crate) struct Login {
    client: Client,
    issuer: Issuer,
    /// The secret that dynamic registration gave.
    client_secret: Option<String>,
    url: Url,
    listener: TcpListener,
}

impl Login {
    /// Finds the issuer and registers with it if need be. `scopes` are asked for beside the usual.
    pub async fn begin(client: Client, scopes: &[String]) -> Result<Self, OAuthError> {
        if client.config.grant == Grant::ClientCredentials {
            return Err(OAuthError::Unusable(
                "it has `grant: clientCredentials`, and needs no login",
            ));
        }
        let earlier = client.file.load().await?;
        let challenge = client.challenge().await?;
        let mut issuer = client.discover(challenge.as_deref()).await?;
        client.check_binding(&issuer, earlier.as_ref())?;
        let metadata = &issuer.found.metadata;
        if !issuer.found.source.is_discovered() && challenge.is_none() {
            return Err(OAuthError::Unusable(
                "it asks for no login, and names no issuer",
            ));
        }
        if issuer.found.source.is_discovered()
            && metadata.code_challenge_methods_supported.is_none()
        {
            return Err(AuthError::PkceUnsupported.into());
        }

        let scopes = client
            .scopes(&issuer, earlier.as_ref(), &scopes.join(" "))
            .await;
        let mut scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
        let offline = metadata
            .scopes_supported
            .iter()
            .flatten()
            .any(|scope| scope == OFFLINE_ACCESS);
        // Alone, it would take the place of the issuer's default scopes.
        if offline && !scopes.is_empty() && !scopes.contains(&OFFLINE_ACCESS) {
            scopes.push(OFFLINE_ACCESS);
        }

        let (listener, redirect_uri) = listen(client.config.redirect_uri.as_deref()).await?;
        let client_secret = register(&client, &mut issuer, &redirect_uri, &scopes).await?;
        let url = issuer.manager.get_authorization_url(&scopes).await?;
        let mut url = Url::parse(&url).map_err(AuthError::from)?;
        if scopes.contains(&OFFLINE_ACCESS) {
            // OpenID Connect ignores that scope without this.
            url.query_pairs_mut().append_pair("prompt", "consent");
        }
        Ok(Self {
            client,
            issuer,
            client_secret,
            url,
            listener,
        })
    }

    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    /// Waits for the browser, redeems its code and saves the tokens. Returns the scopes granted.
    pub async fn finish(self) -> Result<Vec<String>, OAuthError> {
        let state = self.url.query_pairs().find(|(name, _)| name == "state");
        let state = state
            .map(|(_, state)| state.into_owned())
            .unwrap_or_default();
        let response = receive(self.listener, state.clone()).await?;
        let issuer = response.get("iss");
        let Some(code) = response.get("code") else {
            return Err(refusal(&self.issuer, &response));
        };
        let manager = &self.issuer.manager;
        unlogged(manager.exchange_code_for_token_with_issuer(
            code,
            &state,
            issuer.map(String::as_str),
        ))
        .await?;
        let tokens = Tokens {
            client_secret: self.client_secret,
            ..self.issuer.tokens().await?
        };
        let scopes = tokens.scopes.clone();
        let _reserved = self.client.file.reserve().await?;
        self.client.file.save(Some(tokens)).await?;
        Ok(scopes)
    }
}

/// Gets a client id in the specification's order of preference. Returns a secret that came with it.
async fn register(
    client: &Client,
    issuer: &mut Issuer,
    redirect_uri: &str,
    scopes: &[&str],
) -> Result<Option<String>, OAuthError> {
    let metadata = &issuer.found.metadata;
    let document = client.config.client_metadata_url.as_ref();
    let document = document.filter(|_| issuer.advertises("client_id_metadata_document_supported"));
    if let Some(id) = client.config.client_id.as_ref().or(document) {
        issuer
            .manager
            .configure_client(client.registration(id, redirect_uri))?;
        return Ok(None);
    }
    if metadata.registration_endpoint.is_none() {
        return Err(OAuthError::Unusable(
            "its issuer doesn't register clients by itself; register one, and set `oauth.clientId`",
        ));
    }
    let registering = issuer
        .manager
        .register_client("Trunkline", redirect_uri, scopes);
    let OAuthClientConfig { client_secret, .. } = unlogged(registering).await?;
    Ok(client_secret)
}

async fn listen(configured: Option<&str>) -> Result<(TcpListener, String), OAuthError> {
    let failed =
        |error: io::Error| OAuthError::Protocol(format!("cannot listen for the browser: {error}"));
    let Some(configured) = configured else {
        let listener = TcpListener::bind("127.0.0.1:0").await.map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        return Ok((listener, format!("http://{address}/callback")));
    };
    let url = Url::parse(configured).ok().filter(is_local_http);
    let url = url.ok_or(OAuthError::Unusable(
        "`oauth.redirectUri` must be an http URL on loopback",
    ))?;
    let addresses = url.socket_addrs(|| None).map_err(failed)?;
    Ok((
        TcpListener::bind(&*addresses).await.map_err(failed)?,
        configured.into(),
    ))
}

/// Serves the redirect URI until a request brings this login's `state`.
async fn receive(listener: TcpListener, state: String) -> Result<Parameters, OAuthError> {
    let (sender, mut responses) = mpsc::channel(1);
    let page = async move |State(sender): State<mpsc::Sender<Parameters>>,
                           Query(response): Query<Parameters>| {
        if response.get("state") == Some(&state) && sender.try_send(response).is_ok() {
            (
                StatusCode::OK,
                "Trunkline has the answer. Close this page and see your terminal.",
            )
        } else {
            (
                StatusCode::BAD_REQUEST,
                "This is not the login that Trunkline is waiting for.",
            )
        }
    };
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let server = axum::serve(listener, Router::new().fallback(page).with_state(sender));
    let server = tokio::spawn(
        server
            .with_graceful_shutdown(async { drop(stopped.await) })
            .into_future(),
    );
    let response = responses.recv().await;
    drop(stop);
    drop(tokio::time::timeout(LINGER, server).await);
    response.ok_or(OAuthError::Unusable("the listener for the browser closed"))
}

/// An error response is shown only if it is the issuer's own (RFC 9207).
fn refusal(issuer: &Issuer, response: &Parameters) -> OAuthError {
    let authentic = match response.get("iss") {
        None => !issuer.advertises("authorization_response_iss_parameter_supported"),
        named => named == issuer.found.metadata.issuer.as_ref(),
    };
    if !authentic {
        return OAuthError::Unusable("the browser brought an answer from another issuer");
    }
    let reason = response.get("error_description").or(response.get("error"));
    OAuthError::Refused(reason.cloned().unwrap_or_default())
}
