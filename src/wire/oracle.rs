//! What must hold for any bytes, with serde_json and plain splitting as the references. The
//! property tests and the fuzz targets both call these.

use bytes::Bytes;
use serde_json::{Value, value::RawValue};

use super::{
    Capabilities, Document, Edits, Era, Frame, Json, MessageLimits, Request, Rope, chunks::Lines,
    headers::Mirror, sse,
};

/// Below serde_json's own limit.
const DEPTH: usize = 100;

/// The validator agrees with serde_json, reading sees the same value, and splicing changes just
/// what it was told to.
pub(crate) fn check_json(bytes: &[u8]) {
    let parsed = Document::parse(Bytes::copy_from_slice(bytes), DEPTH);
    let text = std::str::from_utf8(bytes).ok();
    let text = text.map(|text| text.strip_prefix('\u{feff}').unwrap_or(text));
    let is_json = text.is_some_and(|text| serde_json::from_str::<&RawValue>(text).is_ok());
    if !matches!(parsed, Err(super::scan::SyntaxError::TooDeep)) {
        assert_eq!(parsed.is_ok(), is_json);
    }
    let Ok(document) = parsed else { return };
    check_readers(bytes, document.root());
    // A `Value` can't hold a lone surrogate or a huge exponent.
    if let Ok(value) = serde_json::from_slice::<Value>(document.root().raw()) {
        assert_eq!(rebuild(document.root()), Some(value.clone()));
        check_splicing(document.root(), value, bytes.len());
    }
}

fn rebuild(json: Json) -> Option<Value> {
    if json.is_object() {
        let member = |member: super::json::Member| {
            Some((member.key.as_str()?.into_owned(), rebuild(member.value)?))
        };
        json.members().map(member).collect()
    } else if json.is_array() {
        json.elements().map(rebuild).collect()
    } else {
        json.as_str()
            .map(Value::from)
            .or_else(|| serde_json::from_slice(json.raw()).ok())
    }
}

/// The bits of `choice` say which members go.
fn check_splicing(root: Json, mut expected: Value, choice: usize) {
    let Some(object) = expected
        .as_object_mut()
        .filter(|object| object.len() == root.members().count())
    else {
        return;
    };
    let mut edits = Edits::default();
    let keys: Vec<_> = object.keys().cloned().collect();
    for (index, key) in keys.iter().enumerate() {
        if choice >> (index % 8) & 1 == 1 && key != "id" && key != "_meta" {
            edits.remove(root, &[key]);
            object.shift_remove(key);
        }
    }
    edits.set(root, "id", "1");
    edits.set(root, "id", "[\n2]");
    object.insert("id".into(), [2].into());
    if root
        .path(&["_meta", "a"])
        .or(root.path(&["_meta", "b"]))
        .is_none()
    {
        edits.add_within(root, "_meta", &[br#""a":1"#]);
        edits.add_within(root, "_meta", &[br#""b":2"#]);
        let mut meta = object
            .get("_meta")
            .and_then(Value::as_object)
            .cloned()
            .unwrap_or_default();
        meta.extend([("a".into(), 1.into()), ("b".into(), 2.into())]);
        object.insert("_meta".into(), meta.into());
    }
    let mut out = Rope::default();
    edits.write(root, true, &mut out);
    let line = out.into_bytes();
    assert!(!line.contains(&b'\n') && !line.contains(&b'\r'));
    assert_eq!(serde_json::from_slice::<Value>(&line).ok(), Some(expected));
}

/// Whatever reads a peer's JSON takes any, and what is written back can be read again.
fn check_readers(bytes: &[u8], root: Json) {
    let _ = Mirror::read_all(root);
    let written = Capabilities::read(root, true).0.to_json(Era::Modern);
    assert!(Document::parse(written.into(), DEPTH + 2).is_ok());
    let limits = MessageLimits {
        bytes: usize::MAX,
        nesting: DEPTH,
    };
    match Frame::parse(Bytes::copy_from_slice(bytes), limits) {
        Ok(frame) => frame.for_each(|message| {
            if let Ok(mut request) = message.and_then(Request::parse) {
                request.message.set_id(b"7");
                assert!(Frame::parse(request.message.to_rope().into_bytes(), limits).is_ok());
            }
        }),
        Err(malformed) => drop(malformed.broken_response(bytes)),
    }
}

/// Lines and events are the same wherever the chunks end.
pub(crate) fn check_framing(bytes: &[u8], chunk_size: usize) {
    let chunks = |size: usize| bytes.chunks(size.max(1)).map(Bytes::copy_from_slice);
    let limit = 40;
    let mut lines = Lines::new(limit, false);
    let mut found = Vec::new();
    for chunk in chunks(chunk_size).chain(["\n".into()]) {
        lines.push(chunk);
        found.extend(std::iter::from_fn(|| lines.next()).map(Result::ok));
    }
    let expected = bytes
        .split(|byte| *byte == b'\n')
        .map(|line| (line.len() <= limit).then(|| Bytes::copy_from_slice(line)));
    assert_eq!(found, expected.collect::<Vec<_>>());

    let decode = |size| {
        let mut decoder = sse::Decoder::new(bytes.len());
        let mut events = Vec::new();
        for chunk in chunks(size) {
            decoder.push(chunk);
            events.extend(std::iter::from_fn(|| decoder.next().ok().flatten()));
        }
        (events, decoder.last_id, decoder.retry)
    };
    assert_eq!(decode(chunk_size), decode(bytes.len()));
}
