//! What real servers do, and what they are given.

use serde_json::{Value, json};

use crate::support::*;

/// Clients of both eras list and call through the gateway.
async fn assert_served(gateway: &Gateway) {
    for wire in Wire::ERAS {
        let client = gateway.client(wire).await;
        let steps = json!([["progress", {}], ["echo", {"text": "é 世界"}]]);
        let sent = client.begin_call("a__script", json!({"steps": steps}));
        assert_eq!(data_of(&client.outcome(&sent).await)[1], "é 世界");
        assert!(client.tool_names().await.contains(&"a__echo".into()));
    }
}

#[tokio::test]
async fn every_reaction_to_a_probe_leads_to_the_handshake() {
    let on_stdio = pairs(&[Kind::Stdio], &["", "invalid", "silence", "exit", "lax"]);
    let on_http = pairs(&[Kind::Http], &["", "invalid"]);
    each([on_stdio, on_http].concat(), async |(kind, probe)| {
        let (mock, gateway) = Setup::of(kind)
            .switches(json!({"probe": probe}))
            .start()
            .await;
        assert_served(&gateway).await;
        let greeted = column(&mock.seen("initialize").into(), "link");
        let probes = mock.seen("server/discover");
        assert!(probes.len() <= 1, "the era is not remembered");
        assert!(
            probes
                .iter()
                .all(|probe| !greeted.iter().any(|link| probe["link"] == *link))
        );
        assert!(
            mock.seen("POST")
                .iter()
                .all(|post| post["headers"]["mcp-session-id"] != "stray")
        );
    })
    .await;
}

#[tokio::test]
async fn noise_from_a_child_goes_to_the_log_within_bounds() {
    each([Kind::Stdio, Kind::ModernStdio], async |kind| {
        let (_mock, gateway) = Setup::of(kind)
            .switches(json!({"noise": true}))
            .start()
            .await;
        assert_served(&gateway).await;
        let lines = gateway.log().lines().count();
        assert!(lines < 5000, "{lines} lines of log");
    })
    .await;
}

#[tokio::test]
async fn any_legal_sse_gives_the_same_messages() {
    let cases = [
        json!({"frame": "event: message\r\ndata: {}\r\n\r\n"}),
        json!({"frame": "event: message\rdata: {}\r\r"}),
        json!({"frame": "data:{}\n\n"}),
        json!({"frame": ": hi\n\n\n\ndata:\n\nevent: other\ndata: 1\n\nx\ndata: {}\ndata:\n: bye\n\n"}),
        json!({"frame": "data: {}\r\n\r\n", "split": 1}),
        json!({"contentType": "Text/Event-Stream; charset=utf-8"}),
        json!({"contentType": "text/plain"}),
        json!({"contentType": "application/json"}),
    ];
    each(
        pairs(&[Kind::Http, Kind::Sse], &cases),
        async |(kind, switches)| {
            let (_mock, gateway) = Setup::of(kind).switches(switches).start().await;
            assert_served(&gateway).await;
        },
    )
    .await;
}

#[tokio::test]
async fn an_sse_endpoint_resolves_in_any_form() {
    let cases = [
        ("messages", "/messages"),
        ("/team/messages", "/team/messages"),
        ("ORIGIN/m", "/m"),
    ];
    each(cases, async |(endpoint, path)| {
        let mock = Mock::start(Kind::Sse).await;
        mock.set(
            json!({"endpoint": endpoint.replace("ORIGIN", mock.url.trim_end_matches("/sse"))}),
        );
        let entry = mock.entry_with(json!({"type": "sse"}));
        assert_served(&Gateway::start(json!({"mcpServers": {"a": entry}})).await).await;
        assert!(mock.seen("POST").iter().all(|post| post["path"] == path));
    })
    .await;
}

#[tokio::test]
async fn a_redirect_is_followed_within_its_origin() {
    each([Kind::Http, Kind::ModernHttp], async |kind| {
        let setup = Setup::of(kind).switches(json!({"redirect": "/mcp/"}));
        let (_mock, gateway) = setup
            .server(json!({"headers": {"X-Key": "k3y"}}))
            .start()
            .await;
        assert_served(&gateway).await;
        assert_eq!(
            gateway.client(Wire::LEGACY).await.inspect("a").await["headers"]["x-key"],
            "k3y"
        );
    })
    .await;
}

#[tokio::test]
async fn credentials_never_follow_a_server_to_another_origin() {
    each(
        [(Kind::Http, "redirect"), (Kind::Sse, "endpoint")],
        async |(kind, switch)| {
            let elsewhere = Mock::start(kind).await;
            let setup = Setup::of(kind).switches(json!({switch: elsewhere.url}));
            let settings = json!({"headers": {"X-Key": "k3y"}, "startupTimeout": "5s"});
            let (_mock, gateway) = setup.server(settings).start().await;
            gateway
                .client(Wire::LEGACY)
                .await
                .call("a__echo", json!({}))
                .await;
            assert!(!Value::from(elsewhere.journal()).to_string().contains("k3y"));
        },
    )
    .await;
}

#[tokio::test]
async fn a_server_without_a_stream_is_not_asked_again() {
    let setup = Setup::of(Kind::Http).switches(json!({"noStream": true}));
    let (mock, gateway) = setup.start().await;
    assert_served(&gateway).await;
    tokio::time::sleep(std::time::Duration::from_millis(1500)).await;
    let mut sessions: Vec<_> = mock
        .seen("GET")
        .iter()
        .map(|get| get["headers"]["mcp-session-id"].to_string())
        .collect();
    sessions.sort();
    assert!(sessions.is_sorted_by(|a, b| a < b), "{sessions:?}");
}

#[tokio::test]
async fn a_401_is_reported_and_is_never_an_empty_list() {
    let (_mock, gateway) = Setup::of(Kind::Http)
        .switches(json!({"status": 401}))
        .start()
        .await;
    each(Wire::ERAS, async |wire| {
        let client = gateway.client(wire).await;
        assert_error(
            &client.request("tools/list", json!({})).await,
            -32603,
            &["401"],
        );
        assert_error(&client.call("a__echo", json!({})).await, -32603, &["401"]);
    })
    .await;
}

#[tokio::test]
async fn a_500_for_an_unknown_method_costs_only_that_method() {
    let switches =
        json!({"unknownIs500": true, "unknown": ["resources/templates/list", "logging/setLevel"]});
    let (_mock, gateway) = Setup::of(Kind::JsonHttp).switches(switches).start().await;
    assert_served(&gateway).await;
    let client = gateway.client(Wire::LEGACY).await;
    client
        .result("logging/setLevel", json!({"level": "info"}))
        .await;
    assert_eq!(client.count().await, 1);
    client.request("resources/templates/list", json!({})).await;
    assert_eq!(client.count().await, 2);
}

#[tokio::test]
async fn a_server_gets_its_own_headers_and_none_of_the_clients() {
    each(
        pairs(&Wire::ERAS, &[Kind::Http, Kind::ModernHttp, Kind::Sse]),
        async |(wire, kind)| {
            let setup = Setup::of(kind).server(json!({"headers": {"X-Key": "k3y"}}));
            let (mock, gateway) = setup.start().await;
            let dial = gateway
                .dial(wire)
                .bearer("private")
                .header("cookie", "private");
            let client = dial.header("x-own", "private").connect().await;
            let headers = &client.inspect("a").await["headers"];
            assert_eq!(headers["x-key"], "k3y");
            assert_eq!(headers["content-type"], "application/json; charset=utf-8");
            let journal = Value::from(mock.journal()).to_string();
            assert!(!journal.contains("private"));
            assert!(client.session().is_none_or(|id| !journal.contains(id)));
        },
    )
    .await;
}

#[tokio::test]
async fn a_child_gets_the_baseline_environment_and_its_own() {
    let mock = Mock::start(Kind::Stdio).await;
    let entry = mock.entry_with(json!({"env": {"OWN": "1", "LANG": null}, "cwd": "/"}));
    let inherited = [
        "LC_ALL",
        "NO_PROXY",
        "NODE_EXTRA_CA_CERTS",
        "npm_config_registry",
        "UV_INDEX_URL",
    ];
    let withheld = ["AWS_SECRET_ACCESS_KEY", "GITHUB_TOKEN", "LANG"];
    let mut launch = Launch::json(json!({"mcpServers": {"a": entry}}));
    for name in inherited.iter().chain(&withheld) {
        launch = launch.env(name, "C");
    }
    let gateway = launch.start().await;
    let seen = gateway.client(Wire::LEGACY).await.inspect("a").await;
    for name in inherited.iter().chain(&["PATH", "HOME", "OWN"]) {
        assert!(seen["env"][name].is_string(), "{name} is missing");
    }
    for name in withheld {
        assert!(seen["env"][name].is_null(), "{name} is present");
    }
    assert_eq!(seen["cwd"], "/");
}

#[tokio::test]
async fn an_untrusted_certificate_is_refused() {
    let mock = Mock::start(Kind::Https).await;
    let other = Mock::start(Kind::Https).await;
    let launch = Launch::json(json!({"mcpServers": {"a": mock.entry()}}));
    let gateway = launch
        .env("SSL_CERT_FILE", other.certificate())
        .start()
        .await;
    let reply = gateway
        .client(Wire::LEGACY)
        .await
        .call("a__echo", json!({}))
        .await;
    assert_error(&reply, -32603, &["certificate"]);
    assert!(mock.journal().is_empty());
}

#[tokio::test]
async fn the_proxy_settings_are_used() {
    // A mock serves absolute-form requests too, so it can be the proxy and the server behind it.
    let proxy = Mock::start(Kind::Http).await;
    let launch = Launch::json(json!({"mcpServers": {"a": {"url": "http://server.invalid/mcp"}}}));
    let gateway = launch
        .env("HTTP_PROXY", proxy.url.trim_end_matches("/mcp"))
        .start()
        .await;
    let seen = gateway.client(Wire::LEGACY).await.inspect("a").await;
    assert_eq!(seen["headers"]["host"], "server.invalid");
}
