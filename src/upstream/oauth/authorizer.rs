//! Keeps one server's access token current, for all of its links.

use std::{
    num::NonZeroU32,
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use arc_swap::ArcSwap;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use http::{HeaderValue, StatusCode};
use rmcp::transport::auth::WWWAuthenticateParams;
use tokio::{
    sync::{Mutex, OwnedMutexGuard},
    time::Instant,
};

use super::{Client, OAuthError, token_file::Tokens};
use crate::{
    config::Grant,
    upstream::{Context, peer::Peer},
};

/// A token is renewed this many seconds before it expires, or at half of a shorter life.
const MARGIN: u64 = 30;
/// Seconds between tries to renew a token that still works.
const RETRY: u64 = 5;
/// Seconds between looks at a saved login, which `trunkline login` may have replaced or removed.
const RECHECK: u64 = 5;
/// Callers who waited behind a failed attempt share its failure, and don't each repeat it.
const FAILURE_LASTS: Duration = Duration::from_secs(1);
/// Bounds the load on an issuer whose tokens the server never accepts.
const RENEWALS: Quota =
    Quota::per_second(NonZeroU32::MIN).allow_burst(NonZeroU32::new(10).unwrap());

pub(crate) struct Authorizer {
    current: Arc<ArcSwap<Current>>,
    renewer: Arc<Mutex<Renewer>>,
}

/// What requests carry. Times are in seconds since the Unix epoch.
#[derive(Clone, Default)]
struct Current {
    header: Option<HeaderValue>,
    renew_at: Option<u64>,
    expires_at: Option<u64>,
}

struct Renewer {
    client: Client,
    context: Arc<Context>,
    current: Arc<ArcSwap<Current>>,
    /// The server's last challenge, which says where its issuer is.
    challenge: Option<String>,
    /// The last tokens from client credentials, which are never saved.
    own_tokens: Option<Tokens>,
    failure: Option<(Instant, OAuthError)>,
    renewals: DefaultDirectRateLimiter,
}

impl Authorizer {
    /// Does no I/O.
    pub(in crate::upstream) fn new(peer: &Peer, url: &str) -> Self {
        let token_file = peer.context.token_file.as_deref();
        // Due at once, so that the first request looks for a token.
        let current = Arc::new(ArcSwap::from_pointee(Current {
            renew_at: Some(0),
            ..Current::default()
        }));
        let renewer = Renewer {
            client: Client::new(&peer.name, url, peer.config.oauth.as_ref(), token_file),
            context: peer.context.clone(),
            current: current.clone(),
            challenge: None,
            own_tokens: None,
            failure: None,
            renewals: RateLimiter::direct(RENEWALS),
        };
        Self {
            current,
            renewer: Arc::new(Mutex::new(renewer)),
        }
    }

    /// The `Authorization` value for the next request, if there is a token.
    pub async fn bearer(&self) -> Result<Option<HeaderValue>, OAuthError> {
        if is_past(self.current.load().renew_at) {
            Box::pin(self.renew_when_due()).await?;
        }
        Ok(self.current.load().header.clone())
    }

    /// Handles a 401 or 403 to a request that carried `rejected`. `Ok` means that another token is
    /// ready, and the request may be sent again.
    pub async fn challenged(
        &self,
        status: StatusCode,
        www_authenticate: Option<&str>,
        rejected: Option<&HeaderValue>,
    ) -> Result<(), OAuthError> {
        let mut renewer = self.renewer.clone().lock_owned().await;
        let mut missing_scope = None;
        if status == StatusCode::FORBIDDEN {
            let resource = renewer.client.resource()?;
            let challenge =
                WWWAuthenticateParams::parse(www_authenticate.unwrap_or_default(), &resource);
            let scope = challenge
                .is_insufficient_scope()
                .then_some(challenge.scope)
                .flatten();
            missing_scope = Some(scope.ok_or(OAuthError::Forbidden)?);
        } else {
            renewer.challenge = www_authenticate.map(String::from);
        }
        let held = self.current.load().header.clone();
        if held.is_some() && held.as_ref() != rejected {
            return Ok(());
        }
        renew(renewer, rejected.cloned(), missing_scope).await
    }

    async fn renew_when_due(&self) -> Result<(), OAuthError> {
        let renewer = match self.renewer.clone().try_lock_owned() {
            Ok(renewer) => renewer,
            Err(_) if self.current.load().works() => return Ok(()),
            Err(_) => self.renewer.clone().lock_owned().await,
        };
        let current = self.current.load_full();
        if !is_past(current.renew_at) {
            return Ok(());
        }
        match renew(renewer, None, None).await {
            Err(error) if current.header.is_some() && !current.works() => Err(error),
            // The old token may still do, and a server that needs one will say so.
            _ => Ok(()),
        }
    }
}

/// Runs as a task: a caller who hung up midway would lose the new refresh token.
async fn renew(
    mut renewer: OwnedMutexGuard<Renewer>,
    rejected: Option<HeaderValue>,
    missing_scope: Option<String>,
) -> Result<(), OAuthError> {
    let task = tokio::spawn(async move {
        let renewed = renewer.next_token(rejected.as_ref(), missing_scope).await;
        let current = renewer.current.load_full();
        renewer.current.store(Arc::new(match &renewed {
            Ok(next) if renewer.client.config.grant == Grant::AuthorizationCode => Current {
                renew_at: Some(next.renew_at.unwrap_or(u64::MAX).min(now() + RECHECK)),
                ..next.clone()
            },
            Ok(next) => next.clone(),
            Err(OAuthError::LoginNeeded(_)) => Current::default(),
            Err(_) if current.works() => Current {
                renew_at: current.renew_at.map(|due| due.max(now() + RETRY)),
                ..Current::clone(&current)
            },
            Err(_) => Current::default(),
        }));
        renewed.map(drop)
    });
    task.await
        .map_err(|_| OAuthError::Unusable("the renewal of its token was interrupted"))?
}

impl Renewer {
    async fn next_token(
        &mut self,
        rejected: Option<&HeaderValue>,
        missing_scope: Option<String>,
    ) -> Result<Current, OAuthError> {
        let mut saved = None;
        if self.client.config.grant == Grant::AuthorizationCode {
            let server = self.client.server.clone();
            saved = self.client.file.load().await?;
            let newer = saved.as_ref().map(|saved| self.adopt(saved)).transpose()?;
            let newer = newer.filter(|newer| newer.header.as_ref() != rejected);
            let renewable = saved
                .as_ref()
                .is_some_and(|saved| saved.refresh_token.is_some());
            match (newer, &missing_scope) {
                (Some(newer), _) if !is_past(newer.renew_at) => return Ok(newer),
                (Some(newer), _) if !renewable && newer.works() => {
                    return Ok(Current {
                        renew_at: newer.expires_at,
                        ..newer
                    });
                }
                (_, Some(scope)) => {
                    return Err(OAuthError::ScopeNeeded {
                        server,
                        scope: scope.clone(),
                    });
                }
                _ if !renewable => return Err(OAuthError::LoginNeeded(server)),
                _ => {}
            }
        }
        if let (Some(scope), Some(own)) = (&missing_scope, &self.own_tokens)
            && scope
                .split_whitespace()
                .all(|scope| own.scopes.iter().any(|asked| asked == scope))
        {
            return Err(OAuthError::Forbidden);
        }
        match &self.failure {
            Some((at, error)) if at.elapsed() < FAILURE_LASTS => return Err(error.clone()),
            None if self.renewals.check().is_err() => return Err(OAuthError::NewTokensRefused),
            _ => {}
        }
        let granted = self
            .ask_issuer(saved, &missing_scope.unwrap_or_default())
            .await;
        self.failure = granted
            .as_ref()
            .err()
            .map(|error| (Instant::now(), error.clone()));
        self.adopt(&granted?)
    }

    /// A server or an issuer may repeat a token in an error, so the log is taught to mask it.
    fn adopt(&self, tokens: &Tokens) -> Result<Current, OAuthError> {
        let secrets = [
            Some(&tokens.access_token),
            tokens.refresh_token.as_ref(),
            tokens.client_secret.as_ref(),
        ];
        self.context
            .observer
            .learn_secrets(secrets.into_iter().flatten().cloned());
        Current::new(tokens)
    }

    /// Refreshes `saved`, or without it presents the client's credentials.
    async fn ask_issuer(
        &mut self,
        saved: Option<Tokens>,
        more_scopes: &str,
    ) -> Result<Tokens, OAuthError> {
        if self.challenge.is_none() {
            self.challenge = self.client.challenge().await?;
        }
        let challenge = self.challenge.as_deref();
        let earlier = self.own_tokens.as_ref();
        if let Some(saved) = saved {
            return self
                .client
                .refresh(challenge, &saved, &self.context.cleanup)
                .await;
        }
        let granted = self
            .client
            .client_credentials(challenge, earlier, more_scopes)
            .await?;
        Ok(self.own_tokens.insert(granted).clone())
    }
}

impl Current {
    fn new(tokens: &Tokens) -> Result<Self, OAuthError> {
        let mut header = HeaderValue::try_from(format!("Bearer {}", tokens.access_token))
            .map_err(|_| OAuthError::Unusable("its issuer sent a token that no header can hold"))?;
        header.set_sensitive(true);
        let after = |seconds: u64| tokens.received_at.saturating_add(seconds);
        let life = tokens.expires_in.filter(|life| *life > 0);
        Ok(Self {
            header: Some(header),
            renew_at: life.map(|life| after(life - MARGIN.min(life / 2))),
            expires_at: life.map(after),
        })
    }

    fn works(&self) -> bool {
        self.header.is_some() && !is_past(self.expires_at)
    }
}

fn is_past(time: Option<u64>) -> bool {
    time.is_some_and(|time| time <= now())
}

fn now() -> u64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .map_or(0, |since| since.as_secs())
}
