//! Names are legal, unique, stable and routed by table.

use std::collections::BTreeSet;

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn awkward_names_are_legal_unique_stable_and_callable() {
    let long = "n".repeat(100);
    let originals = [
        "a.b",
        "a/b",
        "a b",
        "a_b",
        "查询",
        "删除",
        "x__y",
        "9",
        &long,
        &format!("{long}2"),
    ];
    each([64, 32], async |limit| {
        let start = async |tools: &[&str]| {
            let setup =
                Setup::of(Kind::ModernHttp).switches(json!({"unlisted": true, "tools": tools}));
            setup.gateway(json!({"maxNameLength": limit})).start().await
        };
        let (_mock, gateway) = start(&originals).await;
        let client = gateway.client(Wire::Modern).await;
        let names = client.tool_names().await;
        assert_eq!(
            BTreeSet::from_iter(&names).len(),
            originals.len(),
            "{names:?}"
        );
        for (name, original) in names.iter().zip(originals) {
            let legal = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
            assert!(
                name.starts_with("a__") && name.len() <= limit && name.bytes().all(legal),
                "{name}"
            );
            assert_eq!(client.data(name, json!({})).await["name"], original);
        }
        assert_eq!([&names[3], &names[6]], ["a__a_b", "a__x__y"]);

        // A name depends on no other tool, and a new process knows it before any list.
        let (_mock, gateway) = start(&originals[1..2]).await;
        let client = gateway.client(Wire::LEGACY).await;
        assert_eq!(client.data(&names[1], json!({})).await["name"], "a/b");
    })
    .await;
}

#[tokio::test]
async fn the_prefix_is_the_key_unless_it_is_set() {
    let mock = Mock::with(Kind::Http, json!({"unlisted": true, "tools": ["t"]})).await;
    let servers = json!({
        "plain": mock.entry(),
        "renamed": mock.entry_with(json!({"prefix": "p"})),
        "bare": mock.entry_with(json!({"prefix": ""})),
        "9 lives": mock.entry(),
    });
    let gateway = Gateway::start(json!({"mcpServers": servers})).await;
    let client = gateway.client(Wire::LEGACY).await;
    let names = client.tool_names().await;
    assert_eq!(names[..3], ["plain__t", "p__t", "t"]);
    assert!(
        names[3].starts_with(char::is_alphabetic) && !names[3].contains(' '),
        "{names:?}"
    );
    for name in names {
        assert_eq!(client.data(&name, json!({})).await["name"], "t");
    }
    for uri in column(
        &client.result("resources/list", json!({})).await["resources"],
        "uri",
    ) {
        assert!(url::Url::parse(&uri).is_ok(), "{uri}");
    }
}

#[tokio::test]
async fn tools_that_would_share_a_name_are_both_withheld() {
    let a = Mock::with(
        Kind::Http,
        json!({"unlisted": true, "tools": ["b__t", "own"]}),
    )
    .await;
    let b = Mock::with(
        Kind::Http,
        json!({"unlisted": true, "tools": ["t", "other"]}),
    )
    .await;
    let gateway = Gateway::start(json!({"mcpServers": {"a": a.entry(), "a__b": b.entry()}})).await;
    let client = gateway.client(Wire::LEGACY).await;
    assert_eq!(client.tool_names().await, ["a__own", "a__b__other"]);
    assert_error(
        &client.call("a__b__t", json!({})).await,
        -32602,
        &["a__b__t"],
    );
    assert_eq!(client.data("a__b__other", json!({})).await["name"], "other");
    gateway.logged("a__b__t").await;
}

#[tokio::test]
async fn filters_hold_at_call_time_on_every_endpoint() {
    let settings = json!({
        "tools": {"allow": ["c*", "echo"], "deny": ["cr*", "change"]},
        "prompts": {"deny": ["greet"]},
        "resources": {"deny": ["file:///notes"]},
    });
    let (mock, gateway) = Setup::of(Kind::Stdio).server(settings).start().await;
    let endpoints = [("", "a__", "a+"), ("/servers/a", "", "")];
    each(
        pairs(&Wire::ERAS, &endpoints),
        async |(wire, (under, prefix, scheme))| {
            let client = gateway.dial(wire).under(under).connect().await;
            assert_eq!(
                client.tool_names().await,
                [format!("{prefix}echo"), format!("{prefix}count")]
            );
            for (method, params) in [
                ("tools/call", json!({"name": format!("{prefix}crash")})),
                ("tools/call", json!({"name": format!("{prefix}inspect")})),
                ("prompts/get", json!({"name": format!("{prefix}greet")})),
                (
                    "resources/read",
                    json!({"uri": format!("{scheme}file:///notes")}),
                ),
                ("resources/read", json!({"uri": "file:///notes"})),
            ] {
                assert!(client.request(method, params).await["error"].is_object());
                assert!(mock.seen(method).is_empty(), "{method} reached the server");
            }
        },
    )
    .await;
}
