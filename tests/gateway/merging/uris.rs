//! URIs are qualified on the way out and restored on the way in.

use serde_json::{Value, json};

use crate::support::*;

fn link(uri: &str) -> Value {
    json!({"type": "resource_link", "uri": uri, "name": "link"})
}

#[tokio::test]
async fn a_uri_goes_back_to_its_own_server_unchanged() {
    let uris = [
        "file:///a b/é?x=1#y",
        "urn:isbn:1",
        "b+file:///x",
        "ui://b/page",
        "https://example.com/x",
    ];
    let (a, b, gateway) = twins(Kind::ModernHttp, json!({"resources": uris})).await;
    let client = gateway.client(Wire::Modern).await;
    let listed = column(
        &client.result("resources/list", json!({})).await["resources"],
        "uri",
    );
    for (qualified, original) in listed[2..].iter().zip(uris) {
        let read = client
            .result("resources/read", json!({"uri": qualified}))
            .await;
        let contents = json!([{"uri": qualified, "text": format!("contents of {original}")}]);
        assert_eq!(read["contents"], contents);
    }
    assert_eq!(
        (
            a.seen("resources/read").len(),
            b.seen("resources/read").len()
        ),
        (uris.len(), 0)
    );
}

#[tokio::test]
async fn links_in_results_are_qualified_and_contents_are_left_alone() {
    let setup =
        Setup::of(Kind::Stdio).switches(json!({"resources": ["https://example.com/listed"]}));
    let (_mock, gateway) = setup.start().await;
    let content = |prefix: &str| {
        json!([
            link(&format!("{prefix}file:///unlisted")),
            link(&format!("{prefix}https://example.com/listed")),
            link("https://example.com/page"),
            {"type": "resource", "resource": {"uri": format!("{prefix}file:///notes"), "text": "file:///notes"}},
            {"type": "text", "text": "file:///notes"},
        ])
    };
    each(Wire::ERAS, async |wire| {
        let reply = gateway
            .client(wire)
            .await
            .reflect(false, json!({"content": content("")}))
            .await;
        assert_eq!(reply["result"]["content"], content("a+"));
    })
    .await;
}

#[tokio::test]
async fn links_stay_bare_without_resources_or_without_a_prefix() {
    let result = json!({"content": [link("file:///notes")]});
    let no_resources = Setup::of(Kind::Stdio).switches(json!({"capabilities": {"tools": {}}}));
    let no_prefix = Setup::of(Kind::Stdio).server(json!({"prefix": ""}));
    for (setup, tool) in [(no_resources, "a__reply"), (no_prefix, "reply")] {
        let (_mock, gateway) = setup.start().await;
        let client = gateway.client(Wire::LEGACY).await;
        assert_eq!(
            client
                .call(tool, json!({"result": result.to_string()}))
                .await["result"],
            result
        );
    }
}

#[tokio::test]
async fn a_whole_argument_is_restored_only_for_its_own_server() {
    let (_a, _b, gateway) = twins(Kind::Stdio, json!({})).await;
    let client = gateway.client(Wire::LEGACY).await;
    let kept = json!({"other": "b+file:///notes", "prose": "see a+file:///notes", "sum": "a+b"});
    let arguments = merged(kept.clone(), json!({"own": "a+file:///notes"}));
    let request = request_in(&client.data("a__inspect", arguments).await);
    assert_eq!(
        request["params"]["arguments"],
        merged(kept, json!({"own": "file:///notes"}))
    );
}

#[tokio::test]
async fn a_bare_uri_resolves_only_when_one_server_claims_it() {
    let a = Mock::start(Kind::Http).await;
    let b = Mock::with(Kind::Http, json!({"resources": ["file:///only"]})).await;
    let gateway = Gateway::start(both(&a, &b)).await;
    let client = gateway.client(Wire::LEGACY).await;
    let read = client
        .result("resources/read", json!({"uri": "file:///only"}))
        .await;
    assert_eq!(read["contents"][0]["text"], "contents of file:///only");
    for uri in ["file:///notes", "notes://day/1", "file:///nowhere"] {
        let reply = client.request("resources/read", json!({"uri": uri})).await;
        assert!(reply["error"].is_object(), "{reply}");
    }
    assert_eq!(
        (
            a.seen("resources/read").len(),
            b.seen("resources/read").len()
        ),
        (0, 1)
    );

    // A server whose catalog is unknown might claim it too.
    a.set(json!({"status": 503}));
    let gateway = Gateway::start(both(&a, &b)).await;
    let client = gateway.client(Wire::LEGACY).await;
    let reply = client
        .request("resources/read", json!({"uri": "file:///only"}))
        .await;
    assert!(reply["error"].is_object(), "{reply}");
}

#[tokio::test]
async fn a_template_claims_a_bare_uri() {
    let (_mock, gateway) = single(Kind::Stdio).await;
    let client = gateway.client(Wire::Modern).await;
    let read = client
        .result("resources/read", json!({"uri": "notes://day/1"}))
        .await;
    assert_eq!(read["contents"][0]["text"], "contents of notes://day/1");
}
