//! Bad input gets the specification's error, and the session goes on.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::*;

const PARSE: &[i64] = &[-32700];
const ENVELOPE: &[i64] = &[-32600];
/// A fault inside `params` may be seen as either.
const PARAMS: &[i64] = &[-32600, -32602];

fn malformed() -> Vec<(Vec<u8>, &'static [i64])> {
    let call = |params: &str| {
        format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#)
    };
    let with = |arguments: &str| call(&format!(r#"{{"name":"a__count","arguments":{arguments}}}"#));
    let cases: Vec<(String, _)> = vec![
        ("{".into(), PARSE),
        ("hello".into(), PARSE),
        (with("{}") + "x", PARSE),
        (with(r#"{"a":01}"#), PARSE),
        (with(r#"{"a":[1,]}"#), PARSE),
        (with(r#"{"a":tru}"#), PARSE),
        (with(r#"{"a":"\x"}"#), PARSE),
        (with("{\"a\":\"\t\"}"), PARSE),
        ("7".into(), ENVELOPE),
        ("[]".into(), ENVELOPE),
        ("{}".into(), ENVELOPE),
        (r#"{"id":1,"method":"ping"}"#.into(), ENVELOPE),
        (
            r#"{"jsonrpc":"1.0","id":1,"method":"ping"}"#.into(),
            ENVELOPE,
        ),
        (
            r#"{"jsonrpc":"2.0","id":null,"method":"ping"}"#.into(),
            ENVELOPE,
        ),
        (
            r#"{"jsonrpc":"2.0","id":{},"method":"ping"}"#.into(),
            ENVELOPE,
        ),
        (r#"{"jsonrpc":"2.0","id":1,"method":7}"#.into(), ENVELOPE),
        (
            r#"{"jsonrpc":"2.0","id":1,"id":2,"method":"ping"}"#.into(),
            ENVELOPE,
        ),
        (
            r#"{"jsonrpc":"2.0","id":1,"method":"ping","Method":"tools/list"}"#.into(),
            ENVELOPE,
        ),
        (call("7"), PARAMS),
        (call("{}"), PARAMS),
        (call(r#"{"name":7}"#), PARAMS),
        (call(r#"{"name":"a__count","name":"crash"}"#), PARAMS),
        (call(r#"{"name":"a__count","NAME":"crash"}"#), PARAMS),
        (call(r#"{"name":"a__count","n\u0061me":"crash"}"#), PARAMS),
        (
            call(r#"{"name":"a__count"},"params":{"name":"crash"}"#),
            PARAMS,
        ),
        (
            call(r#"{"name":"a__count"},"paramſ":{"name":"crash"}"#),
            PARAMS,
        ),
        (
            call(r#"{"name":"a__count","_meta":{"progressToken":1,"progressToken":2}}"#),
            PARAMS,
        ),
    ];
    let not_utf8 = with(r#"{"a":"@"}"#)
        .bytes()
        .map(|byte| if byte == b'@' { 0xff } else { byte })
        .collect();
    let cases = cases
        .into_iter()
        .map(|(text, codes)| (text.into_bytes(), codes));
    cases.chain([(not_utf8, PARSE)]).collect()
}

#[track_caller]
fn assert_refused(reply: &Value, codes: &[i64], sent: &[u8]) {
    let code = reply["error"]["code"].as_i64().unwrap_or_default();
    assert!(
        codes.contains(&code),
        "{} got {reply}",
        String::from_utf8_lossy(sent)
    );
    assert_ne!(reply["error"]["message"], "");
}

#[tokio::test]
async fn malformed_posts_are_refused() {
    let (mock, gateway) = single(Kind::Stdio).await;
    let client = gateway.client(Wire::LEGACY).await;
    for (bytes, codes) in malformed().into_iter().chain([(Vec::new(), PARSE)]) {
        let reply = Reply::to(client.post(&Value::Null).body(bytes.clone())).await;
        assert_refused(&reply.json(), codes, &bytes);
        assert!(
            reply.status == 400 || reply.status == 200 && codes == PARAMS,
            "{reply:?}"
        );
    }
    assert_eq!(client.count().await, 1);
    assert_eq!(mock.seen("tools/call").len(), 1);
}

#[tokio::test]
async fn malformed_lines_are_refused() {
    let (_mock, gateway) = single(Kind::Stdio).await;
    let client = gateway.client(Wire::Stdio).await;
    for (bytes, codes) in malformed() {
        client.send_raw(&Value::Null, bytes.clone());
        assert_refused(
            &client.take("a refusal", |_| true).await.value,
            codes,
            &bytes,
        );
    }
    client.send_raw(&Value::Null, "\r");
    assert_eq!(client.count().await, 1);
}

#[tokio::test]
async fn a_malformed_post_leaves_an_sse_session_open() {
    let (_mock, gateway) = single(Kind::Stdio).await;
    let client = gateway.client(Wire::Sse).await;
    let reply = Reply::to(client.post(&Value::Null).body("{")).await;
    assert_eq!(reply.status, 400);
    assert_eq!(client.count().await, 1);
}

#[tokio::test]
async fn unknown_names_are_named_in_the_error() {
    let (_mock, gateway) = single(Kind::Stdio).await;
    each(Wire::ALL, async |wire| {
        let client = gateway.dial(wire).name(wire.revision()).connect().await;
        let not_found = if wire.is_modern() { -32602 } else { -32002 };
        for (method, params, code, word) in [
            ("no/such", json!({}), -32601, "no/such"),
            ("tools/call", json!({"name": "a__none"}), -32602, "a__none"),
            ("tools/call", json!({"name": "echo"}), -32602, "echo"),
            (
                "prompts/get",
                json!({"name": "b__greet"}),
                -32602,
                "b__greet",
            ),
            (
                "resources/read",
                json!({"uri": "b+x://y"}),
                not_found,
                "b+x://y",
            ),
            (
                "tools/list",
                json!({"cursor": "invented"}),
                -32602,
                "cursor",
            ),
        ] {
            assert_error(&client.request(method, params).await, code, &[word]);
        }
        assert_eq!(client.count().await, 1);
    })
    .await;
}

#[tokio::test]
async fn stray_answers_and_notices_are_harmless() {
    let (_mock, gateway) = single(Kind::Stdio).await;
    each([Wire::LEGACY, Wire::Sse, Wire::Stdio], async |wire| {
        let client = gateway.client(wire).await;
        client
            .answer(&json!({"id": 99}), json!({"result": {}}))
            .await;
        client
            .notify("notifications/cancelled", json!({"requestId": 99}))
            .await;
        client.notify("notifications/cancelled", json!({})).await;
        client.notify("notifications/unheard_of", json!({})).await;
        assert_eq!(client.count().await, 1);
        assert_eq!(client.unread(), [Value::Null; 0]);
    })
    .await;
}

#[tokio::test]
async fn session_ids_are_checked() {
    let (_mock, gateway) = single(Kind::Stdio).await;
    let client = gateway.client(Wire::LEGACY).await;
    let other = gateway
        .dial(Wire::LEGACY)
        .under("/servers/a")
        .connect()
        .await;
    let ping = client.message("ping", json!({}));
    let status = async |method: &Method, header: &'static str, value: Option<&str>| {
        let mut headers = client.headers(&ping);
        match value {
            Some(value) => headers.insert(header, value.parse().unwrap()),
            None => headers.remove(header),
        };
        let request = client.bare(method.clone()).headers(headers);
        Reply::to(request.body(ping.to_string())).await.status
    };
    for method in [Method::POST, Method::GET, Method::DELETE] {
        assert_eq!(
            status(&method, "mcp-session-id", Some("unknown")).await,
            404
        );
        assert_eq!(
            status(&method, "mcp-session-id", other.session()).await,
            404
        );
    }
    assert_eq!(status(&Method::POST, "mcp-session-id", None).await, 400);
    assert_eq!(
        status(&Method::POST, "mcp-protocol-version", Some("1999-01-01")).await,
        400
    );
    assert_eq!(
        status(&Method::POST, "mcp-protocol-version", None).await,
        200
    );
    assert_eq!(status(&Method::PUT, "accept", None).await, 405);

    assert!(matches!(client.delete().await.status, 200 | 204));
    assert_eq!(Reply::to(client.post(&ping)).await.status, 404);
}

#[tokio::test]
async fn unknown_paths_are_not_found() {
    let (_mock, gateway) = single(Kind::Stdio).await;
    each(
        [
            "/servers/b/mcp",
            "/profiles/p/mcp",
            "/mcp/x",
            "/messages?sessionId=x",
        ],
        async |path| {
            let client = gateway.dial(Wire::LEGACY).path(path).open().await;
            let hello = client.message("initialize", client.greeting());
            assert_eq!(Reply::to(client.post(&hello)).await.status, 404);
        },
    )
    .await;
}

#[tokio::test]
async fn a_malformed_reply_fails_its_call_alone() {
    let setup = Setup::of(Kind::JsonHttp);
    let (_mock, gateway) = setup.start().await;
    let client = gateway.client(Wire::Modern).await;
    for result in ["7", r#"{"content":[]},"error":{"code":1,"message":""}"#] {
        let reply = client.call("a__reply", json!({"result": result})).await;
        assert!(
            reply["error"].is_object() && reply["result"].is_null(),
            "{reply}"
        );
    }
    assert_eq!(client.count().await, 1);
}
