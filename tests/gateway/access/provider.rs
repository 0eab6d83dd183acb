//! An MCP server that needs a token, together with the issuer that grants them.

use std::{collections::HashMap, sync::Arc};

use aws_lc_rs::digest::{SHA256, digest};
use axum::{
    Json, Router,
    extract::{Query, State},
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use base64::prelude::*;
use http::{HeaderMap, StatusCode, header};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::serve;
use crate::support::merged;

/// Every code, token and secret that the issuer gives has this in it.
pub const MARK: &str = "planted-by-issuer";
pub const CLIENT_SECRET: &str = "planted-by-issuer-client-secret";

type Parameters = HashMap<String, String>;
type Shared = State<Arc<Mutex<Books>>>;

pub struct Provider {
    /// The MCP endpoint.
    pub url: String,
    pub books: Arc<Mutex<Books>>,
    _serving: AbortOnDropHandle<()>,
}

#[derive(Default)]
pub struct Books {
    /// Laid over the issuer's metadata.
    pub metadata: Parameters,
    pub expires_in: Option<u64>,
    /// Valid access tokens, with their scopes.
    pub access: HashMap<String, String>,
    /// Valid refresh tokens, with their scopes. Each works once.
    pub refresh: HashMap<String, String>,
    /// The `grant_type` of each token request.
    pub grants: Vec<String>,
    /// The server accepts no token at all.
    pub refusing: bool,
    origin: String,
    authorization: Parameters,
}

impl Provider {
    pub async fn start() -> Self {
        let books = Arc::new(Mutex::new(Books::default()));
        let (origin, serving) = serve(|origin| {
            books.lock().origin = origin.into();
            let resource =
                json!({"resource": format!("{origin}/mcp"), "authorization_servers": [origin]});
            let client =
                json!({"client_id": "client", "client_secret": CLIENT_SECRET, "redirect_uris": []});
            Router::new()
                .route("/mcp", post(mcp))
                .route("/about", get(Json(resource)))
                .route("/.well-known/oauth-authorization-server", get(metadata))
                .route("/register", post(Json(client)))
                .route("/authorize", get(authorize))
                .route("/token", post(token))
                .with_state(books.clone())
        })
        .await;
        Self {
            url: format!("{origin}/mcp"),
            books,
            _serving: serving,
        }
    }

    pub fn grants(&self) -> Vec<String> {
        self.books.lock().grants.clone()
    }
}

async fn metadata(State(books): Shared) -> Json<Value> {
    let books = books.lock();
    let origin = &books.origin;
    let usual = json!({
        "issuer": origin,
        "authorization_endpoint": format!("{origin}/authorize"),
        "token_endpoint": format!("{origin}/token"),
        "registration_endpoint": format!("{origin}/register"),
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": ["client_secret_post"],
    });
    Json(merged(usual, json!(books.metadata)))
}

async fn authorize(State(books): Shared, Query(request): Query<Parameters>) -> Redirect {
    let answer = [("code", MARK), ("state", &request["state"])];
    let location = Url::parse_with_params(&request["redirect_uri"], answer).unwrap();
    books.lock().authorization = request;
    Redirect::to(location.as_str())
}

async fn token(State(books): Shared, body: String) -> Response {
    let request: Parameters = form_urlencoded::parse(body.as_bytes())
        .into_owned()
        .collect();
    let mut books = books.lock();
    books.grants.push(request["grant_type"].clone());
    let refuse = |error| (StatusCode::BAD_REQUEST, Json(json!({"error": error}))).into_response();
    if request
        .get("client_secret")
        .is_none_or(|secret| secret != CLIENT_SECRET)
    {
        return refuse("invalid_client");
    }
    if request["resource"] != format!("{}/mcp", books.origin) {
        return refuse("invalid_target");
    }
    let scope = match request["grant_type"].as_str() {
        "client_credentials" => Some(request.get("scope").cloned().unwrap_or_default()),
        "refresh_token" => books.refresh.remove(&request["refresh_token"]),
        _ => {
            let proof =
                BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, request["code_verifier"].as_bytes()));
            (proof == books.authorization["code_challenge"])
                .then(|| books.authorization["scope"].clone())
        }
    };
    let Some(scope) = scope else {
        return refuse("invalid_grant");
    };
    let [access, refresh] =
        ["access", "refresh"].map(|kind| format!("{MARK}-{kind}-{}", books.grants.len()));
    books.access.insert(access.clone(), scope.clone());
    books.refresh.insert(refresh.clone(), scope);
    let granted = json!({
        "token_type": "Bearer",
        "access_token": access,
        "refresh_token": refresh,
        "id_token": MARK,
        "expires_in": books.expires_in,
    });
    Json(granted).into_response()
}

/// Has the tools `read` and `write`, which need the scope of their name and return all scopes held.
async fn mcp(State(books): Shared, headers: HeaderMap, Json(message): Json<Value>) -> Response {
    let books = books.lock();
    let challenge = |status, rest: &str| {
        let value = format!(
            r#"Bearer resource_metadata="{}/about", {rest}"#,
            books.origin
        );
        (status, [(header::WWW_AUTHENTICATE, value)]).into_response()
    };
    let token = headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    let Some(scope) = token
        .and_then(|token| books.access.get(token))
        .filter(|_| !books.refusing)
    else {
        return challenge(StatusCode::UNAUTHORIZED, r#"scope="read""#);
    };
    let tool = message["params"]["name"].as_str().unwrap_or_default();
    let result = match message["method"].as_str().unwrap() {
        _ if message["id"].is_null() => return StatusCode::ACCEPTED.into_response(),
        "initialize" => json!({
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "guarded", "version": "1"},
        }),
        "tools/list" => {
            json!({"tools": (["read", "write"].map(|name| json!({"name": name, "inputSchema": {"type": "object"}})))})
        }
        "tools/call" if message["params"]["arguments"]["fail"] == true => {
            return (StatusCode::BAD_GATEWAY, format!("failed for {token:?}")).into_response();
        }
        "tools/call" if scope.contains(tool) => {
            json!({"content": [{"type": "text", "text": scope}]})
        }
        "tools/call" => {
            return challenge(
                StatusCode::FORBIDDEN,
                &format!(r#"error="insufficient_scope", scope="{tool}""#),
            );
        }
        _ => return StatusCode::BAD_REQUEST.into_response(),
    };
    Json(json!({"jsonrpc": "2.0", "id": message["id"], "result": result})).into_response()
}
