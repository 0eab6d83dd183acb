//! A descendant with a process group of its own ends with its server.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::*;

/// Starts a stubborn descendant in a session of its own, and then becomes the server.
const WITH_DESCENDANT: &str = r#"setsid sh -c 'trap "" TERM; exec sleep 60' <&- >&- 2>&- & echo $! > "$2/$$"; exec "$0" "$1""#;

#[tokio::test]
async fn a_descendant_in_a_group_of_its_own_ends_with_its_server() {
    each(["delete", "crash", "gateway killed"], async |ending| {
        let mock = Mock::start(Kind::Stdio).await;
        let pids = tempfile::tempdir().unwrap();
        let entry = mock.entry();
        let args = json!([
            "-c",
            WITH_DESCENDANT,
            entry["command"],
            entry["args"][0],
            pids.path()
        ]);
        let launch = Launch::json(json!({"mcpServers": {"a": {"command": "sh", "args": args}}}));
        let gateway = launch.arg("--log-level=debug").start().await;
        let client = gateway.client(Wire::LEGACY).await;
        let link = client.link().await;
        let descendant = fs::read_to_string(pids.path().join(&link)).unwrap();
        let descendant = descendant.trim();
        assert!(is_running(descendant));
        if ending == "delete" {
            client.delete().await;
        } else {
            gateway
                .logged(&format!("started the process group {descendant}\n"))
                .await;
        }
        match ending {
            "crash" => {
                kill_process(Pid::from_raw(link.parse().unwrap()).unwrap(), Signal::KILL).unwrap()
            }
            "gateway killed" => gateway.signal(Signal::KILL),
            _ => {}
        }
        until("the descendant's end", || !is_running(descendant)).await;
    })
    .await;
}
