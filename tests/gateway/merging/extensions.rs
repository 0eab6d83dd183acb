//! MCP Apps and skills work while multiplexing; other extensions on a server's own endpoint.

use serde_json::{Value, json};

use crate::support::*;

const APPS: &str = "io.modelcontextprotocol/ui";
const SKILLS: &str = "io.modelcontextprotocol/skills";
const VENDOR: &str = "com.example/vendor";

#[tokio::test]
async fn an_extension_is_negotiated_where_it_can_be_routed() {
    each(pairs(&Wire::ERAS, &[Kind::Stdio, Kind::ModernHttp]), async |(wire, kind)| {
        let (_mock, gateway) = Setup::of(kind).switches(json!({"extensions": true})).start().await;
        let declared = json!({"extensions": {APPS: {"mimeTypes": ["text/html;profile=mcp-app"]}, VENDOR: {}}});
        for (under, tool, transparent) in [("", "a__inspect", false), ("/servers/a", "inspect", true)] {
            let client = gateway.dial(wire).under(under).capabilities(declared.clone()).connect().await;
            let offered = &client.hello["capabilities"]["extensions"];
            assert_eq!(offered[SKILLS]["directoryRead"], true);
            assert_eq!(offered[VENDOR].is_object(), transparent, "{offered}");
            let told = &client.data(tool, json!({})).await["capabilities"]["extensions"];
            assert_eq!(told[APPS], declared["extensions"][APPS]);
            assert!(told[VENDOR].is_object() || !transparent, "{told}");
        }
    })
    .await;
}

#[tokio::test]
async fn an_apps_page_is_read_through_its_tool() {
    let (a, b, gateway) = twins(Kind::Stdio, json!({"extensions": true, "unlisted": true})).await;
    let client = gateway.client(Wire::Modern).await;
    let tools = &client.result("tools/list", json!({})).await["tools"];
    let page = &tools[1]["_meta"]["ui"]["resourceUri"];
    assert_eq!(page, "ui://b/board/page.html");
    let read = client.result("resources/read", json!({"uri": page})).await;
    assert_eq!(
        read["contents"],
        json!([{"uri": page, "text": "contents of ui://board/page.html"}])
    );
    assert_eq!(
        (
            a.seen("resources/read").len(),
            b.seen("resources/read").len()
        ),
        (0, 1)
    );
    assert_error(&client.call("app", json!({})).await, -32602, &["app"]);
}

#[tokio::test]
async fn an_apps_page_calls_its_tools_by_their_bare_names() {
    let app = Mock::with(Kind::Stdio, json!({"extensions": true})).await;
    let plain = Mock::with(Kind::Stdio, json!({"tools": ["own"]})).await;
    let servers =
        json!({"a": plain.entry(), "b": app.entry_with(json!({"tools": {"deny": ["crash"]}}))});
    let gateway = Gateway::start(json!({"mcpServers": servers})).await;
    each(Wire::ERAS, async |wire| {
        let client = gateway.client(wire).await;
        assert_eq!(client.data("count", json!({})).await, 1);
        for refused in ["crash", "own"] {
            assert_error(&client.call(refused, json!({})).await, -32602, &[refused]);
        }
    })
    .await;
    assert!(plain.seen("tools/call").is_empty());
}

#[tokio::test]
async fn skills_keep_their_scheme_and_path() {
    each(
        pairs(&Wire::ERAS, &[Kind::Stdio, Kind::ModernHttp]),
        async |(wire, kind)| {
            let (_a, _b, gateway) = twins(kind, json!({"extensions": true})).await;
            let client = gateway.client(wire).await;
            let uris = ["skill://a/billing/SKILL.md", "skill://b/billing/SKILL.md"];
            let skills = &client.result("skills/list", json!({})).await["skills"];
            assert_eq!(column(skills, "uri"), uris);
            assert_eq!(skills[1]["resources"][0]["uri"], uris[1]);
            let by_uri = async |method, uri: &str| -> Value {
                client.result(method, json!({"uri": uri})).await
            };
            assert_eq!(by_uri("skills/get", uris[1]).await["skill"], skills[1]);
            let directory = by_uri("resources/directory/read", "skill://b/billing").await;
            assert_eq!(column(&directory["resources"], "uri"), [uris[1]]);
            let read = by_uri("resources/read", uris[1]).await;
            assert_eq!(
                read["contents"][0]["text"],
                "contents of skill://billing/SKILL.md"
            );
        },
    )
    .await;
}
