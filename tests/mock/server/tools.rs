//! The tools. Each answers with one text block: a string as it is, anything else as JSON.
//!
//! | Tool | Arguments | Does |
//! |---|---|---|
//! | `echo` | `text`, `times` | returns the text |
//! | `inspect` | | returns the raw request, its headers, and all about the link |
//! | `reply` | `result` (as text) or `error` | replies with exactly that |
//! | `count` | | counts its calls on this link |
//! | `sleep`, `wait`, `stall` | `ms`; `gate` | waits that long, for that gate, or for ever |
//! | `progress` | `steps`, `ms`, `text` | reports each step |
//! | `log` | `text` | logs at each of four levels that is wanted |
//! | `ask` | `questions`, `rounds`, `outside` | asks all at once, each round; returns the answers |
//! | `send` | `message`, `outside` | sends any message; with none, breaks the stream |
//! | `send` | `message`, `after` | returns, and sends it once that gate is open |
//! | `change` | `list`, `add`, `times` | adds to a list and announces it |
//! | `update` | `uri` | tells that resource's subscribers |
//! | `crash` | | ends the process or session |
//! | `flood` | `times`, `bytes`, `text` | reports progress as fast as it is read |
//! | `script` | `steps`: pairs of tool and arguments | runs them; returns what each returned |
//! | `task` | `gate` | runs only as a task, which ends when the gate is open |

use std::{collections::BTreeMap, env, future::pending, time::Duration};

use futures_util::future::join_all;
use serde_json::{Map, Value, json};
use tokio::time::sleep;

use super::{
    BREAK, LEVEL_KEY, Link,
    link::{Outcome, Reply, Request, error, notice},
};

const LEVELS: [&str; 4] = ["debug", "info", "warning", "error"];

pub(super) fn text_result(value: Value) -> Value {
    let text = match value {
        Value::String(text) => text,
        other => other.to_string(),
    };
    json!({"content": [{"type": "text", "text": text}]})
}

impl Link {
    pub(super) async fn call(&self, request: &Request) -> Outcome {
        if request.switches.serial && self.state.lock().running.len() > 1 {
            return pending().await;
        }
        let arguments = &request.params["arguments"];
        match request.params["name"].as_str().unwrap_or_default() {
            "task" => self.start_task(request),
            "script" => {
                let mut results = Vec::new();
                for step in arguments["steps"].as_array().unwrap() {
                    let tool = step[0].as_str().unwrap();
                    results.push(self.step(request, tool, &step[1]).await?);
                }
                Ok(text_result(results.into()))
            }
            tool => self.step(request, tool, arguments).await.map(text_result),
        }
    }

    async fn step(&self, request: &Request, tool: &str, arguments: &Value) -> Outcome {
        let text = |key: &str| arguments[key].as_str().unwrap_or_default();
        let number = |key: &str| arguments[key].as_u64().unwrap_or(1);
        match tool {
            "echo" => return Ok(text("text").repeat(number("times") as usize).into()),
            "reply" => {
                return Err(match arguments.get("error") {
                    Some(error) => Reply::Error(error.clone()),
                    None => Reply::Verbatim(text("result").into()),
                });
            }
            "count" => {
                let mut state = self.state.lock();
                state.count += 1;
                return Ok(state.count.into());
            }
            "ask" => return self.interview(request, arguments).await,
            "crash" => return self.crash().await,
            "stall" => pending().await,
            "sleep" => sleep(Duration::from_millis(number("ms"))).await,
            "wait" => self.home.pass(text("gate")).await,
            "progress" => {
                for step in 1..=number("steps") {
                    sleep(Duration::from_millis(number("ms"))).await;
                    report(request, step, text("text")).await;
                }
            }
            "flood" => {
                let filler = format!("{} {}", text("text"), "x".repeat(number("bytes") as usize));
                for step in 1..=number("times") {
                    report(request, step, &filler).await;
                }
            }
            "log" => self.log(request, text("text")).await,
            "send" if arguments["after"].is_string() => {
                let home = self.home.clone();
                let outside = self.outside.clone();
                let gate = text("after").to_owned();
                let message = arguments["message"].to_string();
                tokio::spawn(async move {
                    home.pass(&gate).await;
                    outside.send(message).await.ok();
                    home.record(&json!({"event": "sent"}));
                });
            }
            "send" => {
                let message = arguments.get("message");
                let message = message.map_or(BREAK.into(), Value::to_string);
                self.output(request, arguments).send(message).await.ok();
            }
            "change" => {
                let added = (text("list").into(), text("add").into());
                self.state.lock().added.push(added);
                for _ in 0..number("times") {
                    self.announce(text("list")).await;
                }
            }
            "update" => {
                let uri = &arguments["uri"];
                let subscribed = self.state.lock().subscribed.contains(text("uri"));
                let wanted = |filter: &Value| {
                    let uris = filter["resourceSubscriptions"].as_array();
                    uris.is_some_and(|uris| uris.contains(uri))
                };
                let method = "notifications/resources/updated";
                self.publish(method, json!({"uri": uri}), subscribed, wanted)
                    .await;
            }
            "inspect" => return Ok(self.inspect(request)),
            _ if self.tools(request).iter().any(|one| one["name"] == tool) => {
                return Ok(self.inspect(request));
            }
            _ => return error(-32602, &format!("Unknown tool: {tool}")),
        }
        Ok("done".into())
    }

    fn output<'a>(&'a self, request: &'a Request, arguments: &Value) -> &'a super::Output {
        match arguments["outside"] == true {
            true => &self.outside,
            false => &request.output,
        }
    }

    fn inspect(&self, request: &Request) -> Value {
        let capabilities = self.capabilities(request);
        // In the tests' own process the environment says nothing about the gateway.
        let is_child = self.name == std::process::id().to_string();
        let environment: BTreeMap<_, _> = env::vars().filter(|_| is_child).collect();
        let state = self.state.lock();
        json!({
            "raw": request.raw,
            "name": request.params["name"],
            "headers": request.headers,
            "link": self.name,
            "modern": request.is_modern(),
            "handshake": state.handshake,
            "capabilities": capabilities,
            "level": state.level,
            "roots": state.roots,
            "subscribed": state.subscribed,
            "listening": Vec::from_iter(state.listeners.iter().map(|one| &one.params["notifications"])),
            "env": environment,
            "cwd": env::current_dir().ok(),
        })
    }

    async fn log(&self, request: &Request, text: &str) {
        let least = match request.is_modern() {
            true => request.params["_meta"][LEVEL_KEY].clone(),
            false => json!(self.state.lock().level.as_str().unwrap_or("debug")),
        };
        for level in LEVELS.into_iter().skip_while(|level| least != *level) {
            let params = json!({"level": level, "data": text});
            request.send(notice("notifications/message", params)).await;
        }
    }

    /// Asks in the way of the request's era. A modern request's state is the answers so far.
    pub(super) async fn interview(&self, request: &Request, arguments: &Value) -> Outcome {
        let questions = arguments["questions"].as_array().unwrap();
        let rounds = arguments["rounds"].as_u64().unwrap_or(1) as usize;
        let mut answers = Vec::new();
        if !request.is_modern() {
            let output = self.output(request, arguments);
            for _ in 0..rounds {
                let asked = questions.iter().map(|one| self.ask(output, one.clone()));
                answers.extend(join_all(asked).await);
            }
            return Ok(answers.into());
        }
        let keys = || (0..questions.len()).map(|index| format!("q{index}"));
        if let Some(state) = request.params["requestState"].as_str() {
            answers = serde_json::from_str(state.strip_prefix("mock:").unwrap()).unwrap();
            answers.extend(keys().map(|key| request.params["inputResponses"][key].clone()));
        }
        if answers.len() >= rounds * questions.len() {
            return Ok(answers.into());
        }
        let asking = json!({
            "resultType": "input_required",
            "inputRequests": Map::from_iter(keys().zip(questions.iter().cloned())),
            "requestState": format!("mock:{}", Value::from(answers)),
        });
        Err(Reply::Verbatim(asking.to_string()))
    }
}

async fn report(request: &Request, step: u64, message: &str) {
    if let Some(token) = request.params["_meta"].get("progressToken") {
        let params = json!({"progressToken": token, "progress": step, "message": message});
        request.send(notice("notifications/progress", params)).await;
    }
}
