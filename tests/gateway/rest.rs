//! REST APIs as tools, against a small API of the tests' own.

mod api;
mod arguments;
mod responses;

use serde_json::{Value, json};

use self::api::Api;
use crate::support::*;

const KEY: &str = "k3y/with+signs";

const PETS: &str = "
openapi: 3.0.3
info: {title: Pets, version: '1'}
servers: [{url: /v1}]
paths:
  /pets/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: [string, integer]}}]
    get:
      operationId: getPet
      summary: Gets a pet
      parameters:
        - {name: fields, in: query, schema: {type: array, items: {type: string}}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1}}
        - {name: api_key, in: query, required: true, schema: {type: string}}
        - {name: X-Note, in: header, schema: {type: string}}
    put:
      operationId: putPet
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Pet'}}}
    delete: {operationId: deletePet}
  /login:
    post:
      operationId: login
      requestBody: {content: {application/x-www-form-urlencoded: {schema: {type: object}}}}
components:
  schemas:
    Pet:
      type: object
      required: [name]
      properties: {name: {type: string}, parent: {$ref: '#/components/schemas/Pet'}}
";

/// A gateway with [`PETS`] as the server `pets`, and a client of it.
async fn pets(api: &Api, settings: Value) -> (Gateway, Client) {
    let url = format!("{}/v1", api.url);
    let entry = json!({"openapi": "pets.yaml", "url": url, "query": {"api_key": KEY}});
    let config = json!({"mcpServers": {"pets": merged(entry, settings)}});
    let gateway = Launch::json(config).file("pets.yaml", PETS).start().await;
    let client = gateway.client(Wire::Modern).await;
    (gateway, client)
}

/// The text of a tool error.
#[track_caller]
fn failure(reply: &Value) -> &str {
    assert_eq!(reply["result"]["isError"], true, "{reply}");
    reply["result"]["content"][0]["text"].as_str().unwrap()
}

#[tokio::test]
async fn every_kind_of_client_lists_and_calls_operations() {
    let api = Api::start().await;
    let (gateway, _) = pets(&api, json!({})).await;
    each(Wire::ALL, async |wire| {
        let client = gateway.client(wire).await;
        let tools = &client.result("tools/list", json!({})).await["tools"];
        let names = [
            "pets__getPet",
            "pets__putPet",
            "pets__deletePet",
            "pets__login",
        ];
        assert_eq!(column(tools, "name"), names);
        assert_eq!(tools[0]["annotations"]["readOnlyHint"], true);
        assert_eq!(tools[0]["inputSchema"]["required"], json!(["id"]));
        assert_eq!(
            client.text("pets__getPet", json!({"id": 7})).await,
            api::ANSWER
        );
    })
    .await;
}

#[tokio::test]
async fn an_endpoint_is_declared_in_a_few_lines() {
    let api = Api::start().await;
    let config = "
mcpServers:
  weather:
    url: ${WEATHER_URL}
    query: {appid: '${WEATHER_KEY}'}
    operations:
      current:
        description: The weather in a city
        path: /weather?q={city}&units=metric
        parameters:
          days: {type: integer, maximum: 7}
      report:
        method: POST
        path: /reports
        body: {type: object, required: [sky]}
";
    let launch = Launch::yaml(config).env("WEATHER_URL", &api.url);
    let gateway = launch.env("WEATHER_KEY", KEY).start().await;
    let client = gateway.client(Wire::Modern).await;

    client
        .text("weather__current", json!({"city": "北京&x", "days": 2}))
        .await;
    let target = "/weather?q=%E5%8C%97%E4%BA%AC%26x&units=metric&appid=k3y%2Fwith%2Bsigns&days=2";
    assert_eq!(api.last().target, target);
    client
        .text("weather__report", json!({"body": {"sky": "clear"}}))
        .await;
    assert_eq!(api.last().body, r#"{"sky":"clear"}"#);
    assert!(failure(&client.call("weather__current", json!({})).await).contains("city"));
    assert!(
        !client
            .result("tools/list", json!({}))
            .await
            .to_string()
            .contains("k3y")
    );
}

#[tokio::test]
async fn a_fetched_description_gives_the_address() {
    let api = Api::start().await;
    let entry = json!({"openapi": format!("{}/openapi.yaml", api.url)});
    let gateway = Gateway::start(json!({"mcpServers": {"pets": entry}})).await;
    let client = gateway.client(Wire::Modern).await;
    client.text("pets__deletePet", json!({"id": 7})).await;
    assert_eq!(
        (&*api.last().method, &*api.last().target),
        ("DELETE", "/v1/pets/7")
    );
}

#[tokio::test]
async fn a_fetched_description_cannot_send_credentials_elsewhere() {
    let api = Api::start().await;
    let description = json!({"openapi": "3.1.0", "servers": [{"url": api.url}], "paths": {"/x": {"get": {"operationId": "x"}}}});
    let publisher = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let openapi = format!("http://{}/", publisher.local_addr().unwrap());
    let publish = axum::Router::new().fallback(async move || description.to_string());
    tokio::spawn(axum::serve(publisher, publish).into_future());
    let gateway = Gateway::start(
        json!({"mcpServers": {"pets": {"openapi": openapi, "headers": {"X-Key": KEY}}}}),
    )
    .await;
    let reply = gateway
        .client(Wire::Modern)
        .await
        .call("pets__x", json!({}))
        .await;
    assert_error(&reply, -32603, &["set `url`"]);
}

#[tokio::test]
async fn a_description_is_fetched_with_credentials_only_from_the_api() {
    let api = Api::start().await;
    let publisher = Api::start().await;
    for (host, is_trusted) in [(&api, true), (&publisher, false)] {
        let openapi = format!("{}/openapi.yaml", host.url);
        pets(&api, json!({"openapi": openapi, "headers": {"X-Key": KEY}})).await;
        let fetch = host.last();
        assert_eq!(fetch.headers.contains_key("x-key"), is_trusted);
        assert_eq!(fetch.target.contains("api_key"), is_trusted);
    }
}

#[tokio::test]
async fn a_broken_description_fails_only_its_own_server() {
    let api = Api::start().await;
    let mock = Mock::start(Kind::Http).await;
    let servers = json!({"old": {"openapi": "old.json", "url": api.url}, "good": mock.entry()});
    let launch = Launch::json(json!({"mcpServers": servers}));
    let gateway = launch
        .file("old.json", r#"{"swagger": "2.0"}"#)
        .start()
        .await;
    gateway.logged("Swagger 2.0").await;
    let client = gateway.client(Wire::Modern).await;
    assert_eq!(client.text("good__echo", json!({"text": "hi"})).await, "hi");
}

#[tokio::test]
async fn filters_credentials_timeouts_and_metrics_apply() {
    let api = Api::start().await;
    let settings = json!({
        "tools": {"deny": ["delete*"]},
        "headers": {"Authorization": "Bearer configured"},
        "forward": {"headers": {"X-Tenant": {"header": "X-Team"}}},
    });
    let (gateway, _) = pets(&api, settings).await;
    let dial = gateway.dial(Wire::Modern).header("X-Team", "blue");
    let client = dial.header("X-Private", "mine").connect().await;

    assert_error(
        &client.call("pets__deletePet", json!({"id": 7})).await,
        -32602,
        &[],
    );
    assert_eq!(api.count(), 0);
    client.text("pets__getPet", json!({"id": 7})).await;
    let headers = api.last().headers;
    assert_eq!(headers["authorization"], "Bearer configured");
    assert_eq!(headers["x-tenant"], "blue");
    assert!(!headers.contains_key("x-private"));
    let is_counted = async || {
        gateway
            .admin("/metrics")
            .await
            .body
            .contains("getPet")
            .then_some(())
    };
    eventually("the call to be counted", is_counted).await;

    let (_gateway, client) = pets(&api, json!({"requestTimeout": "200ms"})).await;
    let reply = client.call("pets__getPet", json!({"id": "stall"})).await;
    assert_error(&reply, -32603, &["pets"]);
}
