//! Which credentials a server is given.

use serde_json::{Value, json};

use super::{ANN, BOB, WIRES, issuer::Issuer, keys, signed_in};
use crate::support::*;

async fn forwarding(kind: Kind, server: Value, auth: Value) -> (Gateway, Mock) {
    let mock = Mock::start(kind).await;
    let config = json!({"mcpServers": {"a": mock.entry_with(server)}, "gateway": {"auth": auth}});
    (Gateway::start(config).await, mock)
}

#[tokio::test]
async fn nothing_of_the_callers_goes_upstream_by_default() {
    each(
        pairs(&[Kind::DualHttp, Kind::Sse, Kind::Stdio], &WIRES),
        async |(kind, wire)| {
            let (gateway, mock) = forwarding(kind, json!({}), keys()).await;
            for (prefix, tool) in [("", "a__inspect"), ("/servers/a", "inspect")] {
                let dial = gateway.dial(wire).under(prefix).bearer(ANN);
                let client = dial
                    .header("cookie", ANN)
                    .header("x-api-key", ANN)
                    .connect()
                    .await;
                assert!(!client.text(tool, json!({})).await.contains(ANN));
            }
            assert!(!Value::from(mock.journal()).to_string().contains(ANN));
        },
    )
    .await;
}

#[tokio::test]
async fn headers_and_claims_are_mapped_and_links_kept_apart_by_them() {
    let mapped = json!({
        "Authorization": {"header": "X-Upstream-Token", "prefix": "Bearer "},
        "X-User": {"claim": "sub"},
    });
    each(pairs(&["session", "pooled", "shared"], &WIRES), async |(isolation, wire)| {
        let server = json!({"isolation": isolation, "headers": {"X-Fixed": "same"}, "forward": {"headers": mapped}});
        let (gateway, mock) = forwarding(Kind::Http, server, keys()).await;
        let callers = [(ANN, "ann", "first"), (BOB, "bob", "Zoë"), (ANN, "ann", "third")];
        for (key, name, token) in callers {
            let client = gateway.dial(wire).bearer(key).header("x-upstream-token", token).connect().await;
            assert!(client.tool_names().await.contains(&"a__inspect".into()));
            let headers = &client.data("a__inspect", json!({})).await["headers"];
            assert_eq!(headers["authorization"], format!("Bearer {token}"));
            assert_eq!((&headers["x-user"], &headers["x-fixed"]), (&json!(name), &json!("same")));
            assert_eq!(headers.get("x-upstream-token"), None);
            let listed_as_caller = |list: &Value| list["headers"]["authorization"] == headers["authorization"];
            assert!(mock.seen("tools/list").iter().any(listed_as_caller));
        }
        let mut links = column(&mock.calls("inspect").into(), "link");
        links.sort();
        links.dedup();
        assert_eq!(links.len(), callers.len());
    })
    .await;
}

#[tokio::test]
async fn a_child_gets_its_callers_value_in_its_environment() {
    each(["session", "pooled", "shared"], async |isolation| {
        let server =
            json!({"isolation": isolation, "forward": {"env": {"CALLER": {"claim": "sub"}}}});
        let (gateway, _mock) = forwarding(Kind::Stdio, server, keys()).await;
        for (key, name) in [(ANN, "ann"), (BOB, "bob"), (ANN, "ann")] {
            let client = signed_in(&gateway, Wire::LEGACY, key).await;
            assert_eq!(
                client.data("a__inspect", json!({})).await["env"]["CALLER"],
                name
            );
        }
    })
    .await;
}

#[tokio::test]
async fn a_caller_without_a_usable_value_is_not_served_under_anothers() {
    let issuer = Issuer::start().await;
    let server =
        json!({"isolation": "shared", "forward": {"headers": {"X-Team": {"claim": "team"}}}});
    let (gateway, mock) = forwarding(
        Kind::Http,
        server,
        json!({"jwt": issuer.settings(json!({}))}),
    )
    .await;
    for (team, served) in [
        (json!("north"), true),
        (json!(null), false),
        (json!("a\r\nX-Admin: 1"), false),
    ] {
        let client = signed_in(&gateway, Wire::Modern, &issuer.token(json!({"team": team}))).await;
        let reply = client.call("a__inspect", json!({})).await;
        assert_eq!(reply["result"].is_object(), served, "{reply}");
    }
    assert_eq!(mock.calls("inspect").len(), 1);
}
