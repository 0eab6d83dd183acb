//! The gateway as an OAuth client: `trunkline login`, renewal and client credentials.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf, process::Stdio};

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Child,
};
use url::Url;

use super::{
    provider::{CLIENT_SECRET, MARK, Provider},
    reconfigure, run, trunkline,
};
use crate::support::*;

/// Starts `trunkline login a`, and returns where the issuer then sends the browser.
async fn begin_login(gateway: &Gateway, more: &[&str]) -> (Child, Url) {
    let mut command = trunkline(
        &gateway.config,
        &[&["login", "a", "--no-browser"], more].concat(),
    );
    command
        .env("TRUNKLINE_LOG_LEVEL", "trace")
        .stdout(Stdio::piped());
    let log = fs::File::options()
        .append(true)
        .open(gateway.directory().join("log"));
    let mut child = command.stderr(log.unwrap()).spawn().unwrap();
    let mut url = String::new();
    let mut output = BufReader::new(child.stdout.as_mut().unwrap());
    within("the login's URL", output.read_line(&mut url))
        .await
        .unwrap();
    let redirect = Reply::to(http().get(url.trim())).await;
    (child, redirect.header("location").parse().unwrap())
}

async fn log_in(gateway: &Gateway, more: &[&str]) {
    let (mut child, callback) = begin_login(gateway, more).await;
    assert_eq!(Reply::to(http().get(callback)).await.status, 200);
    assert!(
        within("the login's end", child.wait())
            .await
            .unwrap()
            .success()
    );
}

async fn in_front_of(provider: &Provider, oauth: Value) -> Gateway {
    let config = json!({"mcpServers": {"a": {"url": provider.url, "oauth": oauth}}});
    Launch::json(config)
        .env("TRUNKLINE_LOG_LEVEL", "trace")
        .start()
        .await
}

fn token_file(gateway: &Gateway) -> PathBuf {
    gateway
        .directory()
        .join(".local/state/trunkline/tokens.json")
}

/// A client whose call has succeeded. The gateway may first wait out an earlier failure.
async fn served(gateway: &Gateway, wire: Wire) -> Client {
    let client = gateway.client(wire).await;
    let succeeds = async || {
        client
            .call("a__read", json!({}))
            .await
            .get("result")
            .map(drop)
    };
    eventually("a call that succeeds", succeeds).await;
    client
}

#[tokio::test]
async fn a_needed_login_is_named_and_picked_up_while_serving() {
    let provider = Provider::start().await;
    let gateway = in_front_of(&provider, json!({})).await;
    let remedy = "trunkline login a";
    let reply = gateway
        .client(Wire::Modern)
        .await
        .call("a__read", json!({}))
        .await;
    assert_error(&reply, -32603, &[remedy]);
    assert!(gateway.admin("/status").await.body.contains(remedy));
    let (healthy, report) = run(&gateway.config, &["check"]).await;
    assert!(!healthy && report.contains(remedy), "{report}");

    log_in(&gateway, &[]).await;
    served(&gateway, Wire::Modern).await;
    assert!(run(&gateway.config, &["check"]).await.0);
    let file = token_file(&gateway);
    assert_eq!(
        fs::metadata(&file).unwrap().permissions().mode() & 0o777,
        0o600
    );
    assert_eq!(
        serde_json::from_slice::<Value>(&fs::read(file).unwrap()).unwrap()["version"],
        1
    );
    assert_eq!(provider.grants(), ["authorization_code"]);

    assert!(run(&gateway.config, &["login", "a", "--logout"]).await.0);
    assert!(
        !fs::read_to_string(token_file(&gateway))
            .unwrap()
            .contains(MARK)
    );
    let client = gateway.client(Wire::Modern).await;
    let refusal = eventually("the logout to take effect", async || {
        let reply = client.call("a__read", json!({})).await;
        reply.get("error").is_some().then_some(reply)
    });
    assert_error(&refusal.await, -32603, &[remedy]);
}

#[tokio::test]
async fn many_calls_in_two_processes_share_one_refresh_and_log_no_token() {
    let provider = Provider::start().await;
    let gateway = in_front_of(&provider, json!({})).await;
    log_in(&gateway, &[]).await;
    let clients = [
        served(&gateway, Wire::LEGACY).await,
        served(&gateway, Wire::Stdio).await,
    ];
    for round in 1..=2 {
        provider.books.lock().access.clear();
        each(0..10, async |call| {
            assert_eq!(clients[call % 2].text("a__read", json!({})).await, "read")
        })
        .await;
        assert_eq!(provider.grants()[1..], vec!["refresh_token"; round]);
    }
    let echoed = clients[0].call("a__read", json!({"fail": true})).await;
    assert_error(&echoed, -32603, &[r#"failed for Some("***")"#]);
    let status = gateway.admin("/status").await.body;
    assert!(!status.contains(MARK) && !gateway.log().contains(MARK));
}

#[tokio::test]
async fn a_token_is_renewed_before_the_server_refuses_it() {
    let provider = Provider::start().await;
    provider.books.lock().expires_in = Some(2);
    let gateway = in_front_of(&provider, json!({})).await;
    log_in(&gateway, &[]).await;
    let client = served(&gateway, Wire::LEGACY).await;
    eventually("two renewals", async || {
        assert_eq!(client.text("a__read", json!({})).await, "read");
        (provider.grants().len() >= 3).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_revoked_login_is_tried_once_and_then_asked_for() {
    let provider = Provider::start().await;
    let gateway = in_front_of(&provider, json!({})).await;
    log_in(&gateway, &[]).await;
    let client = served(&gateway, Wire::LEGACY).await;
    provider.books.lock().access.clear();
    provider.books.lock().refresh.clear();
    for _ in 0..3 {
        assert_error(
            &client.call("a__read", json!({})).await,
            -32603,
            &["trunkline login a"],
        );
    }
    assert_eq!(provider.grants(), ["authorization_code", "refresh_token"]);
    log_in(&gateway, &[]).await;
    served(&gateway, Wire::LEGACY).await;
}

#[tokio::test]
async fn a_missing_scope_is_named_and_added_to_those_held() {
    let provider = Provider::start().await;
    let gateway = in_front_of(&provider, json!({})).await;
    log_in(&gateway, &[]).await;
    let client = served(&gateway, Wire::LEGACY).await;
    assert_error(
        &client.call("a__write", json!({})).await,
        -32603,
        &["trunkline login a --scope write"],
    );
    assert_eq!(client.text("a__read", json!({})).await, "read");
    log_in(&gateway, &["--scope", "write"]).await;
    assert_eq!(client.text("a__write", json!({})).await, "read write");
}

#[tokio::test]
async fn a_token_goes_only_to_the_url_that_it_was_granted_for() {
    let provider = Provider::start().await;
    let other = Mock::start(Kind::Http).await;
    let gateway = in_front_of(&provider, json!({})).await;
    log_in(&gateway, &[]).await;
    served(&gateway, Wire::LEGACY).await;
    reconfigure(&gateway, |config| config["mcpServers"]["a"] = other.entry());
    other.sees(1, "tools/list").await;
    assert!(!Value::from(other.journal()).to_string().contains(MARK));
}

#[tokio::test]
async fn a_login_takes_only_the_answer_to_its_own_request() {
    let provider = Provider::start().await;
    let gateway = in_front_of(&provider, json!({})).await;
    let (mut child, mut callback) = begin_login(&gateway, &[]).await;
    let state = callback
        .query_pairs()
        .find(|(name, _)| name == "state")
        .unwrap()
        .1
        .into_owned();
    callback.set_query(Some("code=other&state=guessed"));
    assert_eq!(Reply::to(http().get(callback.clone())).await.status, 400);

    callback.set_query(Some(&format!("error=access_denied&state={state}")));
    Reply::to(http().get(callback)).await;
    assert!(
        !within("the login's end", child.wait())
            .await
            .unwrap()
            .success()
    );
    assert!(gateway.log().contains("access_denied"));
    assert!(provider.grants().is_empty() && !token_file(&gateway).exists());
}

#[tokio::test]
async fn a_browser_is_sent_to_web_addresses_only() {
    let provider = Provider::start().await;
    provider
        .books
        .lock()
        .metadata
        .insert("authorization_endpoint".into(), "javascript:void(0)".into());
    let gateway = in_front_of(&provider, json!({})).await;
    let (succeeded, printed) = run(&gateway.config, &["login", "a", "--no-browser"]).await;
    assert!(
        !succeeded && !printed.contains("code_challenge"),
        "{printed}"
    );
}

fn machine(secret: &str) -> Value {
    json!({"grant": "clientCredentials", "clientId": "client", "clientSecret": secret})
}

#[tokio::test]
async fn client_credentials_need_no_person_and_no_file() {
    let provider = Provider::start().await;
    let gateway = in_front_of(&provider, machine(CLIENT_SECRET)).await;
    let client = gateway.client(Wire::Modern).await;
    assert_eq!(client.text("a__read", json!({})).await, "read");
    provider.books.lock().access.clear();
    each(0..10, async |_| {
        assert_eq!(client.text("a__read", json!({})).await, "read")
    })
    .await;
    assert_eq!(client.text("a__write", json!({})).await, "read write");
    assert_eq!(provider.grants(), ["client_credentials"; 3]);
    assert!(!token_file(&gateway).exists() && !gateway.log().contains(MARK));

    provider.books.lock().refusing = true;
    assert_error(&client.call("a__read", json!({})).await, -32603, &["401"]);
    assert!(provider.grants().len() <= 3 + 3);
}

#[tokio::test]
async fn a_wrong_client_secret_is_reported_as_the_issuer_put_it() {
    let provider = Provider::start().await;
    let gateway = in_front_of(&provider, machine("a-wrong-secret")).await;
    let reply = gateway
        .client(Wire::Modern)
        .await
        .call("a__read", json!({}))
        .await;
    assert_error(&reply, -32603, &["invalid_client"]);
}
