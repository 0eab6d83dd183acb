//! The handshakes, and the answer to each method.

use std::{future::pending, sync::Arc};

use serde_json::{Value, json};

use super::{
    Era, Link, MODERN, TASKS,
    catalog::{cacheable, skill},
    link::{Outcome, Reply, Request, error},
};

impl Link {
    pub(super) async fn dispatch(&self, request: &Arc<Request>) -> Outcome {
        let method = &request.method;
        let params = &request.params;
        self.check_era(request).await?;
        if request.switches.hold.contains(method) {
            self.home.pass("held").await;
        }
        if request.switches.unknown.contains(method) {
            return error(-32601, "Method not found");
        }
        if request.switches.failing.contains(method) {
            return error(-32603, "Not yet");
        }
        let uri = params["uri"].as_str().unwrap_or_default();
        match (method.as_str(), request.is_modern()) {
            ("initialize", false) => self.initialize(request),
            ("server/discover", true) if request.switches.era != Era::Legacy => {
                self.state.lock().probed = true;
                let mut result = describe(request);
                result["supportedVersions"] = json!([MODERN]);
                result["_meta"]["io.modelcontextprotocol/serverInfo"] = identity();
                Ok(cacheable(request, result))
            }
            ("ping", false) => Ok(json!({})),
            ("logging/setLevel", false) => {
                self.state.lock().level = params["level"].clone();
                Ok(json!({}))
            }
            ("resources/subscribe", false) => {
                self.state.lock().subscribed.insert(uri.into());
                Ok(json!({}))
            }
            ("resources/unsubscribe", false) => {
                self.state.lock().subscribed.remove(uri);
                Ok(json!({}))
            }
            ("subscriptions/listen", true) => {
                let agreed = json!({"notifications": params["notifications"]});
                let acknowledged = "notifications/subscriptions/acknowledged";
                request.send_subscribed(acknowledged, agreed).await;
                self.state.lock().listeners.push(Arc::clone(request));
                pending().await
            }
            ("tools/call", _) => self.call(request).await,
            ("prompts/get", _) => {
                let text = match params["name"].as_str() {
                    Some("ask") => self.confirm(request).await?.to_string(),
                    _ => format!("Hello, {}", params["arguments"]["who"]),
                };
                let content = json!({"type": "text", "text": text});
                Ok(json!({"messages": [{"role": "user", "content": content}]}))
            }
            ("resources/read", modern) => {
                let text = match uri {
                    "file:///missing" => return error(if modern { -32602 } else { -32002 }, uri),
                    "file:///ask" => self.confirm(request).await?.to_string(),
                    _ => format!("contents of {uri}"),
                };
                let contents = json!({"contents": [{"uri": uri, "text": text}]});
                Ok(cacheable(request, contents))
            }
            ("completion/complete", _) => {
                let reference = params["ref"].get("name").unwrap_or(&params["ref"]["uri"]);
                Ok(json!({"completion": {"values": [reference]}}))
            }
            ("skills/get", _) if skill()["uri"] == uri => {
                Ok(cacheable(request, json!({"skill": skill()})))
            }
            ("resources/directory/read", _) => {
                let entry = json!({"uri": format!("{uri}/SKILL.md"), "name": "SKILL.md"});
                Ok(cacheable(request, json!({"resources": [entry]})))
            }
            ("vendor/echo", _) => Ok(json!({"received": params})),
            (method, _) if method.starts_with("tasks/") => self.serve_task(request).await,
            _ => self.list(request),
        }
    }

    /// Refuses what a server of this era would.
    async fn check_era(&self, request: &Request) -> Outcome {
        let switches = &request.switches;
        let (greeted, probed) = {
            let state = self.state.lock();
            (!state.handshake.is_null(), state.probed)
        };
        let opens = request.method == "initialize";
        match (switches.era, request.is_modern()) {
            (Era::Legacy, true) => match switches.probe.as_str() {
                "invalid" => error(-32602, "Invalid request parameters"),
                "silence" => pending().await,
                "exit" => self.crash().await,
                "lax" => Ok(Value::Null),
                _ => error(-32601, "Method not found"),
            },
            (era, false) if era == Era::Modern || probed => Err(Reply::Error(json!({
                "code": -32022,
                "message": "Unsupported protocol version",
                "data": {"supported": [MODERN], "requested": request.params["protocolVersion"]},
            }))),
            (_, false) if !(greeted || opens || switches.sessionless) => {
                error(-32600, "Not initialized")
            }
            _ => Ok(Value::Null),
        }
    }

    fn initialize(&self, request: &Request) -> Outcome {
        let params = &request.params;
        let modes = params["capabilities"]["elicitation"].as_object();
        if request.switches.strict_capabilities && modes.is_some_and(|modes| !modes.is_empty()) {
            return error(-32603, "Unrecognized field \"form\"");
        }
        self.state.lock().handshake = params.clone();
        let mut result = describe(request);
        result["serverInfo"] = identity();
        result["protocolVersion"] = match &request.switches.revision {
            Some(revision) => json!(revision),
            None => params["protocolVersion"].clone(),
        };
        Ok(result)
    }

    pub(super) async fn crash(&self) -> Outcome {
        self.crashed.cancel();
        pending().await
    }

    async fn confirm(&self, request: &Request) -> Outcome {
        let schema = json!({"type": "object", "properties": {}});
        let params = json!({"message": "Sure?", "requestedSchema": schema});
        let question = json!({"method": "elicitation/create", "params": params});
        self.interview(request, &json!({"questions": [question]}))
            .await
    }
}

fn identity() -> Value {
    json!({"name": "mock", "version": "1.2.3"})
}

fn describe(request: &Request) -> Value {
    let switches = &request.switches;
    let mut offered = json!({
        "tools": {"listChanged": true},
        "prompts": {"listChanged": true},
        "resources": {"listChanged": true, "subscribe": true},
        "completions": {},
        "logging": {},
    });
    if request.is_modern() {
        offered["extensions"][TASKS] = json!({});
    } else {
        offered["tasks"] = json!({"list": {}, "cancel": {}, "requests": {"tools": {"call": {}}}});
    }
    if switches.extensions {
        offered["extensions"]["io.modelcontextprotocol/ui"] = json!({});
        offered["extensions"]["io.modelcontextprotocol/skills"] = json!({"directoryRead": true});
        offered["extensions"]["com.example/vendor"] = json!({});
    }
    let mut result = json!({"capabilities": switches.capabilities.as_ref().unwrap_or(&offered)});
    if let Some(instructions) = &switches.instructions {
        result["instructions"] = json!(instructions);
    }
    result
}
