//! A snapshot of a gateway, for the status page and the command line.

use std::time::Duration;

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::secrets::Secrets;

/// What a gateway is doing now.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// Trunkline's version.
    pub version: &'static str,
    /// The URL of the merged endpoint, once the gateway listens.
    pub endpoint: Option<String>,
    /// Whether `/readyz` answers 200.
    pub ready: bool,
    /// The number of client sessions.
    pub sessions: usize,
    /// Why the last reload was refused, while an earlier configuration still runs.
    pub reload_error: Option<String>,
    /// The servers, in the configuration's order.
    pub servers: Vec<ServerStatus>,
}

/// One server. Its lists hold definitions as the merged endpoint offers them.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ServerStatus {
    /// Its key in `mcpServers`.
    pub name: String,
    /// Whether it answers.
    pub state: ServerState,
    /// Its transport, once that is known.
    pub transport: Option<&'static str>,
    /// The protocol revision that it speaks, once that is known.
    pub revision: Option<&'static str>,
    /// Who shares a link to it.
    pub isolation: &'static str,
    /// The number of its child processes.
    pub processes: usize,
    /// The number of open links to it.
    pub links: usize,
    /// How long it took to start.
    #[serde(rename = "startupMs", serialize_with = "as_milliseconds")]
    pub startup: Option<Duration>,
    /// Its most recent failure.
    pub last_error: Option<String>,
    /// The last lines that it wrote to stderr.
    pub last_stderr: Vec<String>,
    /// Its tools.
    pub tools: Vec<Box<RawValue>>,
    /// Its prompts.
    pub prompts: Vec<Box<RawValue>>,
    /// Its resources.
    pub resources: Vec<Box<RawValue>>,
    /// Its resource templates.
    pub templates: Vec<Box<RawValue>>,
    /// The tools that are not offered, with the reasons.
    pub withheld: Vec<String>,
}

/// Whether a server answers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum ServerState {
    /// Its first start has neither succeeded nor failed.
    #[default]
    Starting,
    /// It answered when it was last tried.
    Up,
    /// It failed when it was last tried.
    Down,
}

impl Status {
    /// Masks every text that a server or the configuration could have put a secret in.
    pub(super) fn mask(&mut self, secrets: &Secrets) {
        let mask = |text: &mut String| *text = secrets.mask(text).into_owned();
        self.endpoint
            .iter_mut()
            .chain(&mut self.reload_error)
            .for_each(mask);
        for server in &mut self.servers {
            let texts = server.last_stderr.iter_mut().chain(&mut server.withheld);
            texts.chain(&mut server.last_error).for_each(mask);
            let lists = [
                &mut server.tools,
                &mut server.prompts,
                &mut server.resources,
                &mut server.templates,
            ];
            for definition in lists.into_iter().flatten() {
                *definition =
                    RawValue::from_string(secrets.mask_json(definition.get())).unwrap_or_default();
            }
        }
    }
}

fn as_milliseconds<S: Serializer>(
    duration: &Option<Duration>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    duration
        .map(|duration| duration.as_millis())
        .serialize(serializer)
}
