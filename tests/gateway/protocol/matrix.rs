//! Every client transport against every server transport.

use serde_json::{Map, Value, json};

use crate::support::*;

#[tokio::test]
async fn every_client_reaches_every_server() {
    let mut mocks = Vec::new();
    for kind in Kind::ALL {
        mocks.push(Mock::start(kind).await);
    }
    let of = |kind| mocks.iter().find(|mock| mock.kind == kind).unwrap();
    let entries = mocks.iter().map(|mock| (name(mock.kind), mock.entry()));
    let gateway = Launch::json(json!({"mcpServers": Map::from_iter(entries)}))
        .env("SSL_CERT_FILE", of(Kind::Https).certificate())
        .start()
        .await;
    each(Wire::ALL, async |wire| {
        let client = gateway.client(wire).await;
        for kind in Kind::ALL {
            lists(&client, &name(kind)).await;
            calls(&client, &name(kind)).await;
            progress_and_cancellation(&client, of(kind)).await;
        }
    })
    .await;
}

fn name(kind: Kind) -> String {
    format!("{kind:?}").to_lowercase()
}

async fn lists(client: &Client, server: &str) {
    let lists = [
        ("tools/list", "tools", "name", "__echo"),
        ("prompts/list", "prompts", "name", "__greet"),
        ("resources/list", "resources", "uri", "+file:///notes"),
        (
            "resources/templates/list",
            "resourceTemplates",
            "uriTemplate",
            "+notes://day/{date}",
        ),
    ];
    for (method, list, key, item) in lists {
        let result = client.result(method, json!({})).await;
        let item = format!("{server}{item}");
        assert!(column(&result[list], key).contains(&item), "no {item}");
        assert_shape(client, &result, true);
    }
}

async fn calls(client: &Client, server: &str) {
    let arguments = json!({"text": "héllo\n"});
    let reply = client.call(&format!("{server}__echo"), arguments).await;
    assert_eq!(text_of(&reply), "héllo\n");
    assert_shape(client, &reply["result"], false);

    let prompt = format!("{server}__greet");
    let params = json!({"name": prompt, "arguments": {"who": "you"}});
    let result = client.result("prompts/get", params).await;
    assert_eq!(result["messages"][0]["content"]["text"], "Hello, \"you\"");
    assert_shape(client, &result, false);

    let uri = format!("{server}+notes://day/1");
    let result = client.result("resources/read", json!({"uri": uri})).await;
    let contents = json!([{"uri": uri, "text": "contents of notes://day/1"}]);
    assert_eq!(result["contents"], contents);
    assert_shape(client, &result, true);

    let template = format!("{server}+notes://day/{{date}}");
    for (reference, original) in [
        (json!({"type": "ref/prompt", "name": prompt}), "greet"),
        (
            json!({"type": "ref/resource", "uri": template}),
            "notes://day/{date}",
        ),
    ] {
        let params = json!({"ref": reference, "argument": {"name": "who", "value": ""}});
        let result = client.result("completion/complete", params).await;
        assert_eq!(result["completion"]["values"], json!([original]));
    }
}

#[track_caller]
fn assert_shape(client: &Client, result: &Value, cacheable: bool) {
    if client.wire().is_modern() {
        assert_eq!(result["resultType"], "complete");
        assert_eq!(result["ttlMs"].is_u64(), cacheable, "{result}");
        assert_eq!(result["cacheScope"].is_string(), cacheable, "{result}");
    }
}

async fn progress_and_cancellation(client: &Client, mock: &Mock) {
    let tag = format!("{:?} to {:?}", client.wire(), mock.kind);
    let steps = json!([["progress", {"text": tag}], ["stall", {}]]);
    let tool = format!("{}__script", name(mock.kind));
    let sent = client.begin_call(&tool, json!({"steps": steps}));
    // The call never ends, so this also shows that nothing on the way buffers the stream.
    let is_report = |message: &Value| message["params"]["message"] == tag;
    let report = client.take(&tag, is_report).await.value;
    assert_eq!(report["method"], "notifications/progress");
    assert_eq!(report["params"]["progressToken"], "token");
    client.cancel(&sent).await;
    until(&format!("the cancellation of {tag}"), || {
        let cancelled = mock.seen("cancel");
        cancelled
            .iter()
            .any(|call| call["params"]["arguments"]["steps"] == steps)
    })
    .await;
}

#[tokio::test]
async fn a_link_speaks_the_callers_era_when_the_server_can() {
    let cases = pairs(
        &[Kind::DualStdio, Kind::DualHttp],
        &["auto", "legacy", "modern"],
    );
    each(cases, async |(kind, protocol)| {
        let setup = Setup::of(kind).server(json!({"protocol": protocol}));
        let (_mock, gateway) = setup.start().await;
        for wire in Wire::ERAS {
            let modern = protocol == "modern" || protocol == "auto" && wire.is_modern();
            let seen = gateway.client(wire).await.inspect("a").await;
            assert_eq!(seen["modern"], modern, "{wire:?}");
        }
    })
    .await;
}

#[tokio::test]
async fn a_servers_own_endpoint_is_transparent() {
    let wires = [Wire::LEGACY, Wire::Modern, Wire::Sse];
    each(pairs(&wires, &Kind::ERAS), async |(wire, kind)| {
        let switches = json!({"unlisted": true, "tools": ["a.b"], "instructions": "Be brief."});
        let (_mock, gateway) = Setup::of(kind).switches(switches).start().await;
        let client = gateway.dial(wire).under("/servers/a").connect().await;
        let identity = match wire.is_modern() {
            true => &client.hello["_meta"]["io.modelcontextprotocol/serverInfo"],
            false => &client.hello["serverInfo"],
        };
        assert_eq!(*identity, json!({"name": "mock", "version": "1.2.3"}));
        assert_eq!(client.hello["instructions"], "Be brief.");
        assert_eq!(client.tool_names().await, ["a.b"]);
        assert_eq!(
            client.text("echo", json!({"text": "unlisted"})).await,
            "unlisted"
        );
        let read = client
            .result("resources/read", json!({"uri": "file:///x"}))
            .await;
        assert_eq!(read["contents"][0]["uri"], "file:///x");
        let echoed = client.result("vendor/echo", json!({"x": [1]})).await;
        assert_eq!(echoed["received"]["x"], json!([1]));
        assert_error(&client.request("vendor/none", json!({})).await, -32601, &[]);
    })
    .await;
}

#[tokio::test]
async fn equal_ids_and_tokens_stay_with_their_clients() {
    each(Kind::ERAS, async |kind| {
        let setup = Setup::of(kind).server(json!({"isolation": "shared"}));
        let (mock, gateway) = setup.start().await;
        let mut calls = Vec::new();
        for (tag, wire) in [Wire::LEGACY, Wire::LEGACY, Wire::Modern, Wire::Modern]
            .into_iter()
            .enumerate()
        {
            let client = gateway.client(wire).await;
            let text = json!({"text": tag.to_string()});
            let steps = json!([["wait", {"gate": "go"}], ["progress", text], ["echo", text]]);
            let sent = client.begin_call("a__script", json!({"steps": steps}));
            calls.push((client, sent, tag.to_string()));
        }
        mock.sees(calls.len(), "tools/call").await;
        mock.open("go");
        for (client, sent, tag) in calls {
            assert_eq!(data_of(&client.outcome(&sent).await)[2], tag);
            let report = json!({"progressToken": "token", "progress": 1, "message": tag});
            assert_eq!(client.unread_of("notifications/progress"), [report]);
        }
    })
    .await;
}

#[tokio::test]
async fn overlapping_posts_under_one_id_each_get_their_own_answer() {
    let (mock, gateway) = single(Kind::Stdio).await;
    each(Wire::ERAS, async |wire| {
        let client = gateway.client(wire).await;
        let post = async |text: &str| {
            let steps = json!([["wait", {"gate": wire.revision()}], ["echo", {"text": text}]]);
            let params = json!({"name": "a__script", "arguments": {"steps": steps}});
            let message = merged(client.message("tools/call", params), json!({"id": 7}));
            assert_eq!(
                data_of(&Reply::to(client.post(&message)).await.json())[1],
                text
            );
        };
        let release = async {
            mock.sees(4, "tools/call").await;
            mock.open(wire.revision());
        };
        tokio::join!(post("one"), post("two"), release);
    })
    .await;
}
