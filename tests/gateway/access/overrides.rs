//! New names, new descriptions and fixed arguments.

use serde_json::{Value, json};

use super::{ANN, issuer::Issuer, keys, signed_in};
use crate::support::*;

const ENDPOINTS: [(&str, &str); 2] = [("", "a__"), ("/servers/a", "")];

async fn overriding(overrides: Value, auth: Value) -> (Gateway, Mock) {
    let text = json!({"type": "string"});
    let properties = json!({"sql": text, "tenant": text});
    let schema = json!({"type": "object", "properties": properties, "required": ["sql", "tenant"]});
    let query = json!({"name": "query", "description": "Old", "inputSchema": schema});
    let mock = Mock::with(Kind::DualHttp, json!({"tools": [query], "unlisted": true})).await;
    let server = mock.entry_with(json!({"tools": {"overrides": overrides}}));
    (
        Gateway::start(json!({"mcpServers": {"a": server}, "gateway": {"auth": auth}})).await,
        mock,
    )
}

/// The parameters that the server got for a call, as it would read them.
fn received(reply: &Value) -> Value {
    let request: Value = serde_json::from_str(data_of(reply)["raw"].as_str().unwrap()).unwrap();
    request["params"].clone()
}

#[tokio::test]
async fn a_renamed_tool_has_only_its_new_name() {
    let (gateway, _mock) = overriding(
        json!({"query": {"name": "find", "description": "New"}}),
        json!("none"),
    )
    .await;
    each(
        pairs(&ENDPOINTS, &Wire::ERAS),
        async |((path, prefix), wire)| {
            let client = gateway.dial(wire).under(path).connect().await;
            let tools = &client.result("tools/list", json!({})).await["tools"];
            assert_eq!(column(tools, "name"), [format!("{prefix}find")]);
            assert_eq!(column(tools, "description"), ["New"]);
            assert_eq!(
                received(&client.call(&format!("{prefix}find"), json!({})).await)["name"],
                "query"
            );
            assert_error(
                &client.call(&format!("{prefix}query"), json!({})).await,
                -32602,
                &[],
            );
        },
    )
    .await;
}

#[tokio::test]
async fn a_fixed_argument_is_unlisted_and_cannot_be_overridden() {
    let (gateway, mock) = overriding(
        json!({"query": {"arguments": {"tenant": "ours"}}}),
        json!("none"),
    )
    .await;
    each(
        pairs(&ENDPOINTS, &Wire::ERAS),
        async |((path, prefix), wire)| {
            let client = gateway.dial(wire).under(path).connect().await;
            let schema = &client.result("tools/list", json!({})).await["tools"][0]["inputSchema"];
            assert_eq!(schema["properties"], json!({"sql": {"type": "string"}}));
            assert_eq!(schema["required"], json!(["sql"]));

            let name = format!("{prefix}query");
            let reply = client
                .call(&name, json!({"sql": "s", "tenant": "theirs"}))
                .await;
            assert_eq!(
                received(&reply)["arguments"],
                json!({"sql": "s", "tenant": "ours"})
            );
            let reply = client.request("tools/call", json!({"name": name})).await;
            assert_eq!(received(&reply)["arguments"], json!({"tenant": "ours"}));

            // Each is refused, or reaches the server with the fixed value alone.
            let message = client.message("tools/call", json!({"name": name, "arguments": {}}));
            for arguments in [
                r#""arguments":{"tenant":"theirs","tenant":"theirs"}"#,
                r#""arguments":{"t\u0065nant":"theirs"}"#,
                r#""arguments":{"Tenant":"theirs"}"#,
                r#""arguments":{},"arguments":{"tenant":"theirs"}"#,
                r#""arguments":{},"Arguments":{"tenant":"theirs"}"#,
                r#""arguments":{},"argumentſ":{"tenant":"theirs"}"#,
                r#""arguments":"{\"tenant\":\"theirs\"}""#,
                r#""arguments":["theirs"]"#,
                r#""arguments":null"#,
            ] {
                let text = message.to_string().replace(r#""arguments":{}"#, arguments);
                let reply = Reply::to(client.post(&message).body(text)).await.json();
                assert!(
                    !reply["result"].to_string().contains("theirs"),
                    "{arguments}: {reply}"
                );
            }
        },
    )
    .await;
    for call in mock.calls("query") {
        assert_eq!(call["params"]["arguments"]["tenant"], "ours", "{call}");
    }
}

#[tokio::test]
async fn an_argument_is_fixed_to_the_callers_claim() {
    let issuer = Issuer::start().await;
    let auth = merged(keys(), json!({"jwt": issuer.settings(json!({}))}));
    let fixed = json!({"*": {"claimArguments": {"user": "sub"}}, "query": {"claimArguments": {"tenant": "org.id"}}});
    let (gateway, mock) = overriding(fixed, auth).await;
    each(
        pairs(&Wire::ERAS, &[json!("north"), json!("\"},{"), json!(7)]),
        async |(wire, id)| {
            let client = signed_in(&gateway, wire, &issuer.token(json!({"org": {"id": id}}))).await;
            let reply = client
                .call("a__query", json!({"tenant": "theirs", "user": "root"}))
                .await;
            assert_eq!(
                received(&reply)["arguments"],
                json!({"tenant": id, "user": "cy"})
            );
        },
    )
    .await;

    let without_the_claim = signed_in(&gateway, Wire::Modern, ANN).await;
    let reply = without_the_claim
        .call("a__query", json!({"tenant": "theirs"}))
        .await;
    assert!(
        reply["error"]["message"].to_string().contains("org.id"),
        "{reply}"
    );
    assert_eq!(mock.calls("query").len(), 6);
}

#[tokio::test]
async fn a_schema_that_forbids_a_fixed_argument_does_not_free_it() {
    let closed =
        json!({"name": "query", "inputSchema": {"type": "object", "additionalProperties": false}});
    let mock = Mock::with(Kind::Http, json!({"tools": [closed]})).await;
    let server =
        mock.entry_with(json!({"tools": {"overrides": {"*": {"arguments": {"tenant": "ours"}}}}}));
    let gateway = Gateway::start(json!({"mcpServers": {"a": server}})).await;
    let reply = gateway
        .client(Wire::Modern)
        .await
        .call("a__query", json!({"tenant": "theirs"}))
        .await;
    assert_eq!(received(&reply)["arguments"], json!({}));
}
