use percent_encoding::percent_decode_str;
use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

fn with_parameters(path: &str, parameters: Value) -> Catalog {
    one_operation(path, json!({"parameters": parameters}), json!({}))
}

fn body_of(request: &exchange::Request) -> &str {
    str::from_utf8(&request.body).unwrap()
}

#[test]
fn each_style_writes_lists_and_objects() {
    for (place, style, explode, list, object) in [
        ("path", "simple", false, "/a%2Cb,2", "/x,1,y,z"),
        ("path", "simple", true, "/a%2Cb,2", "/x=1,y=z"),
        ("path", "label", false, "/.a%2Cb,2", "/.x,1,y,z"),
        ("path", "label", true, "/.a%2Cb.2", "/.x=1.y=z"),
        ("path", "matrix", false, "/;p=a%2Cb,2", "/;p=x,1,y,z"),
        ("path", "matrix", true, "/;p=a%2Cb;p=2", "/;x=1;y=z"),
        ("query", "form", true, "/?p=a%2Cb&p=2", "/?x=1&y=z"),
        ("query", "form", false, "/?p=a%2Cb,2", "/?p=x,1,y,z"),
        (
            "query",
            "spaceDelimited",
            false,
            "/?p=a%2Cb%202",
            "/?p=x%201%20y%20z",
        ),
        (
            "query",
            "pipeDelimited",
            false,
            "/?p=a%2Cb%7C2",
            "/?p=x%7C1%7Cy%7Cz",
        ),
        (
            "query",
            "deepObject",
            true,
            "/?p%5B0%5D=a%2Cb&p%5B1%5D=2",
            "/?p%5Bx%5D=1&p%5By%5D=z",
        ),
    ] {
        let parameter =
            json!({"name": "p", "in": place, "style": style, "explode": explode, "schema": {}});
        let catalog = with_parameters(
            if place == "path" { "/{p}" } else { "/" },
            json!([parameter]),
        );
        for (value, expected) in [
            (json!(["a,b", 2]), list),
            (json!({"x": 1, "y": "z"}), object),
        ] {
            let request = build(&catalog, json!({"p": value})).unwrap();
            assert_eq!(
                request.url.as_str(),
                format!("https://api.test/v1{expected}")
            );
        }
    }
}

#[test]
fn a_name_used_in_several_places_gives_several_arguments() {
    let mut operation = json_body(json!({}));
    operation["parameters"] = json!([
        {"name": "id", "in": "query"},
        {"name": "id", "in": "header"},
        {"name": "id", "in": "cookie"},
        {"name": "body", "in": "query", "content": {"application/json": {"schema": {}}}},
    ]);
    let catalog = one_operation("/{id}", operation, json!({}));
    let arguments = json!({
        "id": "1", "query_id": "2", "header_id": "3", "cookie_id": "4; a=b", "query_body": "5", "body": 6,
    });
    let request = build(&catalog, arguments).unwrap();
    assert_eq!(
        request.url.as_str(),
        "https://api.test/v1/1?id=2&body=%225%22"
    );
    assert_eq!(request.headers["id"], "3");
    assert_eq!(request.headers["cookie"], "id=4%3B%20a%3Db");
    assert_eq!(body_of(&request), "6");
}

#[test]
fn what_the_gateway_sets_is_no_argument() {
    let header = |name| json!({"name": name, "in": "header", "required": true});
    let parameters = json!([
        header("Host"), header("x-key"), header("Authorization"), header("not a name"),
        {"name": "v", "in": "query", "required": true},
        {"name": "filter", "in": "query", "schema": {"type": "object"}},
    ]);
    let catalog = with_parameters("/a?v=1#other", parameters);
    let properties = &tools(&catalog)[0]["inputSchema"]["properties"];
    assert_eq!(*properties, json!({"filter": {"type": "object"}}));
    let request = build(&catalog, json!({"filter": null})).unwrap();
    assert_eq!(request.url.as_str(), "https://api.test/v1/a?v=1");
    let error = build(&catalog, json!({"filter": {"v": 2}})).unwrap_err();
    assert!(error.contains("`v` is set by the gateway"), "{error}");
}

#[test]
fn a_member_cannot_stand_in_for_another_argument() {
    let filter = json!({"name": "filter", "in": "query", "schema": {"type": "object"}});
    let catalog = with_parameters("/a", json!([{"name": "tenant", "in": "query"}, filter]));
    let error = build(
        &catalog,
        json!({"tenant": "mine", "filter": {"Tenant": "theirs"}}),
    )
    .unwrap_err();
    assert!(error.contains("an argument of its own"), "{error}");
}

#[test]
fn an_integer_is_sent_without_a_fraction() {
    let typed = |name, kind| json!({"name": name, "in": "query", "schema": {"type": kind}});
    let catalog = with_parameters(
        "/a",
        json!([
            typed("a", "integer"),
            typed("b", "integer"),
            typed("c", "number")
        ]),
    );
    let request = build(&catalog, r#"{"a": 10.0, "b": 100, "c": 1.0}"#).unwrap();
    assert_eq!(request.url.query(), Some("a=10&b=100&c=1.0"));
}

#[test]
fn forms_follow_their_encodings() {
    let form = json!({"encoding": {"card": {"style": "deepObject"}, "csv": {"explode": false}}});
    let operation =
        json!({"requestBody": {"content": {"application/x-www-form-urlencoded": form}}});
    let catalog = one_operation("/", operation, json!({}));
    let body = json!({"a&b": "c=d e", "card": {"to": [{"n": 1}]}, "csv": [1, 2], "tag": [1, 2], "o": {}, "no": null});
    let request = build(&catalog, json!({"body": body})).unwrap();
    let expected = "a%26b=c%3Dd%20e&card%5Bto%5D%5B0%5D%5Bn%5D=1&csv=1,2&tag=1&tag=2&o=%7B%7D";
    assert_eq!(body_of(&request), expected);
}

#[test]
fn a_multipart_form_marks_its_files() {
    let form = json!({"schema": {"properties": {"file": {"format": "binary"}}}});
    let operation = json!({"requestBody": {"content": {"multipart/form-data": form}}});
    let catalog = one_operation("/", operation, json!({}));
    let request = build(&catalog, json!({"body": {"file": "a\r\nb", "x\"\r\n": 1}})).unwrap();
    let media_type = request.headers["content-type"].to_str().unwrap();
    let boundary = media_type
        .strip_prefix("multipart/form-data; boundary=")
        .unwrap();
    let expected = "--B\r\nContent-Disposition: form-data; name=\"file\"; filename=\"file\"\r\n\r\na\r\nb\r\n\
        --B\r\nContent-Disposition: form-data; name=\"x%22%0D%0A\"\r\n\r\n1\r\n--B--\r\n";
    assert_eq!(body_of(&request).replace(boundary, "B"), expected);
}

#[test]
fn another_media_type_takes_a_string() {
    let operation =
        json!({"requestBody": {"content": {"text/xml": {"schema": {"type": "object"}}}}});
    let request = build(
        &one_operation("/", operation, json!({})),
        json!({"body": "<a/>"}),
    )
    .unwrap();
    assert_eq!(request.headers["content-type"], "text/xml");
    assert_eq!(body_of(&request), "<a/>");
}

#[test]
fn two_values_cannot_make_a_dot_segment() {
    let catalog = with_parameters("/files/{name}.{extension}", json!([]));
    assert!(build(&catalog, json!({"name": ".", "extension": ""})).is_err());
    assert!(build(&catalog, json!({"name": "a..b", "extension": "c"})).is_ok());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_value_arrives_whole_in_its_own_place_or_is_refused(
        value in r"(\.|\.\.|/|\\|%2e|%2F|[?#@:;&=+ \r\n\t\x00{}]|a|天){0,6}"
    ) {
        let parameters = json!([{"name": "q", "in": "query"}]);
        let catalog = with_parameters("/{p}/end", parameters);
        let Ok(request) = build(&catalog, json!({"p": value, "q": value})) else {
            prop_assert!(value.is_empty() || value.contains('.'));
            return Ok(());
        };
        let url = &request.url;
        let segments = url.path_segments().unwrap();
        let segments = segments.map(|segment| percent_decode_str(segment).decode_utf8_lossy());
        prop_assert_eq!(segments.collect::<Vec<_>>(), ["v1", &value, "end"]);
        prop_assert_eq!(url.query_pairs().collect::<Vec<_>>(), [("q".into(), value.into())]);
        prop_assert_eq!((url.authority(), url.fragment()), ("api.test", None));
    }
}
