//! Every path and method needs credentials, and a stream lasts only as long as they do.

use aws_lc_rs::digest::{SHA256, digest};
use reqwest::{Method, RequestBuilder};
use serde_json::json;

use super::{
    ANN, BOB, WIRES, handshake,
    issuer::{Issuer, Key, from_now},
    keys, present, reconfigure, signed_in,
};
use crate::support::*;

const METHODS: [&str; 19] = [
    "initialize",
    "server/discover",
    "ping",
    "tools/list",
    "tools/call",
    "prompts/list",
    "prompts/get",
    "resources/list",
    "resources/templates/list",
    "resources/read",
    "resources/subscribe",
    "resources/unsubscribe",
    "subscriptions/listen",
    "completion/complete",
    "logging/setLevel",
    "tasks/get",
    "tasks/list",
    "notifications/cancelled",
    "vendor/echo",
];

#[tokio::test]
async fn every_endpoint_and_method_refuses_bad_credentials() {
    let issuer = Issuer::start().await;
    let mock = Mock::start(Kind::DualHttp).await;
    let auth = merged(keys(), json!({"jwt": issuer.settings(json!({}))}));
    let settings = json!({"auth": auth, "profiles": {"p": {}}});
    let gateway =
        Gateway::start(json!({"mcpServers": {"a": mock.entry()}, "gateway": settings})).await;
    let forged = Key::new("first").sign(&issuer.claims(json!({})));
    let expired = issuer.token(json!({"exp": from_now(-2)}));
    let credentials = [
        ("none", None),
        ("empty", Some("Bearer".into())),
        ("wrong", Some(format!("Bearer {ANN}x"))),
        ("the key's name", Some("Bearer ann".into())),
        ("another scheme", Some(format!("Basic {ANN}"))),
        ("forged", Some(format!("Bearer {forged}"))),
        ("expired", Some(format!("Bearer {expired}"))),
    ];

    each(
        pairs(&["", "/servers/a", "/profiles/p"], &WIRES),
        async |(prefix, wire)| {
            let client = gateway.dial(wire).under(prefix).bearer(ANN).connect().await;
            let tool = if prefix == "/servers/a" {
                "count"
            } else {
                "a__count"
            };
            let messages = METHODS.map(|method| client.message(method, json!({"name": tool})));
            let mut requests = Vec::from_iter(messages.iter().map(|message| client.post(message)));
            let others = [Method::GET, Method::DELETE];
            requests.extend(
                others.map(|method| client.bare(method).headers(client.headers(&json!({})))),
            );
            requests.push(http().get(format!("{}{prefix}/sse", gateway.url)));
            let sender = http();
            for request in requests {
                let request = request.build().unwrap();
                for (case, credential) in &credentials {
                    let mut request = request.try_clone().unwrap();
                    request.headers_mut().remove("authorization");
                    if let Some(credential) = credential {
                        request
                            .headers_mut()
                            .insert("authorization", credential.parse().unwrap());
                    }
                    let label = format!("{case}: {request:?}");
                    let reply =
                        Reply::to(RequestBuilder::from_parts(sender.clone(), request)).await;
                    assert_eq!(reply.status, 401, "{label}");
                    assert!(
                        reply.header("www-authenticate").starts_with("Bearer "),
                        "{label}"
                    );
                }
            }
            // The refusals, a DELETE among them, did the session no harm.
            assert!(client.tool_names().await.contains(&tool.into()));
        },
    )
    .await;
    assert!(mock.calls("count").is_empty());
}

#[tokio::test]
async fn a_stranger_cannot_learn_which_servers_exist() {
    let gateway = Gateway::start(json!({"gateway": {"auth": keys()}})).await;
    for path in [
        "/servers/absent/mcp",
        "/profiles/absent/mcp",
        "/mcp/",
        "/messages",
    ] {
        assert_eq!(
            Reply::to(handshake(&gateway, path)).await.status,
            401,
            "{path}"
        );
    }
}

#[tokio::test]
async fn a_key_is_read_from_one_bearer_header_only() {
    let hashed = format!("sha256:{}", hex::encode(digest(&SHA256, BOB.as_bytes())));
    let auth = json!({"apiKeys": {"ann": format!("{ANN}\n"), "bob": hashed}});
    let gateway = Gateway::start(json!({"gateway": {"auth": auth}})).await;
    let with = |value: String| handshake(&gateway, "/mcp").header("authorization", value);
    for (request, status) in [
        (with(format!("Bearer {ANN}")), 200),
        (with(format!("bearer  {ANN}")), 200),
        (with(format!("Bearer {BOB}")), 200),
        (with(format!("Bearer {hashed}")), 401),
        (with(format!("Bearer {ANN}")).bearer_auth(BOB), 400),
        (
            handshake(&gateway, &format!("/mcp?access_token={ANN}")),
            401,
        ),
    ] {
        let label = format!("{request:?}");
        assert_eq!(Reply::to(request).await.status, status, "{label}");
    }
}

#[tokio::test]
async fn only_the_word_none_opens_the_gateway() {
    let cases = [
        (json!("none"), 200),
        (json!({}), 401),
        (json!({"apiKeys": {}}), 401),
    ];
    each(cases, async |(auth, status)| {
        let gateway = Gateway::start(json!({"gateway": {"auth": auth}})).await;
        assert_eq!(Reply::to(handshake(&gateway, "/mcp")).await.status, status);
    })
    .await;
}

#[tokio::test]
async fn an_unsafe_setting_stops_the_start() {
    let jwt = |more| json!({"jwt": merged(json!({"issuer": "https://issuer.test", "audience": "a"}), more)});
    let cases = [
        (json!("off"), "none"),
        (json!({"apiKeys": {"ci": " "}}), "empty"),
        (
            json!({"apiKeys": {"ci": "sha256:abc"}}),
            "64 hexadecimal digits",
        ),
        (
            json!({"apiKeys": {"one": ANN, "two": ANN}}),
            "`one` and `two` are the same",
        ),
        (
            json!({"jwt": {"issuer": "https://issuer.test"}}),
            "needs `audience`",
        ),
        (
            jwt(json!({"issuer": "http://issuer.test"})),
            "must be an https URL",
        ),
        (
            jwt(json!({"algorithms": ["HS256"]})),
            "`HS256` is not a public-key",
        ),
        (jwt(json!({"scopes": ["read write"]})), "is not a scope"),
    ];
    each(cases, async |(auth, reason)| {
        let mut gateway = Launch::json(json!({"gateway": {"auth": auth}})).spawn();
        assert!(!gateway.exit().await.success());
        assert!(gateway.log().contains(reason), "{}", gateway.log());
    })
    .await;
}

/// The long-lived stream of this transport.
async fn open_stream(gateway: &Gateway, wire: Wire, token: &str) -> Events {
    if wire == Wire::Sse {
        return Events::open(
            http()
                .get(format!("{}/sse", gateway.url))
                .bearer_auth(token),
        )
        .await;
    }
    let client = signed_in(gateway, wire, token).await;
    let filter = json!({"notifications": {"toolsListChanged": true}});
    Events::open(match wire {
        Wire::Modern => client.post(&client.message("subscriptions/listen", filter)),
        _ => client.get(),
    })
    .await
}

async fn end_of(mut stream: Events) {
    within("the stream's end", async {
        while let Ok(Some(_)) = stream.read().await {}
    })
    .await;
}

#[tokio::test]
async fn a_stream_ends_when_its_token_expires() {
    let issuer = Issuer::start().await;
    let gateway =
        Gateway::start(json!({"gateway": {"auth": {"jwt": issuer.settings(json!({}))}}})).await;
    let expiry = from_now(12);
    let token = issuer.token(json!({"exp": expiry}));
    each(WIRES, async |wire| {
        end_of(open_stream(&gateway, wire, &token).await).await;
        assert!(from_now(0) >= expiry, "it ended early");
    })
    .await;
    assert_eq!(present(&gateway, &token).await.status, 401);
}

#[tokio::test]
async fn a_stream_ends_when_its_key_is_removed_or_changed() {
    let replacements = [
        json!({"bob": BOB}),
        json!({"ann": "another-key-0123456789", "bob": BOB}),
    ];
    each(pairs(&WIRES, &replacements), async |(wire, replacement)| {
        let mock = Mock::start(Kind::Http).await;
        let config = json!({"mcpServers": {"a": mock.entry()}, "gateway": {"auth": keys()}});
        let gateway = Gateway::start(config).await;
        let stream = open_stream(&gateway, wire, ANN).await;
        let ann = signed_in(&gateway, Wire::Modern, ANN).await;
        let stalled = ann.message("tools/call", json!({"name": "a__stall"}));
        let call = Events::open(ann.post(&stalled)).await;
        let bob = signed_in(&gateway, wire, BOB).await;
        assert_eq!(bob.text("a__count", json!({})).await, "1");

        reconfigure(&gateway, |config| {
            config["gateway"]["auth"]["apiKeys"] = replacement
        });
        end_of(stream).await;
        end_of(call).await;
        assert_eq!(present(&gateway, ANN).await.status, 401);
        assert_eq!(bob.text("a__count", json!({})).await, "2");
    })
    .await;
}

#[tokio::test]
async fn a_removed_key_loses_its_session_and_its_process() {
    let mock = Mock::start(Kind::Stdio).await;
    let config = json!({"mcpServers": {"a": mock.entry()}, "gateway": {"auth": keys()}});
    let gateway = Gateway::start(config).await;
    let ann = signed_in(&gateway, Wire::LEGACY, ANN).await;
    let link = ann.data("a__inspect", json!({})).await["link"].clone();
    reconfigure(&gateway, |config| config["gateway"]["auth"] = json!({}));
    until("the process's end", || !is_running(link.as_str().unwrap())).await;
}
