//! Rules and profiles: which servers and tools a caller has.

use reqwest::Method;
use serde_json::{Value, json};

use super::{ANN, BOB, WIRES, handshake, issuer::Issuer, keys, reconfigure, signed_in, sorted};
use crate::support::*;

const TOOLS: [&str; 4] = ["a__read", "a__write", "b__read", "b__write"];

/// A gateway whose servers `a` and `b` are both this mock.
async fn two_servers(settings: Value) -> (Gateway, Mock) {
    let switches = json!({"tools": ["read", "write"], "unlisted": true, "ttlMs": 60_000, "instructions": "Be kind"});
    let mock = Mock::with(Kind::DualHttp, switches).await;
    let servers = json!({"a": mock.entry(), "b": mock.entry()});
    (
        Gateway::start(json!({"mcpServers": servers, "gateway": settings})).await,
        mock,
    )
}

/// Checks that exactly these tools are listed, and that exactly these can be called.
async fn assert_tools(client: &Client, granted: &[&str]) {
    assert_eq!(sorted(client.tool_names().await), granted);
    for tool in TOOLS {
        let reply = client.call(tool, json!({})).await;
        assert_eq!(
            reply["result"].is_object(),
            granted.contains(&tool),
            "{tool}: {reply}"
        );
    }
}

#[tokio::test]
async fn rules_grant_by_key_subject_group_and_scope() {
    let issuer = Issuer::start().await;
    let auth = merged(
        keys(),
        json!({"jwt": issuer.settings(json!({"groupsClaim": "realm.roles"}))}),
    );
    let rules = json!([
        {"keys": ["ann"], "servers": ["a"]},
        {"subjects": ["dee"], "tools": ["read"]},
        {"groups": ["staff"], "tools": ["b/*"]},
        {"scopes": ["write"], "servers": ["a"], "tools": ["wr*"]},
        {"keys": [], "servers": ["*"]},
    ]);
    let (gateway, _mock) = two_servers(json!({"auth": auth, "rules": rules})).await;
    let staff = json!({"roles": ["staff"]});
    let callers: [(String, &[&str]); 8] = [
        (ANN.into(), &["a__read", "a__write"]),
        (BOB.into(), &[]),
        (issuer.token(json!({"sub": "ann"})), &[]),
        (issuer.token(json!({"sub": "dee"})), &["a__read", "b__read"]),
        (
            issuer.token(json!({"realm": staff})),
            &["b__read", "b__write"],
        ),
        (issuer.token(json!({"groups": ["staff"]})), &[]),
        (issuer.token(json!({"scope": "x write"})), &["a__write"]),
        (
            issuer.token(json!({"scope": "write", "realm": staff})),
            &["a__write", "b__read", "b__write"],
        ),
    ];
    each(pairs(&WIRES, &callers), async |(wire, (token, granted))| {
        assert_tools(&signed_in(&gateway, wire, &token).await, granted).await;
    })
    .await;
}

#[tokio::test]
async fn a_server_that_no_rule_grants_does_not_exist() {
    let rules = json!([{"keys": ["ann"], "servers": ["a"]}]);
    let (gateway, _mock) = two_servers(json!({"auth": keys(), "rules": rules})).await;
    let visit = |server: &str| {
        Reply::to(handshake(&gateway, &format!("/servers/{server}/mcp")).bearer_auth(BOB))
    };
    let hidden = visit("b").await;
    let absent = visit("zz").await;
    assert_eq!(
        (hidden.status, hidden.body),
        (404, absent.body.replace("zz", "b"))
    );

    for wire in WIRES {
        let bob = signed_in(&gateway, wire, BOB).await;
        assert!(!bob.hello.to_string().contains("Be kind"), "{}", bob.hello);
        let ann = signed_in(&gateway, wire, ANN).await;
        let prompts = ann.result("prompts/list", json!({})).await;
        assert_eq!(
            sorted(column(&prompts["prompts"], "name")),
            ["a__ask", "a__greet"]
        );
        ann.result("resources/read", json!({"uri": "a+file:///notes"}))
            .await;
        let reply = ann
            .request("resources/read", json!({"uri": "b+file:///notes"}))
            .await;
        assert!(reply["error"].is_object(), "{reply}");
    }
}

#[tokio::test]
async fn a_rule_that_names_tools_grants_nothing_else() {
    let (gateway, mock) =
        two_servers(json!({"auth": keys(), "rules": [{"tools": ["a/read"]}]})).await;
    each(WIRES, async |wire| {
        let client = gateway
            .dial(wire)
            .under("/servers/a")
            .bearer(ANN)
            .connect()
            .await;
        assert_eq!(client.tool_names().await, ["read"]);
        assert_eq!(
            client.result("prompts/list", json!({})).await["prompts"],
            json!([])
        );
        for (method, params) in [
            ("prompts/get", json!({"name": "greet"})),
            ("resources/read", json!({"uri": "file:///notes"})),
            ("vendor/echo", json!({})),
        ] {
            let reply = client.request(method, params).await;
            assert!(
                reply["error"].is_object() && mock.seen(method).is_empty(),
                "{reply}"
            );
        }
    })
    .await;
}

#[tokio::test]
async fn a_list_that_depends_on_the_caller_is_private() {
    let (gateway, _mock) = two_servers(json!({"auth": keys(), "rules": [{"keys": ["ann"]}]})).await;
    for (prefix, key) in [("", ANN), ("", BOB), ("/servers/a", ANN)] {
        let client = gateway
            .dial(Wire::Modern)
            .under(prefix)
            .bearer(key)
            .connect()
            .await;
        assert_eq!(
            client.result("tools/list", json!({})).await["cacheScope"],
            "private"
        );
    }
}

#[tokio::test]
async fn each_request_of_a_session_is_judged_by_its_own_token() {
    let issuer = Issuer::start().await;
    let settings =
        json!({"auth": {"jwt": issuer.settings(json!({}))}, "rules": [{"scopes": ["all"]}]});
    let (gateway, _mock) = two_servers(settings).await;
    let client = signed_in(
        &gateway,
        Wire::LEGACY,
        &issuer.token(json!({"scope": "all"})),
    )
    .await;
    assert_tools(&client, &TOOLS).await;

    let narrower = format!("Bearer {}", issuer.token(json!({})));
    let send = async |method, params| {
        let message = client.message(method, params);
        let mut headers = client.headers(&message);
        headers.insert("authorization", narrower.parse().unwrap());
        Reply::to(client.bare(Method::POST).headers(headers).json(&message))
            .await
            .json()
    };
    assert_eq!(
        send("tools/list", json!({})).await["result"]["tools"],
        json!([])
    );
    assert_error(
        &send("tools/call", json!({"name": "a__read"})).await,
        -32602,
        &[],
    );
}

#[tokio::test]
async fn a_reload_changes_the_grants_of_open_sessions() {
    each(WIRES, async |wire| {
        let (gateway, _mock) = two_servers(json!({"auth": keys()})).await;
        let client = signed_in(&gateway, wire, ANN).await;
        client.watch(&[]).await;
        assert_tools(&client, &TOOLS).await;
        reconfigure(&gateway, |config| {
            config["gateway"]["rules"] = json!([{"servers": ["b"]}])
        });
        client.next("notifications/tools/list_changed").await;
        assert_tools(&client, &["b__read", "b__write"]).await;
    })
    .await;
}

#[tokio::test]
async fn a_profile_narrows_what_the_rules_grant() {
    let profiles = json!({"readers": {"tools": {"allow": ["read"]}}, "second": {"servers": ["b"]}});
    let rules = json!([{"keys": ["ann"]}, {"keys": ["bob"], "servers": ["a"]}]);
    let (gateway, _mock) =
        two_servers(json!({"auth": keys(), "profiles": profiles, "rules": rules})).await;
    let cases: [(&str, &str, &[&str]); 3] = [
        ("/profiles/readers", ANN, &["a__read", "b__read"]),
        ("/profiles/readers", BOB, &["a__read"]),
        ("/profiles/second", ANN, &["b__read", "b__write"]),
    ];
    each(
        pairs(&WIRES, &cases),
        async |(wire, (prefix, key, granted))| {
            assert_tools(
                &gateway.dial(wire).under(prefix).bearer(key).connect().await,
                granted,
            )
            .await;
        },
    )
    .await;
    let absent = handshake(&gateway, "/profiles/absent/mcp").bearer_auth(ANN);
    assert_eq!(Reply::to(absent).await.status, 404);
}

#[tokio::test]
async fn a_server_that_is_taken_away_is_no_longer_heard() {
    let (gateway, mock) = two_servers(json!({"auth": keys()})).await;
    let client = signed_in(&gateway, Wire::Sse, ANN).await;
    let a = client.data("a__read", json!({})).await;
    let b = client.data("b__read", json!({})).await;
    // Has the server log on a link, outside any call of the client's.
    let speak = async |on: &Value, text: &str| {
        let log = json!({"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "error", "data": text}});
        let params = json!({"name": "send", "arguments": {"message": log, "outside": true}});
        let call = json!({"jsonrpc": "2.0", "id": text, "method": "tools/call", "params": params});
        let request = http()
            .post(&mock.url)
            .header("mcp-session-id", on["link"].as_str().unwrap());
        Reply::to(request.json(&call)).await;
    };
    let heard = async || client.next("notifications/message").await["params"]["data"].take();
    speak(&a, "granted").await;
    assert_eq!(heard().await, "granted");

    reconfigure(&gateway, |config| {
        config["gateway"]["rules"] = json!([{"servers": ["b"]}])
    });
    eventually("the reload", async || {
        (client.tool_names().await.len() == 2).then_some(())
    })
    .await;
    speak(&a, "taken away").await;
    speak(&b, "kept").await;
    assert_eq!(heard().await, "kept");
}
