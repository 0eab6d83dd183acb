//! What policy hides answers as if it did not exist, and never reaches its server.

use serde_json::{Value, json};

use super::{ANN, WIRES, keys};
use crate::support::*;

/// The ways to hide the tool `secret` of the server `a`.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Hiding {
    Deny,
    Allow,
    DenyRenamed,
    Rule,
    Profile,
    Search,
}

impl Hiding {
    fn config(self, mock: &Mock) -> Value {
        let (server, settings) = match self {
            Self::Deny => (json!({"tools": {"deny": ["sec*"]}}), json!({})),
            Self::Allow => (json!({"tools": {"allow": ["echo"]}}), json!({})),
            Self::DenyRenamed => {
                let overrides = json!({"secret": {"name": "alias"}});
                (
                    json!({"tools": {"deny": ["secret"], "overrides": overrides}}),
                    json!({}),
                )
            }
            Self::Rule => (
                json!({}),
                json!({"rules": [{"keys": ["ann"], "tools": ["a/echo"]}]}),
            ),
            Self::Profile => (
                json!({}),
                json!({"profiles": {"p": {"tools": {"deny": ["a/secret"]}}}}),
            ),
            Self::Search => (
                json!({}),
                json!({"profiles": {"p": {"tools": {"deny": ["secret"]}, "pin": ["*"], "search": true}}}),
            ),
        };
        let settings = merged(json!({"auth": keys(), "profiles": {"p": {}}}), settings);
        json!({"mcpServers": {"a": mock.entry_with(server)}, "gateway": settings})
    }

    fn endpoints(self) -> &'static [&'static str] {
        match self {
            Self::Profile | Self::Search => &["/profiles/p"],
            _ => &["", "/profiles/p", "/servers/a"],
        }
    }
}

/// The bare name is how an app's page calls a tool, and how `/servers/a` names it.
const NAMES: [&str; 9] = [
    "a__secret",
    "secret",
    "a__alias",
    "alias",
    "a/secret",
    "a.secret",
    "A__secret",
    "a__a__secret",
    "__secret",
];

#[tokio::test]
async fn a_hidden_tool_has_no_name() {
    use Hiding::*;
    each(
        [Deny, Allow, DenyRenamed, Rule, Profile, Search],
        async |hiding| {
            let mock = Mock::with(
                Kind::DualHttp,
                json!({"tools": ["secret"], "extensions": true}),
            )
            .await;
            let gateway = Gateway::start(hiding.config(&mock)).await;
            for (prefix, wire) in pairs(hiding.endpoints(), &WIRES) {
                let client = gateway.dial(wire).under(prefix).bearer(ANN).connect().await;
                let listed = client.tool_names().await.join(" ");
                assert!(listed.contains("echo"), "{prefix}: {listed}");
                assert!(
                    !listed.contains("secret") && !listed.contains("alias"),
                    "{prefix}: {listed}"
                );

                let absent = client.call("absent", json!({})).await["error"].to_string();
                for name in NAMES {
                    let reply = client.call(name, json!({})).await;
                    assert_eq!(
                        reply["error"].to_string(),
                        absent.replace("absent", name),
                        "{prefix} {wire:?}"
                    );
                    assert_error(&reply, -32602, &[]);
                }
            }
            assert_eq!(mock.calls("secret"), [] as [Value; 0]);
        },
    )
    .await;
}

#[tokio::test]
async fn no_spelling_of_a_request_reaches_a_hidden_tool() {
    let mock = Mock::with(Kind::DualHttp, json!({"tools": ["secret"]})).await;
    let gateway = Gateway::start(Hiding::Deny.config(&mock)).await;
    let respellings = [
        (r#""name":"echo""#, r#""name":"\u0073ecret""#),
        (r#""name":"echo""#, r#""name":"echo","name":"secret""#),
        (r#""name":"echo""#, r#""name":"secret","name":"echo""#),
        (r#""name":"echo""#, r#""name":"echo","n\u0061me":"secret""#),
        (r#""name":"echo""#, r#""name":"echo","Name":"secret""#),
        (r#""name":"echo""#, r#""name":["secret"]"#),
        (r#""params":{"#, r#""params":{"name":"secret"},"params":{"#),
        (r#""params":{"#, r#""paramſ":{"name":"secret"},"params":{"#),
        (
            r#"call","params":{"name":"echo""#,
            r#"c\u0061ll","params":{"name":"secret""#,
        ),
    ];
    each(
        pairs(&Wire::ERAS, &respellings),
        async |(wire, (usual, respelled))| {
            let client = gateway
                .dial(wire)
                .under("/servers/a")
                .bearer(ANN)
                .connect()
                .await;
            let message = client.message("tools/call", json!({"name": "echo"}));
            let text = message.to_string().replacen(usual, respelled, 1);
            assert_ne!(text, message.to_string());
            let reply = Reply::to(client.post(&message).body(text)).await.json();
            assert!(reply["error"].is_object(), "{reply}");
        },
    )
    .await;

    let client = gateway
        .dial(Wire::Http("2025-03-26"))
        .under("/servers/a")
        .bearer(ANN)
        .connect()
        .await;
    let call = client.message("tools/call", json!({"name": "secret"}));
    let without_id =
        json!({"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "secret"}});
    for body in [json!([call]), without_id] {
        Reply::to(client.post(&call).body(body.to_string())).await;
    }
    assert_eq!(client.text("count", json!({})).await, "1");
    assert_eq!(mock.seen("tools/call").len(), 1);
}

#[tokio::test]
async fn hidden_prompts_and_resources_are_hidden_from_every_method() {
    let mock = Mock::with(
        Kind::DualHttp,
        json!({"resources": ["file:///private/plan"]}),
    )
    .await;
    let policy = json!({"prompts": {"deny": ["greet"]}, "resources": {"deny": ["file:///private/*", "notes://*"]}});
    let gateway = Gateway::start(json!({"mcpServers": {"a": mock.entry_with(policy)}})).await;
    let endpoints = [("", "a__", "a+"), ("", "", ""), ("/servers/a", "", "")];
    each(pairs(&endpoints, &WIRES), async |((prefix, named, qualified), wire)| {
        let client = gateway.dial(wire).under(prefix).connect().await;
        for (method, shown, hidden) in [
            ("prompts/list", "ask", "greet"),
            ("resources/list", "file:///notes", "private/"),
            ("resources/templates/list", "resourceTemplates", "notes://"),
        ] {
            let listed = client.result(method, json!({})).await.to_string();
            assert!(listed.contains(shown) && !listed.contains(hidden), "{listed}");
        }
        let prompt = format!("{named}greet");
        let complete = |reference| json!({"ref": reference, "argument": {"name": "x", "value": ""}});
        let template = format!("{qualified}notes://day/{{date}}");
        let mut requests = vec![
            ("prompts/get", json!({"name": prompt})),
            ("completion/complete", complete(json!({"type": "ref/prompt", "name": prompt}))),
            ("completion/complete", complete(json!({"type": "ref/resource", "uri": template}))),
        ];
        for uri in [
            "file:///private/plan",
            "file:///private/deep/unlisted",
            "file:///public/../private/plan",
            "file:///%70rivate/plan",
            "FILE:///private/plan",
            "notes://day/1",
        ] {
            let params = json!({"uri": format!("{qualified}{uri}")});
            requests.push(("resources/read", params.clone()));
            requests.push(("resources/subscribe", params));
        }
        for (method, params) in requests {
            let reply = client.request(method, params.clone()).await;
            assert!(reply["error"].is_object(), "{method} {params}: {reply}");
        }
        if wire.is_modern() {
            let filter = json!({"toolsListChanged": true, "resourceSubscriptions": [format!("{qualified}file:///private/plan")]});
            client.begin("subscriptions/listen", json!({"notifications": filter}));
            let agreed = client.next("notifications/subscriptions/acknowledged").await.to_string();
            assert!(!agreed.contains("private"), "{agreed}");
        }
    })
    .await;
    let journal = Value::from(mock.journal()).to_string();
    for hidden in ["greet", "rivate/", "notes://"] {
        assert!(
            !journal.contains(hidden),
            "the server was asked for {hidden}"
        );
    }
}

#[tokio::test]
async fn no_spelling_of_a_uri_leaves_what_is_allowed() {
    let mock = Mock::start(Kind::Http).await;
    let server = mock.entry_with(json!({"resources": {"allow": ["file:///public/*"]}}));
    let gateway = Gateway::start(json!({"mcpServers": {"a": server}})).await;
    let client = gateway
        .dial(Wire::LEGACY)
        .under("/servers/a")
        .connect()
        .await;
    client
        .result(
            "resources/read",
            json!({"uri": "file:///public/a%20b/c..d"}),
        )
        .await;
    // A URL parser drops tabs and line breaks.
    each(
        [
            "..",
            "%2e%2E",
            ".\t.",
            ".\n.",
            "%2e\r.",
            "%\t2e.",
            "x\\..\\..",
        ],
        async |up| {
            let uri = format!("file:///public/{up}/private");
            let reply = client.request("resources/read", json!({"uri": uri})).await;
            assert!(reply["error"].is_object(), "{reply}");
        },
    )
    .await;
}
