//! Tasks, as in 2025-11-25 and in the modern extension. Ids count from `task-0` on every link.

use serde_json::{Value, json};

use super::{
    Link, TASKS,
    link::{Outcome, Reply, Request, error},
    tools::text_result,
};

impl Link {
    pub(super) fn start_task(&self, request: &Request) -> Outcome {
        let modern = request.is_modern();
        if modern && self.capabilities(request)["extensions"][TASKS].is_null() {
            return Err(Reply::Error(json!({
                "code": -32021,
                "message": "Missing required client capability",
                "data": {"requiredCapabilities": {"extensions": {TASKS: {}}}},
            })));
        }
        if !modern && request.params["task"].is_null() {
            return error(-32601, "This tool runs only as a task");
        }
        let tasks = &mut self.state.lock().tasks;
        let mut task = describe(request, tasks.len(), "working");
        tasks.push(json!({"gate": request.params["arguments"]["gate"]}));
        if modern {
            task["resultType"] = json!("task");
            return Ok(task);
        }
        Ok(json!({"task": task}))
    }

    pub(super) async fn serve_task(&self, request: &Request) -> Outcome {
        let modern = request.is_modern();
        let tasks = self.state.lock().tasks.clone();
        let current = |index: usize| {
            let task = &tasks[index];
            let status = match task["gate"].as_str() {
                _ if task["cancelled"] == true => "cancelled",
                Some(gate) if !self.home.is_open(gate) => "working",
                _ => "completed",
            };
            describe(request, index, status)
        };
        if request.method == "tasks/list" && !modern {
            return Ok(json!({"tasks": Vec::from_iter((0..tasks.len()).map(current))}));
        }
        let id = &request.params["taskId"];
        let Some(index) = (0..tasks.len()).find(|index| *id == format!("task-{index}")) else {
            return error(-32602, "Unknown task");
        };
        let mut result = text_result("task done".into());
        match (request.method.as_str(), modern) {
            ("tasks/get", _) => {
                let mut task = current(index);
                if modern && task["status"] == "completed" {
                    task["result"] = result;
                }
                Ok(task)
            }
            ("tasks/result", false) => {
                if let Some(gate) = tasks[index]["gate"].as_str() {
                    self.home.pass(gate).await;
                }
                result["_meta"]["io.modelcontextprotocol/related-task"] = json!({"taskId": id});
                Ok(result)
            }
            ("tasks/cancel", _) => {
                self.state.lock().tasks[index]["cancelled"] = json!(true);
                Ok(match modern {
                    true => json!({}),
                    false => describe(request, index, "cancelled"),
                })
            }
            ("tasks/update", true) => Ok(json!({})),
            _ => error(-32601, "Method not found"),
        }
    }
}

fn describe(request: &Request, index: usize, status: &str) -> Value {
    let (ttl, interval) = match request.is_modern() {
        true => ("ttlMs", "pollIntervalMs"),
        false => ("ttl", "pollInterval"),
    };
    let now = jiff::Timestamp::now().to_string();
    json!({
        "taskId": format!("task-{index}"),
        "status": status,
        "createdAt": now,
        "lastUpdatedAt": now,
        ttl: 600_000,
        interval: 50,
    })
}
