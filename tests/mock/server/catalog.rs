//! What the mock lists.

use serde_json::{Value, json};

use super::{
    Link,
    link::{Outcome, Request, error},
};

const TOOLS: [&str; 16] = [
    "echo", "inspect", "reply", "count", "sleep", "wait", "progress", "log", "ask", "send",
    "change", "update", "crash", "stall", "flood", "script",
];

impl Link {
    pub(super) fn list(&self, request: &Request) -> Outcome {
        let switches = &request.switches;
        let (key, items) = match request.method.as_str() {
            "tools/list" => ("tools", self.tools(request)),
            "prompts/list" => {
                let names = self.with_added("prompts", ["greet", "ask"]);
                ("prompts", names.map(|name| json!({"name": name})).collect())
            }
            "resources/list" => {
                let uris = self.with_added("resources", ["file:///notes", "file:///ask"]);
                let page = switches.extensions.then(|| "ui://board/page.html".into());
                let uris = uris.chain(switches.resources.clone()).chain(page);
                let resources = uris.map(|uri| json!({"uri": uri, "name": "resource"}));
                ("resources", resources.collect())
            }
            "resources/templates/list" => {
                let template = json!({"uriTemplate": "notes://day/{date}", "name": "day"});
                ("resourceTemplates", vec![template])
            }
            "skills/list" if switches.extensions => ("skills", vec![skill()]),
            _ => return error(-32601, "Method not found"),
        };
        let cursor = request.params["cursor"].as_str();
        let start = cursor.map_or(0, |cursor| cursor.parse().unwrap());
        let end = items
            .len()
            .min(start + switches.page_size.unwrap_or(items.len()));
        let mut page = json!({key: items[start..end]});
        if end < items.len() {
            page["nextCursor"] = json!(end.to_string());
        } else if switches.repeat_cursor {
            page["nextCursor"] = json!(start.to_string());
        }
        Ok(cacheable(request, page))
    }

    pub(super) fn tools(&self, request: &Request) -> Vec<Value> {
        let switches = &request.switches;
        let mut tools: Vec<_> = self.with_added("tools", []).map(Value::from).collect();
        if !switches.unlisted {
            tools.extend(TOOLS.map(Value::from));
            tools.push(match request.is_modern() {
                true => json!("task"),
                false => json!({"name": "task", "execution": {"taskSupport": "required"}}),
            });
            if self.capabilities(request).get("sampling").is_some() {
                tools.push(json!("sampler"));
            }
        }
        if switches.extensions {
            let meta = json!({"ui": {"resourceUri": "ui://board/page.html"}});
            tools.push(json!({"name": "app", "_meta": meta}));
        }
        tools.extend(switches.tools.clone());
        tools.extend(
            (0..switches.filler)
                .map(|n| json!({"name": format!("filler{n}"), "description": "x".repeat(1000)})),
        );
        for tool in &mut tools {
            if tool.is_string() {
                *tool = json!({"name": tool});
            }
            if tool.get("inputSchema").is_none() {
                tool["inputSchema"] = json!({"type": "object"});
            }
        }
        tools
    }

    fn with_added<const N: usize>(
        &self,
        list: &str,
        fixed: [&str; N],
    ) -> impl Iterator<Item = String> {
        let added = self.state.lock().added.clone().into_iter();
        let added = added.filter_map(move |(to, name)| (to == list).then_some(name));
        fixed.into_iter().map(String::from).chain(added)
    }
}

pub(super) fn skill() -> Value {
    let uri = "skill://billing/SKILL.md";
    let digest = format!("sha256:{}", "0".repeat(64));
    json!({
        "uri": uri,
        "frontmatter": {"name": "billing", "description": "Writes invoices"},
        "resources": [{"uri": uri, "digest": digest, "size": 1}],
    })
}

pub(super) fn cacheable(request: &Request, mut result: Value) -> Value {
    let switches = &request.switches;
    if request.is_modern() {
        result["ttlMs"] = json!(switches.ttl_ms);
        result["cacheScope"] = json!(["public", "private"][usize::from(switches.private)]);
    }
    result
}
