//! Which JWTs are accepted, and how a client learns where to get one.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jsonwebtoken::{EncodingKey, Header};
use serde_json::{Value, json};

use super::{
    handshake,
    issuer::{AUDIENCE, Issuer, Key, from_now},
    keys, present,
};
use crate::support::*;

async fn trusting(issuer: &Issuer, more: Value) -> Gateway {
    Gateway::start(json!({"gateway": {"auth": {"jwt": issuer.settings(more)}}})).await
}

#[tokio::test]
async fn each_claim_is_checked() {
    let issuer = Issuer::start().await;
    let gateway = trusting(&issuer, json!({})).await;
    let accepted = [
        json!({}),
        json!({"aud": ["other", AUDIENCE]}),
        json!({"nbf": from_now(20)}),
    ];
    each(accepted, async |claims| {
        assert_eq!(present(&gateway, &issuer.token(claims)).await.status, 200);
    })
    .await;
    let refused = [
        (json!({"iss": format!("{}/", issuer.url)}), "another issuer"),
        (json!({"iss": null}), "another issuer"),
        (json!({"aud": format!("{AUDIENCE}2")}), "another audience"),
        (json!({"aud": []}), "another audience"),
        (json!({"aud": null}), "another audience"),
        (json!({"exp": from_now(-1)}), "expired"),
        (json!({"exp": null}), "no expiry"),
        (json!({"exp": "never"}), "no expiry"),
        (json!({"exp": 1e300}), "no expiry"),
        (json!({"nbf": from_now(600)}), "not valid yet"),
        (json!({"sub": ""}), "no subject"),
        (json!({"sub": null}), "no subject"),
        (json!({"cnf": {"jkt": "thumbprint"}}), "bound to a key"),
    ];
    each(refused, async |(claims, reason)| {
        let reply = present(&gateway, &issuer.token(claims)).await;
        let challenge = reply.header("www-authenticate");
        assert_eq!(reply.status, 401);
        assert!(
            challenge.contains(r#"error="invalid_token""#) && challenge.contains(reason),
            "{challenge}"
        );
    })
    .await;
}

#[tokio::test]
async fn only_the_issuers_signature_counts() {
    let issuer = Issuer::start().await;
    let gateway = trusting(&issuer, json!({})).await;
    let valid = issuer.token(json!({}));
    assert_eq!(present(&gateway, &valid).await.status, 200);

    let encode = |part: Value| BASE64_URL_SAFE_NO_PAD.encode(part.to_string());
    let parts: Vec<_> = valid.split('.').collect();
    let published =
        EncodingKey::from_secret(issuer.state.lock().key.public().to_string().as_bytes());
    let forgeries = [
        format!("{}.{}.", encode(json!({"alg": "none"})), parts[1]),
        format!("{}.{}.", parts[0], parts[1]),
        [
            parts[0],
            &encode(issuer.claims(json!({"sub": "root"}))),
            parts[2],
        ]
        .join("."),
        jsonwebtoken::encode(
            &Header::default(),
            &issuer.claims(json!({})),
            &published.unwrap(),
        )
        .unwrap(),
        Key::new("unpublished").sign(&issuer.claims(json!({}))),
        "..".into(),
    ];
    each(forgeries, async |token| {
        assert_eq!(present(&gateway, &token).await.status, 401)
    })
    .await;

    let strict = trusting(&issuer, json!({"algorithms": ["RS256"]})).await;
    assert_eq!(present(&strict, &valid).await.status, 401);
}

#[tokio::test]
async fn keys_are_found_by_each_kind_of_discovery() {
    let places = [
        ("", "/.well-known/oauth-authorization-server"),
        ("/", "/.well-known/openid-configuration"),
        ("/tenant", "/.well-known/oauth-authorization-server/tenant"),
        ("/tenant", "/.well-known/openid-configuration/tenant"),
        ("/tenant", "/tenant/.well-known/openid-configuration"),
    ];
    each(places, async |(path, metadata_path)| {
        let issuer = Issuer::at(path, metadata_path).await;
        let gateway = trusting(&issuer, json!({})).await;
        assert_eq!(
            present(&gateway, &issuer.token(json!({}))).await.status,
            200
        );
    })
    .await;

    let issuer = Issuer::at("", "/unpublished").await;
    let gateway = trusting(&issuer, json!({"jwksUrl": format!("{}/keys", issuer.url)})).await;
    assert_eq!(
        present(&gateway, &issuer.token(json!({}))).await.status,
        200
    );
}

#[tokio::test]
async fn metadata_of_another_issuer_is_not_used() {
    let issuer = Issuer::at("/other", "/.well-known/openid-configuration").await;
    let origin = issuer.url.trim_end_matches("/other");
    let gateway = trusting(&issuer, json!({"issuer": origin})).await;
    assert_eq!(
        present(&gateway, &issuer.token(json!({"iss": origin})))
            .await
            .status,
        503
    );
    gateway.logged("its metadata names the issuer").await;
}

#[tokio::test]
async fn a_rotation_is_followed_at_once_and_ends_the_old_key() {
    let issuer = Issuer::start().await;
    let gateway = trusting(&issuer, json!({})).await;
    let old = issuer.token(json!({}));
    assert_eq!(present(&gateway, &old).await.status, 200);

    issuer.state.lock().key = Key::new("second");
    each(0..10, async |caller| {
        let token = issuer.token(json!({"sub": caller.to_string()}));
        assert_eq!(present(&gateway, &token).await.status, 200);
    })
    .await;
    assert_eq!(issuer.state.lock().key_fetches, 2);
    assert_eq!(present(&gateway, &old).await.status, 401);
}

#[tokio::test]
async fn an_issuer_that_is_down_stops_only_what_needs_it() {
    let issuer = Issuer::start().await;
    issuer.state.lock().down = true;
    let gateway = trusting(&issuer, json!({})).await;
    let token = issuer.token(json!({}));
    assert_eq!(present(&gateway, &token).await.status, 503);
    issuer.state.lock().down = false;
    assert_eq!(present(&gateway, &token).await.status, 200);

    issuer.state.lock().down = true;
    let unknown = Key::new("unpublished").sign(&issuer.claims(json!({})));
    assert_eq!(present(&gateway, &unknown).await.status, 401);
    assert_eq!(present(&gateway, &token).await.status, 200);
}

#[tokio::test]
async fn a_missing_scope_is_403_and_names_the_scopes() {
    let issuer = Issuer::start().await;
    let gateway = trusting(
        &issuer,
        json!({"requiredScopes": ["mcp"], "scopes": ["admin"]}),
    )
    .await;
    for claims in [
        json!({"scope": "x mcp"}),
        json!({"scp": ["mcp"]}),
        json!({"scp": "mcp x"}),
    ] {
        assert_eq!(present(&gateway, &issuer.token(claims)).await.status, 200);
    }
    let reply = present(&gateway, &issuer.token(json!({"scope": "mcp2 admin"}))).await;
    let challenge = reply.header("www-authenticate");
    assert_eq!(reply.status, 403);
    assert!(
        challenge.contains(r#"error="insufficient_scope""#),
        "{challenge}"
    );
    assert!(challenge.contains(r#"scope="admin mcp""#), "{challenge}");
}

#[tokio::test]
async fn the_public_url_is_the_default_audience_and_the_host_header_is_not() {
    let issuer = Issuer::start().await;
    let settings =
        json!({"publicUrl": "https://gateway.test/team/", "auth": {"jwt": {"issuer": issuer.url}}});
    let gateway = Gateway::start(json!({"gateway": settings})).await;
    let by_host = format!("{}/mcp", gateway.url);
    let audiences = [
        ("https://gateway.test/team", 200),
        ("https://GATEWAY.test/team/mcp", 200),
        ("https://gateway.test/team/servers/a/sse", 200),
        ("https://gateway.test/team/billing", 401),
        ("https://gateway.test/teammate/mcp", 401),
        ("https://gateway.test/mcp", 401),
        ("http://gateway.test/team/mcp", 401),
        (&by_host, 401),
    ];
    each(audiences, async |(audience, status)| {
        assert_eq!(
            present(&gateway, &issuer.token(json!({"aud": audience})))
                .await
                .status,
            status
        );
    })
    .await;
}

#[tokio::test]
async fn a_challenge_leads_to_the_endpoints_metadata() {
    let issuer = Issuer::start().await;
    let gateway = trusting(&issuer, json!({"scopes": ["mcp"]})).await;
    each(
        ["/mcp", "/sse", "/servers/a/mcp", "/profiles/p/sse"],
        async |path| {
            let reply = Reply::to(http().get(format!("{}{path}", gateway.url))).await;
            let location = format!("{}/.well-known/oauth-protected-resource{path}", gateway.url);
            assert_eq!(
                reply.header("www-authenticate"),
                format!(r#"Bearer realm="trunkline", resource_metadata="{location}", scope="mcp""#)
            );
            let metadata = Reply::to(http().get(location)).await.json();
            assert_eq!(metadata["resource"], format!("{}{path}", gateway.url));
            assert_eq!(metadata["authorization_servers"], json!([issuer.url]));
            assert_eq!(metadata["scopes_supported"], json!(["mcp"]));
        },
    )
    .await;
}

#[tokio::test]
async fn keys_alone_offer_no_login() {
    let gateway = Gateway::start(json!({"gateway": {"auth": keys()}})).await;
    let reply = Reply::to(handshake(&gateway, "/mcp")).await;
    assert_eq!(
        reply.header("www-authenticate"),
        r#"Bearer realm="trunkline""#
    );
    let location = format!("{}/.well-known/oauth-protected-resource", gateway.url);
    assert_eq!(Reply::to(http().get(location)).await.status, 404);
}
