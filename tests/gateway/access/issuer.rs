//! An issuer of JWTs, with its metadata and its keys.

use std::sync::Arc;

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use axum::{Json, Router, response::IntoResponse, routing::get};
use http::StatusCode;
use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp, jwk::Jwk};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::serve;
use crate::support::merged;

pub const AUDIENCE: &str = "https://gateway.test/mcp";

pub struct Issuer {
    pub url: String,
    pub state: Arc<Mutex<State>>,
    _serving: AbortOnDropHandle<()>,
}

pub struct State {
    /// The one key that is published.
    pub key: Key,
    pub down: bool,
    pub key_fetches: usize,
}

impl Issuer {
    pub async fn start() -> Self {
        Self::at("", "/.well-known/openid-configuration").await
    }

    /// An issuer whose URL has this path, and whose metadata is only at `metadata_path`.
    pub async fn at(path: &str, metadata_path: &str) -> Self {
        let state = Arc::new(Mutex::new(State {
            key: Key::new("first"),
            down: false,
            key_fetches: 0,
        }));
        let shared = state.clone();
        let keys = async move || {
            let mut state = shared.lock();
            state.key_fetches += 1;
            let of_unknown_kind = json!({"kty": "future", "use": 7});
            match state.down {
                true => StatusCode::SERVICE_UNAVAILABLE.into_response(),
                false => {
                    Json(json!({"keys": [of_unknown_kind, state.key.public()]})).into_response()
                }
            }
        };
        let (origin, serving) = serve(|origin| {
            let metadata =
                json!({"issuer": format!("{origin}{path}"), "jwks_uri": format!("{origin}/keys")});
            Router::new()
                .route(metadata_path, get(Json(metadata)))
                .route("/keys", get(keys))
        })
        .await;
        Self {
            url: format!("{origin}{path}"),
            state,
            _serving: serving,
        }
    }

    /// A value of `gateway.auth.jwt`, with more settings.
    pub fn settings(&self, more: Value) -> Value {
        merged(json!({"issuer": self.url, "audience": AUDIENCE}), more)
    }

    /// Valid claims with these changes, of which a null removes one.
    pub fn claims(&self, changes: Value) -> Value {
        let valid = json!({"iss": self.url, "aud": AUDIENCE, "sub": "cy", "exp": from_now(3600)});
        let mut claims = merged(valid, changes);
        claims
            .as_object_mut()
            .unwrap()
            .retain(|_, value| !value.is_null());
        claims
    }

    pub fn token(&self, changes: Value) -> String {
        self.state.lock().key.sign(&self.claims(changes))
    }
}

pub fn from_now(seconds: i64) -> u64 {
    get_current_timestamp().saturating_add_signed(seconds)
}

pub struct Key {
    id: String,
    private: EncodingKey,
}

impl Key {
    pub fn new(id: &str) -> Self {
        let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
        Self {
            id: id.into(),
            private: EncodingKey::from_ec_der(pair.to_pkcs8v1().unwrap().as_ref()),
        }
    }

    pub fn sign(&self, claims: &Value) -> String {
        let mut header = Header::new(Algorithm::ES256);
        header.kid = Some(self.id.clone());
        jsonwebtoken::encode(&header, claims, &self.private).unwrap()
    }

    pub fn public(&self) -> Value {
        let jwk = Jwk::from_encoding_key(&self.private, Algorithm::ES256).unwrap();
        merged(json!(jwk), json!({"kid": self.id}))
    }
}
