//! Tasks pass between peers of one era, and are run to their end for any other caller.

use serde_json::{Value, json};

use crate::support::*;

async fn tasker(gateway: &Gateway, wire: Wire, key: &str) -> Client {
    let capabilities = json!({"extensions": {TASKS: {}}});
    let dial = gateway.dial(wire).bearer(key);
    dial.capabilities(if wire.is_modern() {
        capabilities
    } else {
        json!({})
    })
    .connect()
    .await
}

/// Starts a task that ends when the gate `go` is open, and returns the parameters that name it.
async fn start(client: &Client, server: &str) -> Value {
    let mut params = json!({"name": format!("{server}__task"), "arguments": {"gate": "go"}});
    if !client.wire().is_modern() {
        params["task"] = json!({"ttl": 600_000});
    }
    let result = client.result("tools/call", params).await;
    let task = result.get("task").unwrap_or(&result);
    assert_eq!(task["status"], "working", "{result}");
    json!({"taskId": task["taskId"]})
}

const PEERS: [(Wire, Kind); 4] = [
    (Wire::LEGACY, Kind::Stdio),
    (Wire::LEGACY, Kind::Http),
    (Wire::Modern, Kind::ModernStdio),
    (Wire::Modern, Kind::ModernHttp),
];

#[tokio::test]
async fn task_ids_route_back_to_their_servers() {
    each(PEERS, async |(wire, kind)| {
        let (a, b, gateway) = twins(kind, json!({})).await;
        let client = tasker(&gateway, wire, "unchecked").await;
        let offered = &client.hello["capabilities"];
        assert_eq!(
            offered["extensions"][TASKS].is_object(),
            wire.is_modern(),
            "{offered}"
        );
        assert_eq!(offered["tasks"].is_object(), !wire.is_modern(), "{offered}");

        let first = start(&client, "a").await;
        let second = start(&client, "b").await;
        assert_ne!(first, second);
        a.open("go");
        client.result("tasks/cancel", second.clone()).await;
        for (task, status) in [(&first, "completed"), (&second, "cancelled")] {
            let got = client.result("tasks/get", task.clone()).await;
            assert_eq!(
                (&got["taskId"], &got["status"]),
                (&task["taskId"], &json!(status))
            );
        }
        assert_eq!(b.seen("tasks/cancel")[0]["params"]["taskId"], "task-0");

        if wire.is_modern() {
            assert_eq!(
                text_of(&client.result("tasks/get", first.clone()).await),
                "task done"
            );
            client
                .result("tasks/update", merged(first, json!({"inputResponses": {}})))
                .await;
        } else {
            let reply = client.request("tasks/result", first.clone()).await;
            assert_eq!(text_of(&reply), "task done");
            assert_eq!(
                reply["result"]["_meta"]["io.modelcontextprotocol/related-task"],
                first
            );
            let listed = client.result("tasks/list", json!({})).await;
            let mut ids = column(&listed["tasks"], "taskId");
            ids.retain(|id| first["taskId"] == *id || second["taskId"] == *id);
            assert_eq!(ids.len(), 2, "{listed}");
        }
    })
    .await;
}

#[tokio::test]
async fn a_task_belongs_to_its_owner() {
    each(PEERS, async |(wire, kind)| {
        let auth =
            json!({"auth": {"apiKeys": {"one": "key-of-the-first", "two": "key-of-the-second"}}});
        let setup = Setup::of(kind)
            .server(json!({"isolation": "shared"}))
            .gateway(auth);
        let (mock, gateway) = setup.start().await;
        let owner = tasker(&gateway, wire, "key-of-the-first").await;
        let stranger = tasker(&gateway, wire, "key-of-the-second").await;
        let task = start(&owner, "a").await;
        for method in ["tasks/get", "tasks/cancel"] {
            for params in [task.clone(), json!({"taskId": "task-0"})] {
                assert_error(&stranger.request(method, params).await, -32602, &["task"]);
            }
            assert!(mock.seen(method).is_empty());
        }
        let listed = stranger.request("tasks/list", json!({})).await;
        assert!(!listed.to_string().contains("taskId"), "{listed}");
        assert_eq!(owner.result("tasks/get", task).await["status"], "working");
    })
    .await;
}

#[tokio::test]
async fn a_status_notice_has_the_clients_task_id() {
    let (_mock, gateway) = single(Kind::Stdio).await;
    let client = gateway.client(Wire::LEGACY).await;
    client.watch(&[]).await;
    let task = start(&client, "a").await;
    let params = json!({"taskId": "task-0", "status": "completed"});
    let notice =
        json!({"jsonrpc": "2.0", "method": "notifications/tasks/status", "params": params});
    client.call("a__send", json!({"message": notice})).await;
    assert_eq!(
        client.next("notifications/tasks/status").await["params"]["taskId"],
        task["taskId"]
    );
}

#[tokio::test]
async fn a_task_only_tool_is_run_to_its_end_for_a_caller_without_tasks() {
    let wires = [Wire::Http("2025-06-18"), Wire::LEGACY, Wire::Modern];
    let mut cases = pairs(&wires, &Kind::ERAS);
    // A modern caller of a modern server is told what it lacks, as it would be directly.
    cases.retain(|(wire, kind)| !(wire.is_modern() && kind.is_modern()));
    each(cases, async |(wire, kind)| {
        let (mock, gateway) = single(kind).await;
        let client = gateway.client(wire).await;
        let sent = client.begin_call("a__task", json!({"gate": "go"}));
        until("a poll", || {
            mock.seen("tasks/get").len() + mock.seen("tasks/result").len() > 0
        })
        .await;
        mock.open("go");
        let reply = client.outcome(&sent).await;
        assert_eq!(text_of(&reply), "task done");
        assert!(!reply.to_string().contains("task-0"), "{reply}");

        let sent = client.begin_call("a__task", json!({"gate": "never"}));
        until("the second task", || {
            mock.journal()
                .iter()
                .any(|entry| entry["params"]["taskId"] == "task-1")
        })
        .await;
        client.cancel(&sent).await;
        assert_eq!(
            mock.sees(1, "tasks/cancel").await["params"]["taskId"],
            "task-1"
        );
    })
    .await;
}

#[tokio::test]
async fn an_unexpired_task_pins_its_link() {
    each(
        [
            (Wire::LEGACY, Kind::Stdio),
            (Wire::Modern, Kind::ModernStdio),
        ],
        async |(wire, kind)| {
            let settings = json!({"maxProcesses": 2, "warm": 0, "queueTimeout": "500ms"});
            let (_mock, gateway) = Setup::of(kind).server(settings).start().await;
            let owner = tasker(&gateway, wire, "unchecked").await;
            let task = start(&owner, "a").await;
            for name in ["one", "two", "three"] {
                gateway
                    .dial(wire)
                    .name(name)
                    .connect()
                    .await
                    .call("a__count", json!({}))
                    .await;
            }
            assert_eq!(owner.result("tasks/get", task).await["status"], "working");
        },
    )
    .await;
}
