use proptest::prelude::*;

use super::{oracle::*, *};

const LIMITS: MessageLimits = MessageLimits {
    bytes: 1 << 20,
    nesting: 8,
};

fn string() -> impl Strategy<Value = String> {
    let piece = r#"[a-z é中]{0,70}|\\\\|\\"|\\[nrtbf/]|\\u00[0-9a-fA-F]{2}|(\\\\){30,40}"#;
    prop::collection::vec(piece, 0..12).prop_map(|pieces| format!("\"{}\"", pieces.concat()))
}

fn json() -> impl Strategy<Value = String> {
    let leaf = prop_oneof![
        string(),
        "-?(0|[1-9][0-9]{0,30})(\\.[0-9]{1,3})?([eE][+-]?[0-9])?|true|false|null"
    ];
    leaf.prop_recursive(3, 24, 6, |inner| {
        let spaced = || ("[ \n\r\t]{0,2}", inner.clone(), "[ \n]{0,1}").prop_map(|(a, b, c)| a + &b + &c);
        let member = (r#" ?"(id|_meta|\\u0069d|[a-f])" ?"#, spaced()).prop_map(|(key, value)| format!("{key}:{value}"));
        prop_oneof![
            1 => prop::collection::vec(spaced(), 0..4).prop_map(|items| format!("[{}]", items.join(","))),
            3 => prop::collection::vec(member, 0..5).prop_map(|items| format!("{{{} }}", items.join(","))),
        ]
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn valid_json_is_read_and_spliced_as_serde_json_reads_it(text in json()) {
        prop_assert!(Document::parse(text.clone().into(), 8).is_ok());
        check_json(text.as_bytes());
    }

    #[test]
    fn damaged_json_is_judged_as_serde_json_judges_it(text in json(), at: prop::sample::Index, byte in prop::sample::select(&b"\"\\\n,:{]xu0\xff"[..])) {
        let mut bytes = text.into_bytes();
        *at.get_mut(&mut bytes) = byte;
        check_json(&bytes);
    }

    #[test]
    fn text_is_quoted_as_serde_json_quotes_it(text in r#"([\x00-\x20"\\/\x7fé中😀]{0,3}[a-z]{0,40}){0,8}"#) {
        prop_assert_eq!(quote(&text), serde_json::to_string(&text)?);
    }

    #[test]
    fn framing_is_the_same_at_any_split(text in "(data: ?|id:|event: |retry: 1|:|\r|\n|\r\n|\n\n|[a-zé]{1,30}){0,30}", size in 1..20usize) {
        check_framing(text.as_bytes(), size);
    }
}

#[test]
fn every_style_of_event_stream_gives_the_same_messages() {
    for stream in [
        "event: message\ndata: {\"a\":\ndata: 1}\n\n",
        "\u{feff}data:{\"a\":\r\ndata:1}\r\n\r\n",
        ": hello\r\rid: 1\rdata\r\rdata: {\"a\":\rdata: 1}\r\r",
    ] {
        let mut decoder = sse::Decoder::new(100);
        decoder.push(stream.into());
        let event = sse::Event {
            kind: "".into(),
            data: "{\"a\":\n1}".into(),
        };
        assert_eq!(
            (decoder.next(), decoder.next()),
            (Ok(Some(event)), Ok(None)),
            "{stream:?}"
        );
    }
}

fn request(text: &str) -> Result<Request, Malformed> {
    match Frame::parse(text.to_owned().into(), LIMITS)? {
        Frame::Single(message) => Request::parse(message),
        Frame::Batch(_) => panic!("a batch"),
    }
}

#[test]
fn a_routing_key_that_could_be_read_two_ways_is_refused() {
    for members in [
        r#""method":"ping","method":"tools/call""#,
        r#""method":"ping","Method":"tools/call""#,
        r#""method":"tools/call","param\u017f":{}"#,
        r#""method":"tools/call","params":{"name":"a","n\u0061me":"b"}"#,
        r#""method":"tools/call","params":{"name":"a","ARGUMENTS":{}}"#,
        r#""method":"x","params":{"_meta":{"progressToken":1,"progressto\u212aen":2}}"#,
    ] {
        let refused = request(&format!(r#"{{"jsonrpc":"2.0","id":5,{members}}}"#)).unwrap_err();
        assert_eq!(
            (refused.failure.code(), refused.id),
            (code::INVALID_REQUEST, Some("5".into())),
            "{members}"
        );
    }
    let escaped =
        request(r#"{"jsonrpc":"2.0","id":5,"method":"tools\/call","params":{"n\u0061me":"a"}}"#)
            .unwrap();
    assert_eq!(
        (escaped.method, escaped.target_name().unwrap()),
        (Method::CallTool, "a".into())
    );
}

#[test]
fn an_escape_is_not_taken_for_its_own_spelling() {
    let document = Document::trusted(r#"{"\t": 1, "\\t": 2}"#);
    let value = |key| document.root().get(key).and_then(Json::as_i64);
    assert_eq!((value("\t"), value(r"\t")), (Some(1), Some(2)));
}

#[test]
fn a_large_value_is_shared_and_not_copied() {
    let source = bytes::Bytes::from(format!(
        r#"{{"jsonrpc":"2.0","id":1,"result":{{"text":"{}"}}}}"#,
        "x".repeat(50_000)
    ));
    let Ok(Frame::Single(mut message)) = Frame::parse(source.clone(), LIMITS) else {
        panic!("not a message")
    };
    message.set_id(b"\"other\"");
    let mut rope = message.to_rope();
    let largest = std::iter::from_fn(|| rope.pop_front())
        .max_by_key(bytes::Bytes::len)
        .unwrap();
    assert!(largest.len() > 50_000 && source.as_ptr_range().contains(&largest.as_ptr()));
}

#[test]
fn an_unreadable_response_still_names_its_request() {
    for (text, id) in [
        (
            &b"{\"jsonrpc\":\"2.0\",\"id\":12,\"result\":{\"id\":3,\"t\":\"\xff\"}}"[..],
            Some(12),
        ),
        (
            b"{\"result\":{\"id\":3,\"n\":NaN},\"jsonrpc\":\"2.0\",\"id\":12}",
            Some(12),
        ),
        (b"{\"result\":{\"n\":NaN,\"id\":3}}", None),
        (b"{\"level\":\"error\",\"id\":3}", None),
        (b"starting with \"id\":3, \"error\"", None),
    ] {
        let Err(malformed) = Frame::parse(bytes::Bytes::from_static(text), LIMITS) else {
            panic!("valid")
        };
        assert_eq!(
            malformed
                .broken_response(text)
                .and_then(|error| error.id()?.as_i64()),
            id
        );
    }
}
