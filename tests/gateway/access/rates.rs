//! Rate limits, as a client meets them.

use serde_json::{Value, json};

use super::{ANN, BOB, keys, present, reconfigure, signed_in};
use crate::support::*;

fn twice_an_hour() -> Value {
    json!({"requests": 2, "per": "1h"})
}

async fn attempt(client: &Client, tool: &str) -> Reply {
    Reply::to(client.post(&client.message("tools/call", json!({"name": tool})))).await
}

#[track_caller]
fn assert_limited(reply: &Reply) {
    assert_eq!(reply.status, 429, "{reply:?}");
    assert!(
        (1..=1800).contains(&reply.header("retry-after").parse().unwrap()),
        "{reply:?}"
    );
}

#[tokio::test]
async fn a_principal_has_one_allowance_across_sessions_and_reloads() {
    each(Wire::ERAS, async |wire| {
        let mock = Mock::start(Kind::Http).await;
        let settings = json!({"auth": keys(), "rateLimit": twice_an_hour()});
        let gateway =
            Gateway::start(json!({"mcpServers": {"a": mock.entry()}, "gateway": settings})).await;
        let ann = signed_in(&gateway, wire, ANN).await;
        let again = gateway
            .dial(wire)
            .under("/servers/a")
            .bearer(ANN)
            .name("other")
            .connect()
            .await;
        assert_eq!(attempt(&ann, "a__count").await.status, 200);
        assert_eq!(attempt(&again, "count").await.status, 200);
        assert_limited(&attempt(&ann, "a__count").await);
        assert_limited(&attempt(&again, "count").await);
        assert_eq!(
            attempt(&signed_in(&gateway, wire, BOB).await, "a__count")
                .await
                .status,
            200
        );

        let added = "key-of-cy-0123456789";
        reconfigure(&gateway, |config| {
            config["gateway"]["auth"]["apiKeys"]["cy"] = json!(added)
        });
        eventually("the reload", async || {
            (present(&gateway, added).await.status == 200).then_some(())
        })
        .await;
        assert_limited(&attempt(&ann, "a__count").await);
        assert_eq!(mock.calls("count").len(), 3);
    })
    .await;
}

#[tokio::test]
async fn a_server_has_one_allowance_for_all_callers() {
    each(Wire::ERAS, async |wire| {
        let mock = Mock::start(Kind::Http).await;
        let servers =
            json!({"a": mock.entry_with(json!({"rateLimit": twice_an_hour()})), "b": mock.entry()});
        let gateway =
            Gateway::start(json!({"mcpServers": servers, "gateway": {"auth": keys()}})).await;
        let ann = signed_in(&gateway, wire, ANN).await;
        let bob = signed_in(&gateway, wire, BOB).await;
        assert_eq!(attempt(&ann, "a__count").await.status, 200);
        assert_eq!(attempt(&bob, "a__count").await.status, 200);
        assert_limited(&attempt(&bob, "a__count").await);
        assert_eq!(attempt(&bob, "b__count").await.status, 200);
        assert_eq!(mock.calls("count").len(), 3);
    })
    .await;
}

#[tokio::test]
async fn the_limit_holds_on_transports_without_a_status() {
    each([Wire::Sse, Wire::Stdio], async |wire| {
        let mock = Mock::start(Kind::Http).await;
        let server = mock.entry_with(json!({"rateLimit": twice_an_hour()}));
        let gateway = Gateway::start(json!({"mcpServers": {"a": server}})).await;
        let client = gateway.client(wire).await;
        for served in [true, true, false] {
            let reply = client.call("a__count", json!({})).await;
            assert_eq!(reply["result"].is_object(), served, "{reply}");
        }
        assert_eq!(mock.calls("count").len(), 2);
    })
    .await;
}
