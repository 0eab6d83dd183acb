use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use super::*;

fn index(tools: &[Value]) -> Index {
    let definitions: Vec<_> = tools.iter().map(Value::to_string).collect();
    Index::new(definitions.iter().map(String::as_bytes))
}

fn described(tools: &[(&str, &str)]) -> Index {
    let tool = |(name, description): &_| json!({"name": name, "description": description});
    index(&tools.iter().map(tool).collect::<Vec<_>>())
}

fn terms_of(text: &str) -> Vec<String> {
    let mut all = Vec::new();
    terms::for_each(text, |term| all.push(term.to_owned()));
    all
}

#[test]
fn names_split_at_snake_kebab_and_camel_case() {
    assert_eq!(terms_of("fs__read-text.doc"), terms_of("fs read text doc"));
    assert_eq!(
        terms_of("getHTTPPort"),
        ["gethttpport", "get", "http", "port"]
    );
    assert_eq!(terms_of("listURLs"), ["listurl", "list", "url"]);
    assert_eq!(terms_of("s3Bucket"), ["s3bucket", "s3", "bucket"]);
}

#[test]
fn inflections_share_a_term() {
    for forms in [
        "query queries queried querying",
        "branch branches",
        "file Files",
        "status statuses",
        "address addresses",
        "create creates created creating",
        "run runs running",
        "add added adding",
        "id IDs",
        "key keys",
        "cookie cookies",
    ] {
        let terms = terms_of(forms);
        assert!(terms.iter().all(|term| *term == terms[0]), "{terms:?}");
    }
}

#[test]
fn unspaced_scripts_match_by_pairs() {
    let index = described(&[
        ("a", "查询今天的空气质量"),
        ("b", "根据城市名称获取天气预报"),
        ("c", "ファイルを検索します"),
        ("d", "파일을 삭제합니다"),
        ("e", "执行SQL语句"),
    ]);
    assert_eq!(index.search("北京天气", 1), [1]);
    assert_eq!(index.search("ファイル検索", 5), [2]);
    assert_eq!(index.search("파일 삭제", 5), [3]);
    assert_eq!(index.search("sql", 5), [4]);
    assert_eq!(index.search("城", 5), [1]);
}

#[test]
fn a_name_outranks_a_description_and_that_a_parameter() {
    let nested = json!({"properties": {"body": {"properties": {"invoiceId": {}}}}});
    let index = index(&[
        json!({"name": "pay_now", "description": "Pays a bill", "inputSchema": nested}),
        json!({"name": "send_mail", "description": "Sends an invoice"}),
        json!({"name": "get_invoice", "description": "Gets a bill"}),
        json!({"name": "get_time", "description": "Gets the time"}),
    ]);
    assert_eq!(index.search("invoices", 5), [2, 1, 0]);
}

#[test]
fn an_exact_name_comes_first() {
    let index = described(&[("user_get", "Get user, get user"), ("get_user", "")]);
    assert_eq!(index.search("get user", 1), [0]);
    assert_eq!(index.search(" get_user ", 1), [1]);
}

#[test]
fn ties_keep_the_order_of_the_list() {
    let index = described(&[("same", "tool"); 40]);
    assert_eq!(index.search("tool", 3), [0, 1, 2]);
    assert!(index.search("tool", 0).is_empty());
}

#[test]
fn odd_definitions_keep_their_positions() {
    let index = index(&[
        json!(7),
        json!({"name": "echo", "description": null, "inputSchema": [], "annotations": 1}),
    ]);
    assert_eq!(index.search("echoes", 5), [1]);
    assert!(index.search("", 5).is_empty());
    assert!(described(&[]).search("echo", 5).is_empty());
}

#[test]
fn the_definitions_agree_with_the_constants() {
    let [search, call] = DEFINITIONS.map(|text| serde_json::from_str::<Value>(text).unwrap());
    assert_eq!(search["name"], SEARCH_TOOL);
    assert_eq!(call["name"], CALL_TOOL);
    let limit = &search["inputSchema"]["properties"]["limit"];
    assert_eq!(limit["default"], DEFAULT_LIMIT);
    assert_eq!(limit["maximum"], MAX_LIMIT);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_text_finds_itself(text in "\\PC{0,40}", filler in "\\PC{0,600}") {
        let index = described(&[("-", &filler), ("+", &text)]);
        let found = index.search(&format!("{text} {filler}"), 2);
        prop_assert!(found.contains(&1) || !text.contains(char::is_alphanumeric));
    }
}
