//! Waiting, tables of cases, and assertions on messages.

use std::{fmt::Debug, panic::AssertUnwindSafe, time::Duration};

use futures_util::{FutureExt, StreamExt, stream};
use serde_json::Value;
use tokio::time::{sleep, timeout};

/// How long anything may take on a loaded machine before its test fails.
pub const PATIENCE: Duration = Duration::from_secs(40);

/// Awaits `future`, and fails the test when that takes too long.
pub async fn within<T>(what: &str, future: impl Future<Output = T>) -> T {
    let outcome = timeout(PATIENCE, future).await;
    outcome.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

/// Polls until `probe` gives a value.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    within(what, async {
        loop {
            match probe().await {
                Some(value) => return value,
                None => sleep(Duration::from_millis(15)).await,
            }
        }
    })
    .await
}

/// Polls until `condition` holds.
pub async fn until(what: &str, mut condition: impl FnMut() -> bool) {
    eventually(what, async || condition().then_some(())).await;
}

/// Leaves time for something that must not happen. A slow machine can only make this lenient.
pub async fn pause() {
    sleep(Duration::from_millis(300)).await;
}

/// Runs a test for each case, several at once, and names every case that failed.
pub async fn each<T: Debug>(cases: impl IntoIterator<Item = T>, test: impl AsyncFn(T)) {
    let runs = stream::iter(cases).map(async |case| {
        let label = format!("{case:?}");
        let outcome = AssertUnwindSafe(test(case)).catch_unwind().await;
        outcome.err().map(|cause| {
            let cause = cause.downcast_ref::<String>().map_or("", String::as_str);
            format!("{label:.200}: {cause:.600}\n")
        })
    });
    let failures: Vec<_> = runs.buffer_unordered(10).collect().await;
    let failures: String = failures.into_iter().flatten().collect();
    assert!(failures.is_empty(), "these cases failed:\n{failures}");
}

/// Every pair of one from `left` and one from `right`.
pub fn pairs<A: Clone, B: Clone>(left: &[A], right: &[B]) -> Vec<(A, B)> {
    let row = |a: &A| Vec::from_iter(right.iter().map(|b| (a.clone(), b.clone())));
    left.iter().flat_map(row).collect()
}

/// `base` with the members of `more` laid over it.
pub fn merged(mut base: Value, more: Value) -> Value {
    for (key, value) in more.as_object().unwrap() {
        base[key] = value.clone();
    }
    base
}

/// The text under `key` in each of `items`.
pub fn column(items: &Value, key: &str) -> Vec<String> {
    let items = items.as_array().expect("a list").iter();
    items
        .map(|item| item[key].as_str().unwrap().into())
        .collect()
}

/// The request that the mock's `inspect` tool received.
pub fn request_in(inspection: &Value) -> Value {
    serde_json::from_str(inspection["raw"].as_str().unwrap()).unwrap()
}

/// The first text block of a reply to `tools/call`.
#[track_caller]
pub fn text_of(reply: &Value) -> &str {
    let text = reply["result"]["content"][0]["text"].as_str();
    text.unwrap_or_else(|| panic!("expected a text result: {reply}"))
}

/// That block, read as JSON.
#[track_caller]
pub fn data_of(reply: &Value) -> Value {
    serde_json::from_str(text_of(reply)).unwrap()
}

/// Asserts that `reply` is an error with this code whose message has all these words, in any case.
#[track_caller]
pub fn assert_error(reply: &Value, code: i64, words: &[&str]) {
    assert_eq!(reply["error"]["code"], code, "{reply}");
    let message = reply["error"]["message"].as_str().unwrap().to_lowercase();
    for word in words {
        let found = message.contains(&word.to_lowercase());
        assert!(found, "expected {word:?} in {reply}");
    }
}

/// A number from the environment, for the tests that can run long.
pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}
