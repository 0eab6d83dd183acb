//! What 2026-07-28 asks of headers and `_meta`, on both sides.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::*;

async fn post_with(
    client: &Client,
    message: &Value,
    header: &'static str,
    value: Option<&str>,
) -> Reply {
    let mut headers = client.headers(message);
    match value {
        Some(value) => headers.insert(header, value.parse().unwrap()),
        None => headers.remove(header),
    };
    Reply::to(
        client
            .bare(Method::POST)
            .headers(headers)
            .body(message.to_string()),
    )
    .await
}

#[tokio::test]
async fn headers_must_match_the_body() {
    let (mock, gateway) = single(Kind::Stdio).await;
    let client = gateway.client(Wire::Modern).await;
    let message = client.message("tools/call", json!({"name": "a__count"}));
    let cases = [
        ("mcp-protocol-version", None),
        ("mcp-protocol-version", Some("2025-11-25")),
        ("mcp-method", None),
        ("mcp-method", Some("tools/list")),
        ("mcp-method", Some("Tools/Call")),
        ("mcp-name", None),
        ("mcp-name", Some("a__echo")),
        ("mcp-name", Some("=?base64?!!?=")),
    ];
    each(cases, async |(header, value)| {
        let reply = post_with(&client, &message, header, value).await;
        assert_eq!((reply.status, &reply.json()["id"]), (400, &message["id"]));
        assert_error(&reply.json(), -32020, &[header]);
    })
    .await;
    assert!(mock.calls("count").is_empty());

    let encoded = encode_header("a__count");
    for (header, value) in [
        ("mcp-name", &*encoded),
        ("last-event-id", "1"),
        ("mcp-session-id", "x"),
    ] {
        let reply = post_with(&client, &message, header, Some(value)).await;
        assert!(reply.json()["result"].is_object(), "{header}: {reply:?}");
        assert_eq!(reply.header("mcp-session-id"), "");
    }
}

#[tokio::test]
async fn required_metadata_is_checked() {
    let (_mock, gateway) = single(Kind::Stdio).await;
    let client = gateway.client(Wire::Modern).await;
    let cases = [
        json!({}),
        json!({"_meta": {}}),
        json!({"_meta": {VERSION_KEY: MODERN}}),
        json!({"_meta": {CAPABILITIES_KEY: {}}}),
        json!({"_meta": {VERSION_KEY: MODERN, CAPABILITIES_KEY: 7}}),
        json!({"_meta": {VERSION_KEY: MODERN, CAPABILITIES_KEY: {}, LEVEL_KEY: "loud"}}),
    ];
    each(cases, async |params| {
        let message = merged(
            client.message("tools/list", json!({})),
            json!({"params": params}),
        );
        let reply = Reply::to(client.post(&message)).await;
        assert_error(&reply.json(), -32602, &[]);
        assert_eq!(reply.status, 400);
    })
    .await;

    let nameless = json!({"params": {"_meta": {VERSION_KEY: MODERN, CAPABILITIES_KEY: {}}}});
    let message = merged(client.message("tools/list", json!({})), nameless);
    assert!(Reply::to(client.post(&message)).await.json()["result"]["tools"].is_array());
}

#[tokio::test]
async fn an_unsupported_version_is_told_the_supported_ones() {
    let (_mock, gateway) = single(Kind::Stdio).await;
    let params = json!({"_meta": {VERSION_KEY: "2099-01-01"}});
    let client = gateway.client(Wire::Modern).await;
    let message = client.message("tools/list", params.clone());
    let reply = post_with(
        &client,
        &message,
        "mcp-protocol-version",
        Some("2099-01-01"),
    )
    .await;
    assert_eq!(reply.status, 400);
    let on_stdio = gateway
        .client(Wire::ModernStdio)
        .await
        .request("tools/list", params)
        .await;
    for reply in [reply.json(), on_stdio] {
        assert_error(&reply, -32022, &[]);
        let data = &reply["error"]["data"];
        assert_eq!(data["requested"], "2099-01-01");
        assert!(
            data["supported"]
                .as_array()
                .unwrap()
                .contains(&json!(MODERN))
        );
    }
}

#[tokio::test]
async fn removed_and_unknown_methods_are_404() {
    let (_mock, gateway) = single(Kind::Stdio).await;
    let methods = [
        "no/such",
        "initialize",
        "ping",
        "logging/setLevel",
        "resources/subscribe",
    ];
    each(
        pairs(&["", "/servers/a"], &methods),
        async |(under, method)| {
            let client = gateway.dial(Wire::Modern).under(under).open().await;
            let message =
                client.message(method, json!({"level": "info", "uri": "a+file:///notes"}));
            let reply = post_with(&client, &message, "mcp-protocol-version", Some(MODERN)).await;
            assert_error(&reply.json(), -32601, &[]);
            assert_eq!(reply.status, 404);
        },
    )
    .await;
}

#[tokio::test]
async fn a_missing_capability_is_400() {
    let (_mock, gateway) = single(Kind::ModernStdio).await;
    let client = gateway.client(Wire::Modern).await;
    let error = json!({"code": -32021, "message": "No", "data": {"requiredCapabilities": {"sampling": {}}}});
    let params = json!({"name": "a__reply", "arguments": {"error": error}});
    // A reply that takes over a second is a stream, whose status is already out.
    client.count().await;
    let reply = Reply::to(client.post(&client.message("tools/call", params))).await;
    assert_eq!(reply.json()["error"], error);
    assert!(reply.status == 400 || reply.header("content-type") == "text/event-stream");
}

fn mirrored_tool() -> Value {
    let properties = json!({
        "region": {"type": "string", "x-mcp-header": "Region"},
        "limit": {"type": "integer", "x-mcp-header": "Limit"},
        "deep": {"type": "object", "properties": {"dry": {"type": "boolean", "x-mcp-header": "Dry"}}},
    });
    json!({"name": "query", "inputSchema": {"type": "object", "properties": properties}})
}

#[tokio::test]
async fn parameters_are_mirrored_for_a_modern_server() {
    let switches = json!({"tools": [mirrored_tool(), "查询"]});
    let (_mock, gateway) = Setup::of(Kind::ModernHttp).switches(switches).start().await;
    let client = gateway.client(Wire::LEGACY).await;
    let arguments = json!({"limit": -7, "deep": {"dry": true}, "region": null});
    let headers = &client.data("a__query", arguments).await["headers"];
    assert_eq!(headers["mcp-name"], "query");
    assert_eq!(headers["mcp-param-limit"], "-7");
    assert_eq!(headers["mcp-param-dry"], "true");
    assert_eq!(headers["mcp-param-region"], Value::Null);
    for region in ["世界", " padded ", "a\r\nb: c", "=?base64?literal?="] {
        let seen = client.data("a__query", json!({"region": region})).await;
        assert_eq!(seen["headers"]["mcp-param-region"], encode_header(region));
    }
    let own = gateway
        .dial(Wire::Modern)
        .under("/servers/a")
        .connect()
        .await;
    assert_eq!(
        own.data("查询", json!({})).await["headers"]["mcp-name"],
        encode_header("查询")
    );
}

#[tokio::test]
async fn mirrored_parameters_must_match_the_arguments() {
    each([Kind::Stdio, Kind::ModernHttp], async |kind| {
        let setup = Setup::of(kind).switches(json!({"tools": [mirrored_tool()]}));
        let (_mock, gateway) = setup.start().await;
        let client = gateway.client(Wire::Modern).await;
        let params = json!({"name": "a__query", "arguments": {"region": "west"}});
        let message = client.message("tools/call", params);
        for value in [None, Some("east")] {
            let reply = post_with(&client, &message, "mcp-param-region", value).await;
            assert_error(&reply.json(), -32020, &["region"]);
            assert_eq!(reply.status, 400);
        }
        let reply = post_with(&client, &message, "mcp-param-region", Some("west")).await;
        let forwarded = &data_of(&reply.json())["headers"]["mcp-param-region"];
        assert_eq!(*forwarded == "west", kind == Kind::ModernHttp);
    })
    .await;
}

#[tokio::test]
async fn a_tool_with_an_invalid_header_annotation_is_left_out() {
    let tool = |name: &str, property: Value| json!({"name": name, "inputSchema": {"type": "object", "properties": {"p": property}}});
    let tools = [
        tool("spaced", json!({"type": "string", "x-mcp-header": "a b"})),
        tool("empty", json!({"type": "string", "x-mcp-header": ""})),
        tool("float", json!({"type": "number", "x-mcp-header": "P"})),
        tool(
            "nested",
            json!({"type": "array", "items": {"type": "string", "x-mcp-header": "P"}}),
        ),
        mirrored_tool(),
    ];
    let switches = json!({"unlisted": true, "tools": tools});
    let (_mock, gateway) = Setup::of(Kind::ModernHttp).switches(switches).start().await;
    assert_eq!(
        gateway.client(Wire::LEGACY).await.tool_names().await,
        ["a__query"]
    );
}

#[tokio::test]
async fn each_era_is_sent_only_its_own_metadata() {
    each(pairs(&Wire::ERAS, &Kind::ERAS), async |(wire, kind)| {
        let (_mock, gateway) = single(kind).await;
        let request = request_in(&gateway.client(wire).await.inspect("a").await);
        let meta = &request["params"]["_meta"];
        assert_eq!(meta[VERSION_KEY] == MODERN, kind.is_modern(), "{request}");
        assert_eq!(
            meta[CAPABILITIES_KEY].is_object(),
            kind.is_modern(),
            "{request}"
        );
    })
    .await;
}
