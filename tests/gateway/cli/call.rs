//! `tools` and `call`, from a configuration and against a running gateway.

use serde_json::{Value, json};

use super::{Folder, finish};
use crate::support::{Gateway, Kind, Mock, column, each, until};

#[tokio::test]
async fn tools_and_call_work_from_a_file_and_against_a_gateway() {
    let mock = Mock::start(Kind::Stdio).await;
    let config = json!({"a": mock.entry(), "gateway": {"auth": {"apiKeys": {"me": "a-long-enough-test-key"}}}});
    let folder = Folder::with(config.clone());
    let gateway = Gateway::start(config).await;
    let remote = ["--url", &gateway.url, "--token", "a-long-enough-test-key"];
    each([&[][..], &remote], async |target| {
        let run = async |arguments: &[&str]| folder.run(&[arguments, target].concat()).await;
        assert!(
            run(&["tools"])
                .await
                .succeeded()
                .lines()
                .any(|line| line.starts_with("a__echo"))
        );
        assert!(
            column(&run(&["tools", "--json"]).await.json(), "name").contains(&"a__echo".into())
        );

        let text = r#"{"text": "héllo"}"#;
        assert_eq!(run(&["call", "a__echo", text]).await.succeeded(), "héllo");
        assert_eq!(
            run(&["call", "a__echo", text, "--json"]).await.json()["content"][0]["text"],
            "héllo"
        );
        let progress = run(&[
            "call",
            "a__progress",
            r#"{"steps": 5, "ms": 100, "text": "busy"}"#,
        ])
        .await;
        assert_eq!(progress.succeeded(), "done");
        assert!(progress.stderr.contains("progress 1 busy"), "{progress:?}");

        let failure = json!({"content": [{"type": "text", "text": "no"}], "isError": true});
        let failed = run(&[
            "call",
            "a__reply",
            &json!({"result": failure.to_string()}).to_string(),
        ])
        .await;
        failed.failed_with("a__reply reported a failure");
        assert_eq!(failed.stdout, "no\n");
        run(&["call", "a__absent"]).await.failed_with("a__absent");
        run(&["call", "a__echo", "[1]"])
            .await
            .failed_with("must be a JSON object");
    })
    .await;
    folder
        .run(&["tools", "--url", &gateway.url])
        .await
        .failed_with("--token");
}

#[tokio::test]
async fn digits_and_unknown_fields_pass_through_call() {
    let mock = Mock::start(Kind::Stdio).await;
    let config = json!({"a": mock.entry()});
    let folder = Folder::with(config.clone());
    let gateway = Gateway::start(config).await;
    each([&[][..], &["--url", &gateway.url]], async |target| {
        let run = async |arguments: &[&str]| folder.run(&[arguments, target].concat()).await;
        let exact = r#"{"n":123456789012345678901234567890,"x":0.10000000000000000001}"#;
        let seen = run(&["call", "a__inspect", exact]).await.json();
        assert!(seen["raw"].as_str().unwrap().contains(exact), "{seen}");

        let result = format!(r#"{{"content":[{{"type":"hologram"}}],"future":{exact}}}"#);
        let arguments = json!({"result": result}).to_string();
        let printed = run(&["call", "a__reply", &arguments, "--json"]).await;
        let printed: String = printed.succeeded().split_whitespace().collect();
        assert_eq!(printed, result);
        assert_eq!(
            run(&["call", "a__reply", &arguments]).await.succeeded(),
            "[hologram; --json shows it whole]"
        );
    })
    .await;
}

#[tokio::test]
async fn call_starts_only_the_server_that_it_needs() {
    let needed = Mock::start(Kind::Stdio).await;
    let other = Mock::start(Kind::Stdio).await;
    let folder = Folder::with(json!({"needed": needed.entry(), "other": other.entry()}));
    let ran = finish(
        &mut folder.command(&["call", "needed__echo", "-"]),
        r#"{"text": "piped"}"#,
    )
    .await;
    assert_eq!(ran.succeeded(), "piped");
    assert!(other.journal().is_empty());
    until("the children to end", || needed.links().is_empty()).await;
}

#[tokio::test]
async fn a_server_or_gateway_that_cant_be_reached_is_explained() {
    let mock = Mock::start(Kind::Stdio).await;
    let folder = Folder::with(json!({"a": mock.entry(), "b": {"command": "${NEVER_SET}"}}));
    let listing = folder.run(&["tools"]).await;
    assert!(
        listing.succeeded().contains("a__echo") && listing.stderr.contains("b is down"),
        "{listing:?}"
    );
    folder
        .run(&["call", "b__echo"])
        .await
        .failed_with("NEVER_SET is not set");

    // Bound and not listening, so that nothing else can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    folder
        .run(&["tools", "--url", &url])
        .await
        .failed_with("refused");
}

#[tokio::test]
async fn call_puts_a_servers_questions_to_the_terminal() {
    let form = json!({"method": "elicitation/create", "params": {"message": "Who?\u{1b}[2J", "requestedSchema": {
        "type": "object",
        "required": ["age"],
        "properties": {
            "age": {"type": "integer", "minimum": 1},
            "colour": {"type": "string", "enum": ["red", "blue"], "default": "red"},
            "note": {"type": "string"},
            "sure": {"type": "boolean"},
        },
    }}});
    let filled = json!({"action": "accept", "content": {"age": 30, "colour": "red", "sure": true}});
    let cases = [
        (Kind::Stdio, "old\n0\n30\ngreen\n\n\ny\n", &filled),
        (Kind::ModernHttp, "30\n\n\nyes\n", &filled),
        (Kind::Stdio, "/decline\n", &json!({"action": "decline"})),
        (Kind::Stdio, "", &json!({"action": "cancel"})),
    ];
    each(cases, async |(kind, typed, expected)| {
        let mock = Mock::start(kind).await;
        let folder = Folder::with(json!({"a": mock.entry()}));
        let arguments = json!({"questions": [form]}).to_string();
        let ran = finish(&mut folder.command(&["call", "a__ask", &arguments]), typed).await;
        let answer: &Value = &ran.json()[0];
        assert_eq!(answer.get("result").unwrap_or(answer), expected);
        assert!(
            ran.stderr.contains("Who?") && !ran.stderr.contains('\u{1b}'),
            "{ran:?}"
        );
    })
    .await;
}

#[tokio::test]
async fn the_demo_needs_only_the_binary() {
    let folder = Folder::new();
    let sum = folder
        .run(&["call", "--demo", "toolbox__add", r#"{"a": 2, "b": 3}"#])
        .await;
    assert_eq!(sum.succeeded(), "5");
    let findings = folder.run(&["check", "--demo", "--json"]).await.json();
    assert_eq!(column(&findings["servers"], "state"), ["up", "up"]);
    assert!(column(&findings["servers"], "transport").contains(&"stdio".into()));
}
