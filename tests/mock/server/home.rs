//! The directory through which a test steers and watches a mock, in whichever process it runs.

use std::{fs, io::Write, path::PathBuf, time::Duration};

use serde::Deserialize;
use serde_json::Value;

/// Holds `switches.json`, the `journal` of JSON lines, and a file for each open gate.
#[derive(Clone)]
pub struct Home(pub PathBuf);

impl Home {
    pub fn switches(&self) -> Switches {
        let text = fs::read(self.0.join("switches.json"));
        text.map_or_else(
            |_| Switches::default(),
            |text| serde_json::from_slice(&text).unwrap(),
        )
    }

    pub fn record(&self, entry: &Value) {
        if let Ok(mut journal) = fs::File::options()
            .append(true)
            .open(self.0.join("journal"))
        {
            journal.write_all(format!("{entry}\n").as_bytes()).unwrap();
        }
    }

    pub fn is_open(&self, gate: &str) -> bool {
        self.0.join(gate).exists()
    }

    pub async fn pass(&self, gate: &str) {
        while !self.is_open(gate) {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Era {
    #[default]
    Legacy,
    Modern,
    /// Over stdio, locks to modern after `server/discover`.
    Dual,
}

/// Read afresh for every message, so a test can change them as it goes.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Switches {
    pub era: Era,
    /// The legacy revision to answer with, in place of the one asked for.
    pub revision: Option<String>,
    pub capabilities: Option<Value>,
    pub instructions: Option<String>,

    /// More tools, as names or whole definitions. They act as `inspect`.
    pub tools: Vec<Value>,
    /// Leaves the built-in tools out of the list. They can still be called.
    pub unlisted: bool,
    /// This many more tools, of about 1 KiB each.
    pub filler: usize,
    /// The URIs of more resources.
    pub resources: Vec<String>,
    /// Lists a `ui://` resource, the tool `app` and a skill.
    pub extensions: bool,
    pub page_size: Option<usize>,
    /// The last page points back at itself.
    pub repeat_cursor: bool,
    pub ttl_ms: u64,
    pub private: bool,

    /// Methods that wait until the gate `held` is open.
    pub hold: Vec<String>,
    /// Methods that get -32601.
    pub unknown: Vec<String>,
    /// Methods that get -32603.
    pub failing: Vec<String>,
    /// How a legacy server takes a modern request: `invalid`, `silence`, `exit` or `lax`.
    pub probe: String,
    /// After the handshake, announces changes and asks for roots with id 0.
    pub eager: bool,
    /// Refuses a handshake whose `elicitation` capability has sub-fields.
    pub strict_capabilities: bool,
    /// Never answers a call that overlaps another.
    pub serial: bool,

    /// Stdio: exits with status 3 on starting.
    pub fail_start: bool,
    /// Stdio: writes a banner, blank lines and bad UTF-8 between messages, and floods stderr.
    pub noise: bool,
    /// Stdio: outlives a closed stdin and ignores SIGTERM.
    pub linger: bool,

    /// HTTP: replies in JSON, and sends all else on the GET stream.
    pub json: bool,
    /// HTTP: gives no session id.
    pub sessionless: bool,
    /// HTTP: answers everything with this status.
    pub status: Option<u16>,
    /// HTTP: answers `/mcp` with 307 to this location.
    pub redirect: Option<String>,
    /// HTTP: the status and body for an unknown session, in place of 404. `"ID"` is the request's.
    pub unknown_session: Option<(u16, String)>,
    /// HTTP: answers an unknown method with 500.
    pub unknown_is_500: bool,
    /// HTTP: answers GET with 405.
    pub no_stream: bool,
    /// HTTP: answers GET with this status.
    pub get_status: Option<u16>,
    /// HTTP: gives a JSON reply that holds an error this status.
    pub error_status: Option<u16>,
    /// HTTP: gives events ids, and resumes a broken stream.
    pub resumable: bool,
    /// HTTP: sends half of a tool's JSON reply and then nothing.
    pub stall_body: bool,
    /// SSE: the text of an event, with `{}` for the message.
    pub frame: Option<String>,
    /// SSE: sends this many bytes at a time.
    pub split: Option<usize>,
    /// SSE: the content type of replies.
    pub content_type: Option<String>,
    /// HTTP+SSE: what precedes the query in the `endpoint` event.
    pub endpoint: Option<String>,
}
