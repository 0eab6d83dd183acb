use super::*;

async fn get(client: &Client, id: &str) -> Value {
    client.call("pets__getPet", json!({"id": id})).await
}

#[tokio::test]
async fn the_body_is_the_result() {
    let api = Api::start().await;
    let (_gateway, client) = pets(&api, json!({})).await;
    assert_eq!(text_of(&get(&client, "gbk").await), "天气");
    assert_eq!(text_of(&get(&client, "empty").await), "HTTP 204 No Content");
    assert_eq!(text_of(&get(&client, "packed").await), "xxx");
    let image = json!([{"type": "image", "data": "iVBORw==", "mimeType": "image/png"}]);
    assert_eq!(get(&client, "photo").await["result"]["content"], image);
    let archive = &get(&client, "archive").await["result"]["content"][0]["resource"];
    assert_eq!(archive["blob"], "UEv/");
    assert_eq!(archive["uri"], format!("{}/v1/pets/archive", api.url));
}

#[tokio::test]
async fn an_http_error_is_a_tool_error() {
    let api = Api::start().await;
    let (_gateway, client) = pets(&api, json!({})).await;
    assert_eq!(
        failure(&get(&client, "missing").await),
        "HTTP 404 Not Found\nno such pet"
    );
    assert_eq!(
        failure(&get(&client, "busy").await),
        "HTTP 429 Too Many Requests\nRetry-After: 9"
    );
    assert_eq!(api.count(), 2);
}

#[tokio::test]
async fn redirects_stay_within_the_origin() {
    let api = Api::start().await;
    let other = Api::start().await;
    let (_gateway, client) = pets(&api, json!({})).await;
    for (id, then) in [
        ("moved", ["PUT", "/v1/pets/new", r#"{"name":"a"}"#]),
        ("done", ["GET", "/v1/pets/receipt", ""]),
    ] {
        client
            .text("pets__putPet", json!({"id": id, "body": {"name": "a"}}))
            .await;
        let seen = api.last();
        assert_eq!([seen.method, seen.target, seen.body], then);
    }
    assert!(failure(&get(&client, "loop").await).starts_with("HTTP 302"));
    let reply = client
        .call("pets__getPet", json!({"id": "away", "X-Note": other.url}))
        .await;
    assert!(failure(&reply).contains(&other.url), "{reply}");
    assert_eq!(other.count(), 0);
}

#[tokio::test]
async fn a_quoted_credential_is_hidden() {
    let api = Api::start().await;
    let (_gateway, client) = pets(
        &api,
        json!({"headers": {"Authorization": "Bearer t0ken-1"}}),
    )
    .await;
    let expected = r#"?api_key=*** Some("Bearer ***")"#;
    assert!(text_of(&get(&client, "quote").await).ends_with(expected));
    assert!(failure(&get(&client, "refuse").await).ends_with(expected));
}

#[tokio::test]
async fn an_unreachable_api_is_named_without_its_key() {
    // Bound but not listening, so that nothing else can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    let (gateway, client) = pets(&Api::start().await, json!({"url": url})).await;
    let reply = get(&client, "7").await;
    assert_error(&reply, -32603, &["pets", "refused"]);
    assert!(!format!("{reply}{}", gateway.log()).contains("k3y"));
}

#[tokio::test]
async fn a_response_over_the_limit_is_refused() {
    let api = Api::start().await;
    let entry = json!({"url": api.url, "operations": {"get": {"path": "/{what}"}}});
    let limits = json!({"limits": {"messageBytes": 100_000}});
    let gateway = Gateway::start(json!({"mcpServers": {"a": entry}, "gateway": limits})).await;
    let client = gateway.client(Wire::Modern).await;
    for what in ["large", "bomb"] {
        assert_error(
            &client.call("a__get", json!({"what": what})).await,
            -32603,
            &["100000"],
        );
    }
    assert_eq!(
        client.text("a__get", json!({"what": "small"})).await,
        api::ANSWER
    );
}

#[tokio::test]
async fn a_login_in_the_address_becomes_basic_authentication() {
    let api = Api::start().await;
    let url = api.url.replace("//", "//ann:open%20sesame@");
    let (_gateway, client) = pets(&api, json!({"url": url})).await;
    assert_eq!(text_of(&get(&client, "7").await), api::ANSWER);
    assert_eq!(
        api.last().headers["authorization"],
        "Basic YW5uOm9wZW4gc2VzYW1l"
    );
}
