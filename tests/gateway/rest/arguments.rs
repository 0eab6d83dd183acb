use super::*;

const FIXED: &str = "api_key=k3y%2Fwith%2Bsigns";

#[tokio::test]
async fn each_argument_goes_to_its_place() {
    let api = Api::start().await;
    let (_gateway, client) = pets(&api, json!({})).await;
    let arguments = json!({"id": "a b", "fields": ["x", "y"], "limit": null, "X-Note": "hello"});
    client.text("pets__getPet", arguments).await;
    assert_eq!(
        api.last().target,
        format!("/v1/pets/a%20b?{FIXED}&fields=x&fields=y")
    );
    assert_eq!(api.last().headers["x-note"], "hello");

    client
        .text(
            "pets__login",
            json!({"body": {"user": "a&b=c", "keep": true}}),
        )
        .await;
    assert_eq!(
        api.last().headers["content-type"],
        "application/x-www-form-urlencoded"
    );
    assert_eq!(api.last().body, "user=a%26b%3Dc&keep=true");
}

#[tokio::test]
async fn big_numbers_keep_their_digits() {
    const BIG: &str = "123456789012345678901234567890";
    let api = Api::start().await;
    let (_gateway, client) = pets(&api, json!({})).await;
    let arguments = json!({"id": "BIG", "body": {"name": "a", "chip": "BIG"}});
    let message = client.message(
        "tools/call",
        json!({"name": "pets__putPet", "arguments": arguments}),
    );
    let sent = client.send_raw(&message, message.to_string().replace("\"BIG\"", BIG));
    assert_eq!(text_of(&client.outcome(&sent).await), api::ANSWER);
    assert_eq!(api.last().target, format!("/v1/pets/{BIG}?{FIXED}"));
    assert_eq!(api.last().body, format!(r#"{{"name":"a","chip":{BIG}}}"#));
    assert_eq!(api.last().headers["content-type"], "application/json");
}

#[tokio::test]
async fn no_value_leaves_its_segment_or_its_host() {
    let api = Api::start().await;
    let other = Api::start().await;
    let (_gateway, client) = pets(&api, json!({})).await;
    let authority = other.url.trim_start_matches("http://");
    let elsewhere = [
        other.url.clone(),
        format!("//{authority}"),
        format!("@{authority}"),
    ];
    let values = [
        "a/b",
        "a\\b",
        "a?b=c",
        "a#b",
        "%2e%2e",
        "{id}",
        "a HTTP/1.1\r\nX-Added: 1",
    ];
    for id in elsewhere.iter().map(String::as_str).chain(values) {
        client.text("pets__getPet", json!({"id": id})).await;
        let seen = api.last();
        let segment = seen.target.strip_prefix("/v1/pets/").unwrap();
        let segment = segment.strip_suffix(&format!("?{FIXED}")).unwrap();
        assert!(!segment.contains(['/', '\\', '?', '#']), "{segment}");
        assert_eq!(
            percent_encoding::percent_decode_str(segment).decode_utf8_lossy(),
            id
        );
        assert!(!seen.headers.contains_key("x-added"));
    }
    assert_eq!(other.count(), 0);
}

#[tokio::test]
async fn invalid_arguments_are_explained_and_never_sent() {
    let api = Api::start().await;
    let (_gateway, client) = pets(&api, json!({})).await;
    for (tool, arguments, named) in [
        ("getPet", json!({}), "\"id\""),
        ("getPet", json!({"id": ""}), "{id}"),
        ("getPet", json!({"id": "."}), "{id}"),
        ("getPet", json!({"id": ".."}), "{id}"),
        ("getPet", json!({"id": "../../admin"}), "{id}"),
        ("getPet", json!({"id": "a\\..\\b"}), "{id}"),
        ("getPet", json!({"id": 1, "limit": 0}), "limit"),
        (
            "getPet",
            json!({"id": 1, "X-Note": "a\r\nX-Added: 1"}),
            "X-Note",
        ),
        ("getPet", json!({"id": 1, "X-Added": "1"}), "X-Added"),
        ("getPet", json!({"id": 1, "api_key": "mine"}), "api_key"),
        ("putPet", json!({"id": 1}), "\"body\""),
        (
            "putPet",
            json!({"id": 1, "body": {"name": "a", "parent": {"name": 1}}}),
            "body/parent/name",
        ),
    ] {
        let reply = client.call(&format!("pets__{tool}"), arguments).await;
        assert!(failure(&reply).contains(named), "{reply}");
    }
    assert_eq!(api.count(), 0);
}
