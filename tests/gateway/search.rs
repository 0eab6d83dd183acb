//! A profile that lists a search tool and a call tool in place of its servers' tools.

use serde_json::{Value, json};

use crate::support::*;

const PROFILE: &str = "/profiles/lean";

/// A gateway whose profile `lean` searches the server `a`.
async fn searching(entry: Value, profile: Value, settings: Value) -> Gateway {
    let profiles = json!({"profiles": {"lean": merged(json!({"search": true}), profile)}});
    Gateway::start(json!({"mcpServers": {"a": entry}, "gateway": merged(profiles, settings)})).await
}

async fn plain(mock: &Mock) -> Gateway {
    searching(mock.entry(), json!({}), json!({})).await
}

async fn connect(gateway: &Gateway) -> Client {
    gateway.dial(Wire::Modern).under(PROFILE).connect().await
}

async fn found(client: &Client, query: &str) -> Vec<String> {
    column(
        &client.data("search_tools", json!({"query": query})).await["tools"],
        "name",
    )
}

fn through(name: &str, arguments: Value) -> Value {
    json!({"name": name, "arguments": arguments})
}

#[tokio::test]
async fn a_hidden_tool_is_found_in_full_and_called() {
    let forecast = json!({
        "name": "getForecast",
        "description": "查询城市的天气预报",
        "inputSchema": {"type": "object", "properties": {"postcode": {"type": "string"}}},
        "annotations": {"readOnlyHint": true},
        "x-unknown": [1],
    });
    let mock = Mock::with(Kind::Http, json!({"tools": [forecast], "filler": 300})).await;
    let gateway = searching(mock.entry(), json!({"pin": ["a/count"]}), json!({})).await;
    let expected = json!([merged(forecast, json!({"name": "a__getForecast"}))]);
    each([Wire::LEGACY, Wire::Modern, Wire::Sse], async |wire| {
        let client = gateway.dial(wire).under(PROFILE).connect().await;
        assert_eq!(
            client.tool_names().await,
            ["search_tools", "call_tool", "a__count"]
        );
        for query in ["forecasts", "北京天气", "postcode"] {
            assert_eq!(
                client.data("search_tools", json!({"query": query})).await["tools"],
                expected
            );
        }
        assert!(found(&client, "zebra").await.is_empty());
        let echo = through("a__echo", json!({"text": "hi"}));
        assert_eq!(client.text("call_tool", echo).await, "hi");
        assert_eq!(client.text("a__count", json!({})).await, "1");
    })
    .await;
    let merged_names = gateway.client(Wire::Modern).await.tool_names().await;
    assert!(merged_names.len() > 300 && !merged_names.contains(&"search_tools".into()));
}

#[tokio::test]
async fn the_limit_has_a_default_and_a_ceiling() {
    let tools: Vec<_> = (0..60).map(|number| format!("widget_{number}")).collect();
    let mock = Mock::with(Kind::Http, json!({"tools": tools})).await;
    let gateway = plain(&mock).await;
    let client = connect(&gateway).await;
    for (limit, count) in [(json!(null), 5), (json!(2), 2), (json!(1000), 50)] {
        let result = client
            .data("search_tools", json!({"query": "widget", "limit": limit}))
            .await;
        assert_eq!(result["tools"].as_array().unwrap().len(), count);
    }
}

#[tokio::test]
async fn callers_find_and_call_only_what_they_may_use() {
    let tools = ["note_read", "note_write", "note_purge", "note_export"];
    let mock = Mock::with(Kind::Http, json!({"tools": tools})).await;
    let entry = mock.entry_with(json!({"tools": {"deny": ["note_purge"]}}));
    let access = json!({
        "auth": {"apiKeys": {"editor": "key-of-the-editor", "reader": "key-of-the-reader"}},
        "rules": [{"keys": ["editor"]}, {"keys": ["reader"], "tools": ["*_read"]}],
    });
    let gateway = searching(entry, json!({"tools": {"deny": ["note_export"]}}), access).await;
    for (caller, permitted) in [("editor", &tools[..2]), ("reader", &tools[..1])] {
        let dial = gateway.dial(Wire::Modern).under(PROFILE);
        let client = dial.bearer(&format!("key-of-the-{caller}")).connect().await;
        let names: Vec<_> = permitted.iter().map(|tool| format!("a__{tool}")).collect();
        assert_eq!(found(&client, "notes").await, names);
        for tool in tools {
            let before = mock.calls(tool).len();
            let reply = client
                .call("call_tool", through(&format!("a__{tool}"), json!({})))
                .await;
            let runs = mock.calls(tool).len() - before;
            assert_eq!(
                runs,
                usize::from(permitted.contains(&tool)),
                "{caller}: {reply}"
            );
        }
    }
}

#[tokio::test]
async fn overrides_apply_through_the_call_tool() {
    let mock = Mock::start(Kind::Http).await;
    let overrides = json!({"echo": {"name": "shout", "arguments": {"times": 2}}});
    let entry = mock.entry_with(json!({"tools": {"overrides": overrides}}));
    let gateway = searching(entry, json!({}), json!({})).await;
    let client = connect(&gateway).await;
    assert_eq!(found(&client, "shout").await, ["a__shout"]);
    assert_eq!(
        client
            .text("call_tool", through("a__shout", json!({"text": "ha"})))
            .await,
        "haha"
    );
}

#[tokio::test]
async fn progress_and_asks_pass_through_the_call_tool() {
    each(pairs(&Wire::ERAS, &Kind::ERAS), async |(wire, kind)| {
        let mock = Mock::start(kind).await;
        let gateway = plain(&mock).await;
        let client = gateway
            .dial(wire)
            .under(PROFILE)
            .name("ann")
            .answering()
            .connect()
            .await;

        let sent = client.begin_call("call_tool", through("a__progress", json!({"steps": 2})));
        assert_eq!(text_of(&client.outcome(&sent).await), "done");
        let notices = client.unread_of("notifications/progress").into();
        assert_eq!(column(&notices, "progressToken"), ["token", "token"]);

        let form =
            json!({"message": "Name?", "requestedSchema": {"type": "object", "properties": {}}});
        let questions = json!([{"method": "elicitation/create", "params": form}]);
        let ask = through("a__ask", json!({"questions": questions, "rounds": 2}));
        let answer = json!({"action": "accept", "content": {"name": "ann"}});
        assert_eq!(client.data("call_tool", ask).await, json!([answer, answer]));
    })
    .await;
}

#[tokio::test]
async fn a_mirrored_argument_gets_its_header_through_the_call_tool() {
    let schema = json!({"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}});
    let tools = json!([{"name": "locate", "inputSchema": schema}]);
    let mock = Mock::with(Kind::ModernHttp, json!({"tools": tools})).await;
    let gateway = plain(&mock).await;
    let client = connect(&gateway).await;
    client
        .text("call_tool", through("a__locate", json!({"region": "eu"})))
        .await;
    assert_eq!(mock.calls("locate")[0]["headers"]["mcp-param-region"], "eu");
}

#[tokio::test]
async fn a_new_tool_becomes_findable() {
    let mock = Mock::start(Kind::Stdio).await;
    let gateway = plain(&mock).await;
    let client = gateway.dial(Wire::LEGACY).under(PROFILE).connect().await;
    assert!(found(&client, "novelty").await.is_empty());
    let change = json!({"list": "tools", "add": "novelty"});
    client.text("call_tool", through("a__change", change)).await;
    let is_found = async || (found(&client, "novelty").await == ["a__novelty"]).then_some(());
    eventually("the new tool to be found", is_found).await;
}

#[tokio::test]
async fn bad_arguments_are_refused_and_run_nothing() {
    let mock = Mock::start(Kind::Http).await;
    let gateway = plain(&mock).await;
    let client = connect(&gateway).await;
    for (tool, arguments) in [
        ("search_tools", json!({})),
        ("search_tools", json!({"query": 7})),
        ("call_tool", json!({})),
        ("call_tool", json!({"name": 7})),
        ("call_tool", through("a__nothing", json!({}))),
        ("call_tool", through("a__echo", json!([]))),
        (
            "call_tool",
            through("call_tool", through("a__echo", json!({}))),
        ),
    ] {
        let reply = client.call(tool, arguments.clone()).await;
        let is_refused = reply["error"]["code"] == -32602 || reply["result"]["isError"] == true;
        assert!(is_refused, "{tool} {arguments}: {reply}");
    }
    assert!(mock.seen("tools/call").is_empty());
}
