//! The gateway as one server's OAuth client: discovery, and the grants that need no person.

use std::{path::Path, time::Duration};

use http::{StatusCode, header};
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadataResolution, ClientCredentialsConfig,
    CredentialStore, InMemoryCredentialStore, OAuthClientConfig, StoredCredentials,
};
use serde::Deserialize;
use serde_json::json;
use tokio_util::task::TaskTracker;
use tracing::{instrument::WithSubscriber, subscriber::NoSubscriber};
use url::Url;

use super::{
    OAuthError,
    token_file::{TokenFile, Tokens},
};
use crate::{config::OAuthClient, urls::is_confidential};

const PROBE_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct Client {
    pub(super) server: String,
    url: String,
    pub(super) config: OAuthClient,
    pub(super) file: TokenFile,
}

/// The issuer that a server names, ready to be asked for tokens.
pub(super) struct Issuer {
    pub manager: AuthorizationManager,
    pub found: AuthorizationMetadataResolution,
    /// Where the manager puts what it is granted.
    store: InMemoryCredentialStore,
}

impl Client {
    pub fn new(
        server: &str,
        url: &str,
        config: Option<&OAuthClient>,
        token_file: Option<&Path>,
    ) -> Self {
        Self {
            server: server.into(),
            url: url.into(),
            config: config.cloned().unwrap_or_default(),
            file: TokenFile::new(token_file, server, url),
        }
    }

    /// Forgets the saved login, and says whether there was one.
    pub async fn log_out(&self) -> Result<bool, OAuthError> {
        let _reserved = self.file.reserve().await?;
        let saved = self.file.load().await?.is_some();
        self.file.save(None).await?;
        Ok(saved)
    }

    /// The server's URL without the parts that may hold a key, since the issuer is told it.
    pub(super) fn resource(&self) -> Result<Url, OAuthError> {
        let url = Url::parse(&self.url).map_err(AuthError::from)?;
        let bare = format!("{}{}", url.origin().ascii_serialization(), url.path());
        Ok(Url::parse(&bare).map_err(AuthError::from)?)
    }

    /// What the server says to a request with no token, if it is a 401. The request is a list,
    /// since some servers let the handshake through.
    pub(super) async fn challenge(&self) -> Result<Option<String>, AuthError> {
        let request = reqwest::Client::builder()
            .timeout(PROBE_TIMEOUT)
            .redirect(reqwest::redirect::Policy::none())
            .build()?
            .post(&self.url)
            .header(header::ACCEPT, "application/json, text/event-stream")
            .json(&json!({"jsonrpc": "2.0", "id": 0, "method": "tools/list"}));
        let response = request.send().await.map_err(reqwest::Error::without_url)?;
        let values = response.headers().get_all(header::WWW_AUTHENTICATE).iter();
        let values: Vec<_> = values.filter_map(|value| value.to_str().ok()).collect();
        Ok((response.status() == StatusCode::UNAUTHORIZED).then(|| values.join(", ")))
    }

    pub(super) async fn discover(&self, challenge: Option<&str>) -> Result<Issuer, OAuthError> {
        let resource = self.resource()?;
        // A server could otherwise send the gateway to any address on its network.
        let mut manager = match &self.config.issuer {
            None => AuthorizationManager::new(resource).await?,
            Some(issuer) => {
                let mut manager =
                    AuthorizationManager::new_allowing_private_addresses(resource).await?;
                manager.set_expected_issuer(issuer)?;
                manager
            }
        };
        let found = unlogged(manager.resolve_metadata_from_challenge(challenge)).await?;
        let plain_allowed = self
            .config
            .issuer
            .as_ref()
            .is_some_and(|url| url.starts_with("http:"));
        let usable = |endpoint: &String| {
            Url::parse(endpoint)
                .is_ok_and(|url| is_confidential(&url) || plain_allowed && url.scheme() == "http")
        };
        let metadata = &found.metadata;
        let endpoints = [&metadata.authorization_endpoint, &metadata.token_endpoint];
        if !endpoints
            .into_iter()
            .chain(&metadata.registration_endpoint)
            .all(usable)
        {
            return Err(OAuthError::Unusable(
                "its issuer has an endpoint that is not https; to allow http, set `oauth.issuer`",
            ));
        }
        let store = InMemoryCredentialStore::new();
        manager.set_metadata(metadata.clone());
        manager.set_credential_store(store.clone());
        Ok(Issuer {
            manager,
            found,
            store,
        })
    }

    /// Refuses to show a configured client to an issuer other than the one that knows it.
    pub(super) fn check_binding(
        &self,
        issuer: &Issuer,
        earlier: Option<&Tokens>,
    ) -> Result<(), OAuthError> {
        let moved = earlier.is_some_and(|earlier| {
            self.config.client_id.as_ref() == Some(&earlier.client_id) && !issuer.granted(earlier)
        });
        if moved && self.config.issuer.is_none() {
            return Err(OAuthError::IssuerChanged(issuer.name().into()));
        }
        Ok(())
    }

    pub(super) async fn client_credentials(
        &self,
        challenge: Option<&str>,
        earlier: Option<&Tokens>,
        more_scopes: &str,
    ) -> Result<Tokens, OAuthError> {
        let (Some(id), Some(secret)) = (&self.config.client_id, &self.config.client_secret) else {
            return Err(OAuthError::Unusable(
                "`grant: clientCredentials` needs `oauth.clientId` and `oauth.clientSecret`",
            ));
        };
        let mut issuer = self.discover(challenge).await?;
        self.check_binding(&issuer, earlier)?;
        let mut scopes = self.scopes(&issuer, earlier, more_scopes).await;
        scopes.retain(|scope| scope != "offline_access");
        let request = ClientCredentialsConfig::ClientSecret {
            client_id: id.clone(),
            client_secret: secret.0.clone(),
            scopes: scopes.clone(),
            resource: Some(self.resource()?.into()),
        };
        issuer
            .manager
            .validate_client_credentials_metadata(&request)?;
        issuer.manager.configure_client_credentials(&request)?;
        unlogged(issuer.manager.exchange_client_credentials(&request)).await?;
        Ok(Tokens {
            scopes,
            ..issuer.tokens().await?
        })
    }

    /// Spends the saved refresh token, unless another process has replaced `stale` meanwhile.
    pub(super) async fn refresh(
        &self,
        challenge: Option<&str>,
        stale: &Tokens,
        shutdown: &TaskTracker,
    ) -> Result<Tokens, OAuthError> {
        let login_needed = || OAuthError::LoginNeeded(self.server.clone());
        stale.refresh_token.as_ref().ok_or_else(login_needed)?;
        let mut issuer = self.discover(challenge).await?;
        let _reserved = self.file.reserve().await?;
        let saved = self.file.load().await?.ok_or_else(login_needed)?;
        if (&saved.access_token, saved.received_at) != (&stale.access_token, stale.received_at) {
            return Ok(saved);
        }
        let mut registration = self.registration(&saved.client_id, self.resource()?.as_str());
        registration.client_secret = registration.client_secret.or(saved.client_secret.clone());
        issuer.manager.configure_client(registration)?;
        issuer.restore(&saved).await?;
        // A process that ended now would lose the next refresh token.
        let _awaited = shutdown.token();
        match unlogged(issuer.manager.refresh_token()).await {
            Ok(_) => {
                let tokens = Tokens {
                    client_secret: saved.client_secret,
                    ..issuer.tokens().await?
                };
                self.file.save(Some(tokens.clone())).await?;
                Ok(tokens)
            }
            Err(AuthError::TokenRefreshRejected(_)) => {
                self.file
                    .save(Some(Tokens {
                        refresh_token: None,
                        ..saved
                    }))
                    .await?;
                Err(login_needed())
            }
            Err(AuthError::AuthorizationRequired) => Err(login_needed()),
            Err(error) => Err(error.into()),
        }
    }

    /// A client id, with the configured secret if it is the configured client's.
    pub(super) fn registration(&self, client_id: &str, redirect_uri: &str) -> OAuthClientConfig {
        let mut registration = OAuthClientConfig::new(client_id, redirect_uri);
        if self.config.client_id.as_deref() == Some(client_id) {
            registration.client_secret = self.config.client_secret.clone().map(|secret| secret.0);
        }
        registration
    }

    /// The configured scopes or else the server's, with those granted before and `more`.
    pub(super) async fn scopes(
        &self,
        issuer: &Issuer,
        earlier: Option<&Tokens>,
        more: &str,
    ) -> Vec<String> {
        let mut scopes = self.config.scopes.clone();
        if scopes.is_empty() {
            scopes = issuer.manager.select_initial_scopes(&[]).await;
        }
        if let Some(earlier) = earlier.filter(|earlier| issuer.granted(earlier)) {
            scopes.extend_from_slice(&earlier.scopes);
        }
        scopes.extend(more.split_whitespace().map(String::from));
        scopes.sort();
        scopes.dedup();
        scopes
    }
}

impl Issuer {
    /// As rmcp records it: the token endpoint stands in for an issuer without metadata.
    fn name(&self) -> &str {
        let metadata = &self.found.metadata;
        metadata.issuer.as_ref().unwrap_or(&metadata.token_endpoint)
    }

    fn granted(&self, tokens: &Tokens) -> bool {
        tokens.issuer.as_deref() == Some(self.name())
    }

    pub fn advertises(&self, feature: &str) -> bool {
        self.found.metadata.additional_fields.get(feature) == Some(&true.into())
    }

    /// What the manager was last granted.
    pub async fn tokens(&self) -> Result<Tokens, OAuthError> {
        #[derive(Deserialize)]
        struct Response {
            access_token: String,
            refresh_token: Option<String>,
            expires_in: Option<u64>,
        }

        let granted = self
            .store
            .load()
            .await?
            .ok_or(AuthError::AuthorizationRequired)?;
        let response = Response::deserialize(json!(granted.token_response))
            .map_err(|_| OAuthError::Unusable("its issuer sent no access token"))?;
        Ok(Tokens {
            issuer: granted.issuer,
            client_id: granted.client_id,
            client_secret: None,
            scopes: granted.granted_scopes,
            access_token: response.access_token,
            refresh_token: response.refresh_token,
            received_at: granted.token_received_at.unwrap_or_default(),
            expires_in: response.expires_in,
        })
    }

    async fn restore(&self, tokens: &Tokens) -> Result<(), AuthError> {
        let response = serde_json::from_value(json!({
            "token_type": "bearer",
            "access_token": tokens.access_token,
            "refresh_token": tokens.refresh_token,
        }));
        let credentials = StoredCredentials::new(
            tokens.client_id.clone(),
            response.ok(),
            tokens.scopes.clone(),
            None,
        );
        self.store
            .save(credentials.with_issuer(tokens.issuer.clone()))
            .await
    }
}

/// At debug level rmcp logs authorization codes and ID tokens.
pub(super) async fn unlogged<T>(work: impl Future<Output = T>) -> T {
    work.with_subscriber(NoSubscriber::default()).await
}
