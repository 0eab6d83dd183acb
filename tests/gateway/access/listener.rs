//! CORS and TLS.

use reqwest::{Certificate, Method};
use serde_json::json;

use super::{ANN, WIRES, handshake, keys};
use crate::support::*;

const APP: &str = "https://app.test";

#[tokio::test]
async fn only_a_listed_origin_may_call_from_a_browser() {
    let gateway =
        Gateway::start(json!({"gateway": {"auth": keys(), "allowedOrigins": [APP]}})).await;
    let asked =
        "authorization, content-type, mcp-protocol-version, mcp-session-id, mcp-param-region";
    let preflight = |origin| {
        let request = http().request(Method::OPTIONS, format!("{}/mcp", gateway.url));
        let request = request
            .header("origin", origin)
            .header("access-control-request-method", "DELETE");
        Reply::to(request.header("access-control-request-headers", asked))
    };
    let reply = preflight(APP).await;
    assert!((200..300).contains(&reply.status), "{reply:?}");
    assert_eq!(reply.header("access-control-allow-origin"), APP);
    assert!(
        reply
            .header("access-control-allow-methods")
            .contains("DELETE")
    );
    for header in asked.split(", ") {
        assert!(
            reply
                .header("access-control-allow-headers")
                .to_lowercase()
                .contains(header),
            "{reply:?}"
        );
    }

    // A page must be able to read a challenge, too.
    for (key, status, needed) in [
        (ANN, 200, "mcp-session-id"),
        ("wrong", 401, "www-authenticate"),
    ] {
        let reply = Reply::to(
            handshake(&gateway, "/mcp")
                .header("origin", APP)
                .bearer_auth(key),
        )
        .await;
        assert_eq!(
            (reply.status, reply.header("access-control-allow-origin")),
            (status, APP)
        );
        assert!(
            reply
                .header("access-control-expose-headers")
                .to_lowercase()
                .contains(needed)
        );
        assert!(reply.header("vary").to_lowercase().contains("origin"));
    }

    for origin in [
        "https://app.test.other.test",
        "http://app.test",
        "https://app.test:8443",
        "null",
    ] {
        let call = Reply::to(
            handshake(&gateway, "/mcp")
                .header("origin", origin)
                .bearer_auth(ANN),
        )
        .await;
        for reply in [call, preflight(origin).await] {
            assert_eq!(
                (reply.status, reply.header("access-control-allow-origin")),
                (403, ""),
                "{origin}"
            );
        }
    }
}

#[tokio::test]
async fn the_listener_serves_tls_and_nothing_else() {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let mock = Mock::start(Kind::Http).await;
    let settings = json!({"auth": keys(), "tls": {"cert": "cert.pem", "key": "key.pem"}});
    let launch = Launch::json(json!({"mcpServers": {"a": mock.entry()}, "gateway": settings}));
    let launch = launch
        .file("cert.pem", identity.cert.pem())
        .file("key.pem", identity.signing_key.serialize_pem());
    let gateway = launch.start().await;
    assert!(gateway.url.starts_with("https://"), "{}", gateway.url);

    // A peer that never begins its handshake holds up nobody.
    let _silent = tokio::net::TcpStream::connect(gateway.address())
        .await
        .unwrap();
    let plain = http()
        .get(format!("http://{}/mcp", gateway.address()))
        .send();
    assert!(within("the refusal", plain).await.is_err());
    each(WIRES, async |wire| {
        let trusted = Certificate::from_der(identity.cert.der()).unwrap();
        let https = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([trusted])
            .build()
            .unwrap();
        let client = gateway.dial(wire).http(https).bearer(ANN).connect().await;
        assert_eq!(
            client.text("a__echo", json!({"text": "sealed"})).await,
            "sealed"
        );
    })
    .await;
}

#[tokio::test]
async fn an_unusable_certificate_stops_the_start() {
    let config = json!({"gateway": {"tls": {"cert": "cert.pem", "key": "key.pem"}}});
    let mut gateway = Launch::json(config)
        .file("cert.pem", "text")
        .file("key.pem", "text")
        .spawn();
    assert!(!gateway.exit().await.success());
    assert!(gateway.log().contains(".pem"), "{}", gateway.log());
}
