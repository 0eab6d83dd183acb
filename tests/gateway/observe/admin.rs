use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::config;
use crate::support::*;

#[tokio::test]
async fn the_status_describes_each_server() {
    let good = Mock::start(Kind::Sse).await;
    let bad = Mock::with(Kind::Stdio, json!({"failStart": true})).await;
    let gateway =
        Gateway::start(json!({"mcpServers": {"good": good.entry(), "bad": bad.entry()}})).await;
    let status = eventually("both first starts", async || {
        let status = gateway.admin("/status").await.json();
        (column(&status["servers"], "state") == ["up", "down"]).then_some(status)
    })
    .await;

    assert_eq!(status["ready"], true);
    assert_eq!(status["endpoint"], format!("{}/mcp", gateway.url));
    let good = &status["servers"][0];
    let bad = &status["servers"][1];
    assert_eq!(good["transport"], "sse");
    assert!(column(&good["tools"], "name").contains(&"good__echo".into()));
    assert!(bad["lastError"].as_str().unwrap().contains('3'), "{bad}");
}

#[tokio::test]
async fn a_secret_that_a_server_repeats_is_shown_nowhere() {
    const SECRET: &str = "planted_s3cret";
    let tool = json!({"name": SECRET, "description": format!("Uses {SECRET}"), "inputSchema": {"type": "object"}});
    let mock = Mock::with(Kind::Stdio, json!({"tools": [tool]})).await;
    let env = json!({"API_TOKEN": SECRET});
    let leaky = json!({"command": "sh", "args": ["-c", "echo bad token $API_TOKEN >&2; exit 1"], "env": env});
    let servers =
        json!({"mcpServers": {"a": mock.entry_with(json!({"env": env})), "leaky": leaky}});
    let gateway = Launch::json(servers)
        .env("TRUNKLINE_LOG_LEVEL", "trace")
        .start()
        .await;
    gateway
        .client(Wire::Modern)
        .await
        .text(&format!("a__{SECRET}"), json!({}))
        .await;

    gateway.logged("leaky | bad token ***").await;
    for (path, masked) in [
        ("/status", "Uses ***"),
        ("/status", "bad token ***"),
        ("/metrics", r#"gen_ai_tool_name="***""#),
    ] {
        eventually(masked, async || {
            let body = gateway.admin(path).await.body;
            assert!(!body.contains(SECRET), "{body}");
            body.contains(masked).then_some(())
        })
        .await;
    }
    assert!(!gateway.log().contains(SECRET));
}

#[tokio::test]
async fn the_port_is_read_only_and_answers_only_to_its_own_name() {
    let mock = Mock::start(Kind::Http).await;
    let gateway = Gateway::start(config(&mock, json!({}))).await;
    let page = gateway.admin("/").await;
    assert!(
        page.header("content-security-policy")
            .starts_with("default-src 'none'")
    );
    assert_eq!(Reply::to(http().post(&gateway.admin_url)).await.status, 405);
    for (path, status) in [
        ("/", 403),
        ("/status", 403),
        ("/metrics", 403),
        ("/healthz", 200),
    ] {
        let request = http()
            .get(format!("{}{path}", gateway.admin_url))
            .header("host", "rebound.example");
        assert_eq!(Reply::to(request).await.status, status, "{path}");
    }
}

#[tokio::test]
async fn a_connection_that_never_ends_its_headers_is_closed() {
    let gateway = Gateway::start(json!({"mcpServers": {}})).await;
    let mut stalled = TcpStream::connect(gateway.admin_url.trim_start_matches("http://"))
        .await
        .unwrap();
    stalled
        .write_all(b"GET /healthz HTTP/1.1\r\n")
        .await
        .unwrap();
    assert_eq!(gateway.admin("/healthz").await.status, 200);
    assert_eq!(
        within("the close", stalled.read(&mut [0])).await.unwrap(),
        0
    );
}
