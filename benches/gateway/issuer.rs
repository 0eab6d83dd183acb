//! An OAuth issuer on loopback, with discovery, a JWKS and one RS256 token.

use std::net::Ipv4Addr;

use axum::{Json, Router, routing::get};
use jsonwebtoken::{Algorithm, EncodingKey, Header, jwk::Jwk};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::Result;

pub const AUDIENCE: &str = "https://gateway.example/mcp";
const KEY_ID: &str = "bench";

pub struct Issuer {
    pub url: String,
    pub token: String,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

impl Issuer {
    pub async fn start() -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("http://{}", listener.local_addr()?);

        let pair = rcgen::KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256)?;
        let key = EncodingKey::from_rsa_pem(pair.serialize_pem().as_bytes())?;
        let mut public = Jwk::from_encoding_key(&key, Algorithm::RS256)?;
        public.common.key_id = Some(KEY_ID.into());
        let mut header = Header::new(Algorithm::RS256);
        header.kid = Some(KEY_ID.into());
        let now = jsonwebtoken::get_current_timestamp();
        let claims = json!({
            "iss": url, "aud": AUDIENCE, "sub": "bench", "iat": now, "exp": now + 3600,
            "scope": "mcp:tools", "groups": ["engineering"],
        });
        let token = jsonwebtoken::encode(&header, &claims, &key)?;

        let document = |value: Value| get(move || std::future::ready(Json(value.clone())));
        let metadata = document(json!({
            "issuer": url,
            "jwks_uri": format!("{url}/jwks"),
            "authorization_endpoint": format!("{url}/authorize"),
            "token_endpoint": format!("{url}/token"),
            "response_types_supported": ["code"],
        }));
        let router = Router::new()
            .route("/.well-known/oauth-authorization-server", metadata.clone())
            .route("/.well-known/openid-configuration", metadata)
            .route("/jwks", document(json!({"keys": [public]})));
        let server = tokio::spawn(axum::serve(listener, router).into_future());
        Ok(Self {
            url,
            token,
            _server: AbortOnDropHandle::new(server),
        })
    }
}
