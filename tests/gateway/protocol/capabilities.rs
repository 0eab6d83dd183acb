//! Each side is told what the other, and the path between them, can really do.

use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn a_client_is_told_what_its_servers_offer() {
    each(pairs(&Wire::ERAS, &Kind::ERAS), async |(wire, kind)| {
        let bare = Mock::with(kind, json!({"capabilities": {"tools": {}}})).await;
        let full = Mock::start(kind).await;
        let lists = json!({"listChanged": true});

        let gateway = Gateway::start(json!({"mcpServers": {"a": bare.entry()}})).await;
        let offered = &gateway.client(wire).await.hello["capabilities"].clone();
        assert_eq!(
            *offered,
            json!({"tools": lists, "prompts": lists, "resources": lists})
        );
        assert!(bare.seen("prompts/list").is_empty());

        let gateway = Gateway::start(both(&bare, &full)).await;
        let offered = &gateway.client(wire).await.hello["capabilities"].clone();
        assert_eq!(offered["resources"]["subscribe"], true);
        assert!(offered["logging"].is_object() && offered["completions"].is_object());
        let own = gateway.dial(wire).under("/servers/a").connect().await;
        assert_eq!(own.hello["capabilities"]["prompts"], Value::Null);
    })
    .await;
}

#[tokio::test]
async fn instructions_come_under_their_servers_names() {
    let files = Mock::with(Kind::Stdio, json!({"instructions": "Read first."})).await;
    let clock = Mock::with(Kind::ModernHttp, json!({"instructions": "Use UTC."})).await;
    let servers = json!({"files": files.entry(), "clock": clock.entry()});
    let gateway = Gateway::start(json!({"mcpServers": servers})).await;
    each(Wire::ERAS, async |wire| {
        let client = gateway.client(wire).await;
        let text = client.hello["instructions"].as_str().unwrap();
        let places =
            ["files", "Read first.", "clock", "Use UTC."].map(|part| text.find(part).unwrap());
        assert!(places.is_sorted(), "{text}");
    })
    .await;
}

#[tokio::test]
async fn a_server_is_told_what_its_client_declared() {
    let wires = [Wire::LEGACY, Wire::Modern, Wire::Sse];
    each(pairs(&wires, &Kind::ERAS), async |(wire, kind)| {
        let (_mock, gateway) = single(kind).await;
        let plain = gateway.client(wire).await.inspect("a").await;
        for asks in ["sampling", "elicitation", "roots"] {
            assert_eq!(plain["capabilities"][asks], Value::Null);
        }
        let declared = json!({"sampling": {"tools": {}}, "elicitation": {"url": {}}});
        let client = gateway
            .dial(wire)
            .capabilities(declared.clone())
            .connect()
            .await;
        let told = &client.inspect("a").await["capabilities"];
        for asks in ["sampling", "elicitation", "roots"] {
            assert_eq!(told[asks], declared[asks], "{told}");
        }
    })
    .await;
}

#[tokio::test]
async fn asks_are_offered_on_a_shared_link_only_where_they_can_be_routed() {
    let cases = [
        (Kind::Stdio, false),
        (Kind::Sse, false),
        (Kind::ModernStdio, true),
        (Kind::ModernHttp, true),
    ];
    each(
        pairs(&Wire::ERAS, &cases),
        async |(wire, (kind, offered))| {
            let setup = Setup::of(kind).server(json!({"isolation": "shared"}));
            let (_mock, gateway) = setup.start().await;
            let client = gateway.dial(wire).answering().connect().await;
            let told = &client.inspect("a").await["capabilities"];
            assert_eq!(told["elicitation"].is_object(), offered, "{told}");
            assert_eq!(
                client.tool_names().await.contains(&"a__sampler".into()),
                offered
            );
        },
    )
    .await;
}

#[tokio::test]
async fn lists_follow_the_clients_capabilities() {
    each(pairs(&Wire::ERAS, &Kind::ERAS), async |(wire, kind)| {
        let (_mock, gateway) = single(kind).await;
        let plain = gateway.dial(wire).name("plain").connect().await;
        let able = gateway.dial(wire).answering().connect().await;
        assert_eq!(able.data("a__sampler", json!({})).await["name"], "sampler");
        assert!(able.tool_names().await.contains(&"a__sampler".into()));
        assert!(!plain.tool_names().await.contains(&"a__sampler".into()));
    })
    .await;
}

#[tokio::test]
async fn a_server_that_refuses_unknown_sub_fields_is_still_reached() {
    each(
        pairs(&Wire::ERAS, &[Kind::Stdio, Kind::Http]),
        async |(wire, kind)| {
            let switches = json!({"strictCapabilities": true, "revision": "2025-06-18"});
            let (_mock, gateway) = Setup::of(kind).switches(switches).start().await;
            let client = gateway.dial(wire).answering().connect().await;
            assert!(client.tool_names().await.contains(&"a__ask".into()));
            let answers = client.data("a__ask", asking(form("Name?"))).await;
            assert_eq!(answers[0]["content"]["name"], "tester");
        },
    )
    .await;
}
