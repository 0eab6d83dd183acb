//! What real clients, browsers and proxies need of the HTTP listener.

use reqwest::Method;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn any_accept_header_and_a_trailing_slash_are_served() {
    let (_mock, gateway) = single(Kind::Stdio).await;
    let accepts = [
        "application/json",
        "text/event-stream",
        "*/*",
        "application/*;q=0.5",
    ];
    each(pairs(&Wire::ERAS, &accepts), async |(wire, accept)| {
        let client = gateway
            .dial(wire)
            .path("/mcp/")
            .header("accept", accept)
            .connect()
            .await;
        let params = json!({"name": "a__progress", "_meta": {"progressToken": 1}});
        let reply = Reply::to(client.post(&client.message("tools/call", params))).await;
        assert_eq!(text_of(&reply.json()), "done");
        if !accept.contains('*') {
            assert!(
                reply.header("content-type").starts_with(accept),
                "{reply:?}"
            );
        }
    })
    .await;
}

#[tokio::test]
async fn an_h2c_upgrade_with_a_body_and_no_accept_is_served() {
    let (_mock, gateway) = single(Kind::Stdio).await;
    let client = gateway.dial(Wire::LEGACY).open().await;
    let body = client.message("initialize", client.greeting()).to_string();
    let request = format!(
        "POST /mcp HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade, HTTP2-Settings\r\n\
         Upgrade: h2c\r\nHTTP2-Settings: AAEAAEAA\r\nContent-Type: application/json\r\n\
         Transfer-Encoding: chunked\r\n\r\n{:x}\r\n{body}\r\n0\r\n\r\n",
        body.len()
    );
    let response = Socket::send(&gateway, &request)
        .await
        .read_until("serverInfo")
        .await;
    assert!(
        response.starts_with("HTTP/1.1 200") && response.contains("serverInfo"),
        "{response}"
    );
}

#[tokio::test]
async fn a_quick_outcome_is_json_and_a_slow_one_is_a_stream() {
    let (mock, gateway) = single(Kind::Stdio).await;
    each(Wire::ERAS, async |wire| {
        let client = gateway.client(wire).await;
        eventually("a reply in plain JSON", async || {
            let quick = client.message("tools/call", json!({"name": "a__echo"}));
            let reply = Reply::to(client.post(&quick)).await;
            reply
                .header("content-type")
                .starts_with("application/json")
                .then_some(())
        })
        .await;
        let params = json!({"name": "a__wait", "arguments": {"gate": wire.revision()}});
        let mut events = Events::open(client.post(&client.message("tools/call", params))).await;
        mock.open(wire.revision());
        assert_eq!(text_of(&events.message().await.0), "done");
        assert!(events.next().await.is_none());
    })
    .await;
}

#[tokio::test]
async fn streams_suit_the_java_clients() {
    let (_mock, gateway) = single(Kind::Stdio).await;
    let wires = [
        Wire::Http("2025-03-26"),
        Wire::Http("2025-06-18"),
        Wire::LEGACY,
        Wire::Modern,
    ];
    each(wires, async |wire| {
        let client = gateway.client(wire).await;
        let params = json!({"name": "a__progress", "_meta": {"progressToken": 1}});
        let reply = Reply::to(client.post(&client.message("tools/call", params))).await;
        assert_eq!(reply.header("x-accel-buffering"), "no");
        let events: Vec<_> = reply.body.split_terminator("\n\n").collect();
        let primed = !events[0].contains("jsonrpc");
        assert_eq!(primed, wire == Wire::LEGACY, "{events:?}");
        for event in &events[usize::from(primed)..] {
            assert!(
                event.contains("event: message") && !event.contains("retry:"),
                "{event}"
            );
            assert_eq!(
                event.lines().any(|line| line.starts_with("id:")),
                !wire.is_modern()
            );
        }
    })
    .await;
}

#[tokio::test]
async fn a_stream_may_open_early_under_another_version() {
    let (_mock, gateway) = single(Kind::Stdio).await;
    let client = gateway.dial(Wire::Http("2025-03-26")).open().await;
    client.result("initialize", client.greeting()).await;
    Events::open(client.get().header("mcp-protocol-version", "2025-06-18")).await;
    let sessionless = gateway.dial(Wire::LEGACY).open().await;
    assert_eq!(Reply::to(sessionless.get()).await.status, 405);

    let initialized = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    let reply = Reply::to(client.post(&initialized)).await;
    assert_eq!(
        (reply.status, reply.header("content-type"), &*reply.body),
        (202, "", "")
    );
}

#[tokio::test]
async fn quiet_streams_get_comments_unless_that_is_off() {
    let setup = Setup::of(Kind::Stdio).gateway(json!({"keepAlive": "50ms"}));
    let (_mock, gateway) = setup.start().await;
    let legacy = gateway.client(Wire::LEGACY).await;
    let modern = gateway.client(Wire::Modern).await;
    let listen = modern.message("subscriptions/listen", json!({"notifications": {}}));
    let stall = modern.message("tools/call", json!({"name": "a__stall"}));
    let sse = http().get(format!("{}/sse", gateway.url));
    for request in [legacy.get(), modern.post(&listen), modern.post(&stall), sse] {
        let mut events = Events::open(request).await;
        for _ in 0..2 {
            while !events.next().await.unwrap().raw.starts_with(':') {}
        }
    }

    let setup = Setup::of(Kind::Stdio).gateway(json!({"keepAlive": "0s"}));
    let (_mock, gateway) = setup.start().await;
    let client = gateway.client(Wire::Modern).await;
    let sleep = json!({"name": "a__sleep", "arguments": {"ms": 1300}});
    let reply = Reply::to(client.post(&client.message("tools/call", sleep))).await;
    assert_eq!(reply.body.split_terminator("\n\n").count(), 1, "{reply:?}");
}

#[tokio::test]
async fn the_sse_endpoint_is_a_full_path_under_the_public_url() {
    let cases = [
        (json!({}), "/messages?"),
        (
            json!({"publicUrl": "https://mcp.example/team/"}),
            "/team/messages?",
        ),
    ];
    each(cases, async |(settings, start)| {
        let (_mock, gateway) = Setup::of(Kind::Stdio).gateway(settings).start().await;
        let mut events = Events::open(http().get(format!("{}/sse", gateway.url))).await;
        let endpoint = events.next().await.unwrap().data;
        let path = endpoint.trim_start_matches("https://mcp.example");
        assert!(path.starts_with(start), "{endpoint}");
    })
    .await;
}

#[tokio::test]
async fn host_and_origin_are_checked() {
    let settings =
        json!({"allowedHosts": ["mcp.example"], "allowedOrigins": ["https://app.example"]});
    let (_mock, gateway) = Setup::of(Kind::Stdio).gateway(settings).start().await;
    let cases = [
        ("host", "localhost:1", true),
        ("host", "[::1]:8390", true),
        ("host", "MCP.example:443", true),
        ("host", "other.example", false),
        ("host", "localhost.other.example", false),
        ("host", "127.0.0.1.other.example", false),
        ("origin", "https://app.example", true),
        ("origin", "http://app.example", false),
        ("origin", "https://app.example.other.example", false),
        ("origin", "null", false),
    ];
    each(
        pairs(&["/mcp", "/servers/a/mcp", "/sse"], &cases),
        async |(path, (name, value, served))| {
            let client = gateway
                .dial(Wire::LEGACY)
                .path(path)
                .header(name, value)
                .open()
                .await;
            let request = match path {
                "/sse" => client.get(),
                _ => client.post(&client.message("initialize", client.greeting())),
            };
            let status = request.send().await.unwrap().status();
            assert_eq!(status, if served { 200 } else { 403 });
        },
    )
    .await;
}

#[tokio::test]
async fn an_allowed_origin_gets_cors() {
    let origin = "https://app.example";
    let setup = Setup::of(Kind::Stdio).gateway(json!({"allowedOrigins": [origin]}));
    let (_mock, gateway) = setup.start().await;
    let client = gateway
        .dial(Wire::LEGACY)
        .header("origin", origin)
        .open()
        .await;
    let preflight = client
        .bare(Method::OPTIONS)
        .header("origin", origin)
        .header("access-control-request-method", "POST")
        .header("access-control-request-headers", "mcp-param-region");
    let reply = Reply::to(preflight).await;
    assert_eq!(reply.header("access-control-allow-origin"), origin);
    assert!(
        reply
            .header("access-control-allow-headers")
            .contains("mcp-param-region")
    );
    let reply = Reply::to(client.post(&client.message("initialize", client.greeting()))).await;
    assert_eq!(reply.header("access-control-allow-origin"), origin);
    let exposed = reply.header("access-control-expose-headers").to_lowercase();
    assert!(exposed.contains("mcp-session-id"));
}
