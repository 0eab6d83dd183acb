//! What an endpoint says of itself, in `initialize` and `server/discover`.

use std::sync::Arc;

use futures_util::future::join_all;
use serde_json::{Map, Value, json};

use super::{Backend, Reach};
use crate::{
    upstream::{Client, Description, Fault},
    wire::{Era, IDENTITY, Json, Message, Outcome, Revision, extension, meta, quote},
};

/// How long a client may keep a `server/discover` result that every server contributed to.
const DISCOVERY_TTL_MS: u64 = 5_000;

impl Reach<'_> {
    /// Without `can_subscribe` the client has no stream on which updates could reach it.
    pub async fn describe(&self, client: &Client, can_subscribe: bool) -> Outcome {
        let ask = async |backend: &Backend| {
            backend
                .server
                .description(&backend.placement(self.caller, client)?.profile, true)
                .await
        };
        let backends: Vec<_> = self.backends().collect();
        let answers: Vec<_> = backends.iter().map(|backend| ask(backend)).collect();
        let mut servers = Vec::new();
        for (backend, answer) in backends.iter().zip(join_all(answers).await) {
            match answer {
                Ok(description) => servers.push((backend.name(), description)),
                Err(fault) if self.is_transparent() && !matches!(fault, Fault::Starting) => {
                    return Err(backend.failure(&fault));
                }
                Err(_) => {}
            }
        }
        let own = servers
            .first()
            .filter(|_| self.is_transparent())
            .map(|(_, description)| description);
        let mut capabilities = own.map_or_else(
            || merged_capabilities(&servers),
            |own| object(own.result.root().get("capabilities")),
        );
        narrow(&mut capabilities, client.revision, can_subscribe);
        let instructions =
            own.map_or_else(|| merged_instructions(&servers), |own| own.instructions());
        let identity = own
            .and_then(|own| own.identity())
            .map_or(IDENTITY, Json::text);

        let revision = client.revision.as_str();
        let capabilities = Value::Object(capabilities);
        let mut members = vec![match client.era() {
            Era::Legacy => format!(
                r#""protocolVersion":"{revision}","capabilities":{capabilities},"serverInfo":{identity}"#
            ),
            Era::Modern => {
                let ttl = if servers.len() == backends.len() {
                    DISCOVERY_TTL_MS
                } else {
                    0
                };
                let scope = if self.caller.principal.is_anonymous() {
                    "public"
                } else {
                    "private"
                };
                format!(
                    r#""resultType":"complete","supportedVersions":["{revision}"],"capabilities":{capabilities},"ttlMs":{ttl},"cacheScope":"{scope}""#
                )
            }
        }];
        members.extend(instructions.map(|text| format!(r#""instructions":{}"#, quote(&text))));
        let mut in_meta = Vec::from_iter(
            (client.era() == Era::Modern).then(|| format!(r#""{}":{identity}"#, meta::SERVER_INFO)),
        );
        if let Some(result) = own.map(|own| own.result.root()) {
            members.extend(other_members(result, &HANDSHAKE_MEMBERS));
            in_meta.extend(
                result
                    .get("_meta")
                    .into_iter()
                    .flat_map(|meta| other_members(meta, &[meta::SERVER_INFO])),
            );
        }
        members
            .extend((!in_meta.is_empty()).then(|| format!(r#""_meta":{{{}}}"#, in_meta.join(","))));
        Ok(Message::result(format!("{{{}}}", members.join(","))))
    }
}

const HANDSHAKE_MEMBERS: [&str; 9] = [
    "protocolVersion",
    "supportedVersions",
    "capabilities",
    "serverInfo",
    "instructions",
    "resultType",
    "ttlMs",
    "cacheScope",
    "_meta",
];

fn other_members<'a>(object: Json<'a>, known: &'a [&str]) -> impl Iterator<Item = String> + 'a {
    let others = object
        .members()
        .filter(|member| !known.iter().any(|key| member.key.is(key)));
    others.map(|member| format!("{}:{}", member.key.text(), member.value.text()))
}

fn object(value: Option<Json>) -> Map<String, Value> {
    value
        .and_then(|value| serde_json::from_slice(value.raw()).ok())
        .unwrap_or_default()
}

/// The three lists always, since a server may yet arrive; the rest as far as any server offers it.
fn merged_capabilities(servers: &[(&Arc<str>, Arc<Description>)]) -> Map<String, Value> {
    let offered = |path: &[&str]| {
        servers
            .iter()
            .filter_map(|(_, server)| server.capability(path))
            .map(Some)
            .map(object)
            .reduce(|mut all, more| {
                all.extend(more);
                all
            })
    };
    let mut merged = Map::new();
    for list in ["tools", "prompts", "resources"] {
        merged.insert(list.into(), json!({ "listChanged": true }));
    }
    if offered(&["resources", "subscribe"]).is_some() {
        merged.insert(
            "resources".into(),
            json!({ "listChanged": true, "subscribe": true }),
        );
    }
    for plain in ["logging", "completions"] {
        merged.extend(offered(&[plain]).map(|_| (plain.into(), json!({}))));
    }
    merged.extend(offered(&["tasks"]).map(|tasks| ("tasks".into(), tasks.into())));
    let routable = extension::ROUTABLE
        .into_iter()
        .filter_map(|name| Some((name.into(), offered(&["extensions", name])?.into())));
    let extensions: Map<_, _> = routable.collect();
    merged.extend((!extensions.is_empty()).then(|| ("extensions".into(), extensions.into())));
    merged
}

/// Tasks pass only between peers of one era.
fn narrow(capabilities: &mut Map<String, Value>, revision: Revision, can_subscribe: bool) {
    if revision != Revision::Nov2025 {
        capabilities.shift_remove("tasks");
    }
    if let (Era::Legacy, Some(Value::Object(extensions))) =
        (revision.era(), capabilities.get_mut("extensions"))
        && extensions.shift_remove(extension::TASKS).is_some()
        && extensions.is_empty()
    {
        capabilities.shift_remove("extensions");
    }
    if let (false, Some(Value::Object(resources))) =
        (can_subscribe, capabilities.get_mut("resources"))
    {
        resources.shift_remove("subscribe");
    }
}

fn merged_instructions(servers: &[(&Arc<str>, Arc<Description>)]) -> Option<String> {
    let section = |(name, server): &(&Arc<str>, Arc<Description>)| {
        server
            .instructions()
            .filter(|text| !text.trim().is_empty())
            .map(|text| format!("## {name}\n\n{}", text.trim()))
    };
    let sections: Vec<_> = servers.iter().filter_map(section).collect();
    (!sections.is_empty()).then(|| sections.join("\n\n"))
}
