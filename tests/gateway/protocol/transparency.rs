//! Bytes arrive as they were sent.

use serde_json::json;

use crate::support::*;

/// What a typed round trip would lose: order, digits, escapes and spacing.
const AWKWARD: &str = r#"{"z":123456789012345678901234567890,"a":[1.0,1e300,-0,1E-2], "\u00e9":"\ud83d\ude00\/é","name":"x","id":{}}"#;

#[tokio::test]
async fn unknown_fields_digits_and_order_survive_both_ways() {
    let wires = [Wire::LEGACY, Wire::Modern, Wire::Sse, Wire::Stdio];
    let kinds = [Kind::Stdio, Kind::Http, Kind::ModernHttp, Kind::Sse];
    each(pairs(&wires, &kinds), async |(wire, kind)| {
        let (_mock, gateway) = single(kind).await;
        let client = gateway.client(wire).await;
        let meta = json!({"com.example/trace": "@"});
        let params = json!({"name": "a__inspect", "arguments": "@", "future": "@", "_meta": meta});
        let message = client.message("tools/call", params);
        let sent = client.send_raw(&message, message.to_string().replace(r#""@""#, AWKWARD));
        let seen = data_of(&client.outcome(&sent).await);
        let raw = seen["raw"].as_str().unwrap();
        for key in ["arguments", "future", "com.example/trace"] {
            assert!(
                raw.contains(&format!(r#""{key}":{AWKWARD}"#)),
                "{key} in {raw}"
            );
        }

        let members = format!(r#""future":{AWKWARD},"content":[],"structuredContent":{AWKWARD}"#);
        let typed = if kind.is_modern() {
            r#""resultType":"complete","#
        } else {
            ""
        };
        let sent = client.begin_call(
            "a__reply",
            json!({"result": format!("{{{typed}{members}}}")}),
        );
        let reply = client.raw_outcome(&sent).await;
        assert!(reply.raw.contains(&members), "{}", reply.raw);
    })
    .await;
}

#[tokio::test]
async fn ten_megabytes_arrive_unchanged_both_ways() {
    let text = format!("{}\"quoted\"\n\\ é 世界", "x".repeat(981)).repeat(10_000);
    for (wire, kind) in [
        (Wire::LEGACY, Kind::Stdio),
        (Wire::Modern, Kind::Http),
        (Wire::Sse, Kind::ModernHttp),
        (Wire::Stdio, Kind::Sse),
    ] {
        let (_mock, gateway) = single(kind).await;
        let client = gateway.client(wire).await;
        let echoed = client.text("a__echo", json!({"text": text})).await;
        assert!(
            echoed == text,
            "{wire:?} to {kind:?}: {} bytes",
            echoed.len()
        );
    }
}

#[tokio::test]
async fn ids_and_progress_tokens_come_back_as_written() {
    let (_mock, gateway) = single(Kind::Stdio).await;
    let ids = [
        "0",
        "-1",
        r#""""#,
        r#""7""#,
        r#""\u0041 é""#,
        "123456789012345678901234567890",
    ];
    each(pairs(&Wire::ERAS, &ids), async |(wire, id)| {
        let client = gateway.client(wire).await;
        let params = json!({"name": "a__progress", "_meta": {"progressToken": "@"}});
        let message = merged(client.message("tools/call", params), json!({"id": "@"}));
        let body = message.to_string().replace(r#""@""#, id);
        let messages = Reply::to(client.post(&message).body(body)).await.messages();
        assert!(
            messages[0].contains(&format!(r#""progressToken":{id}"#)),
            "{messages:?}"
        );
        assert!(
            messages[1].contains(&format!(r#""id":{id}"#)),
            "{messages:?}"
        );
    })
    .await;
}

#[tokio::test]
async fn line_breaks_between_tokens_do_not_split_a_message() {
    let (_mock, gateway) = single(Kind::Stdio).await;
    let client = gateway.client(Wire::LEGACY).await;
    let message = client.message(
        "tools/call",
        json!({"name": "a__echo", "arguments": {"text": "a\nb"}}),
    );
    let sent = client.send_raw(&message, format!("{message:#}\n").replace('\n', "\r\n"));
    assert_eq!(text_of(&client.outcome(&sent).await), "a\nb");

    let (_mock, gateway) = single(Kind::JsonHttp).await;
    each([Wire::Sse, Wire::Stdio], async |wire| {
        let result = json!({"content": [{"type": "text", "text": "a\nb"}]});
        let pretty = format!("{result:#}").replace('\n', "\r\n\n");
        let client = gateway.client(wire).await;
        assert_eq!(
            client.text("a__reply", json!({"result": pretty})).await,
            "a\nb"
        );
    })
    .await;
}

#[tokio::test]
async fn a_servers_errors_pass_whole() {
    let error = json!({"code": 4711, "message": "No.", "data": {"why": [1]}, "future": true});
    each(pairs(&Wire::ERAS, &Kind::ERAS), async |(wire, kind)| {
        let (_mock, gateway) = single(kind).await;
        let client = gateway.client(wire).await;
        assert_eq!(
            client.call("a__reply", json!({"error": error})).await["error"],
            error
        );
        let failed = json!({"content": [], "isError": true});
        assert_eq!(
            client.reflect(kind.is_modern(), failed).await["result"]["isError"],
            true
        );
    })
    .await;
}

#[tokio::test]
async fn a_definition_changes_only_in_its_name() {
    let tool = json!({"future": {"name": "kept"}, "name": "t", "inputSchema": {"type": "object", "x-y": 1}});
    let switches = json!({"unlisted": true, "tools": [tool]});
    let (_mock, gateway) = Setup::of(Kind::Stdio).switches(switches).start().await;
    let client = gateway.client(Wire::LEGACY).await;
    let listed = client
        .raw_outcome(&client.begin("tools/list", json!({})))
        .await;
    let renamed = merged(tool, json!({"name": "a__t"})).to_string();
    assert!(listed.raw.contains(&renamed), "{}", listed.raw);
}
