//! The two servers of `--demo`: one in this process, and one a real stdio child.

use std::{env, io, time::Duration};

use parking_lot::Mutex;
use rmcp::{
    RoleServer, ServerHandler, ServiceExt, handler::server::wrapper::Parameters,
    model::ProgressNotificationParam, service::RequestContext, tool, tool_handler, tool_router,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Outcome;
use crate::config::ServerConfig;

pub(super) const EMBEDDED_NAME: &str = "toolbox";
pub(super) const CHILD_COMMAND: &str = "demo-server";
const MOST_NOTE_BYTES: usize = 1 << 20;

#[derive(Deserialize, JsonSchema)]
struct Text {
    /// Any text.
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct Terms {
    /// The first number.
    a: f64,
    /// The second number.
    b: f64,
}

#[derive(Deserialize, JsonSchema)]
struct Countdown {
    /// The number of steps, each a fifth of a second.
    steps: u8,
}

pub(super) struct Toolbox;

#[tool_router]
impl Toolbox {
    #[tool(description = "Returns the text that it is given")]
    fn echo(&self, Parameters(Text { text }): Parameters<Text>) -> String {
        text
    }

    #[tool(description = "Adds two numbers")]
    fn add(&self, Parameters(Terms { a, b }): Parameters<Terms>) -> String {
        (a + b).to_string()
    }

    #[tool(description = "Counts down, and reports its progress")]
    async fn countdown(
        &self,
        Parameters(Countdown { steps }): Parameters<Countdown>,
        context: RequestContext<RoleServer>,
    ) -> String {
        for step in (1..=steps).take_while(|_| !context.ct.is_cancelled()) {
            if let Some(token) = context.meta.get_progress_token() {
                let progress = ProgressNotificationParam::new(token, step.into());
                // The count goes on whether or not anybody hears it.
                context
                    .peer
                    .notify_progress(progress.with_total(steps.into()))
                    .await
                    .ok();
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        "Lift-off".into()
    }
}

#[tool_handler(name = "toolbox", instructions = "Small tools for trying Trunkline.")]
impl ServerHandler for Toolbox {}

/// Has state, to show that each session gets a process of its own.
#[derive(Default)]
struct Notes(Mutex<String>);

#[tool_router]
impl Notes {
    #[tool(description = "Keeps a note until this session ends")]
    fn add(&self, Parameters(Text { text }): Parameters<Text>) -> Result<String, String> {
        let mut notes = self.0.lock();
        if notes.len() + text.len() > MOST_NOTE_BYTES {
            return Err("The notebook holds at most 1 MiB.".into());
        }
        notes.extend(["- ", &text, "\n"]);
        Ok("Noted.".into())
    }

    #[tool(description = "Lists this session's notes")]
    fn list(&self) -> String {
        match self.0.lock().trim_end() {
            "" => "There are no notes yet.".into(),
            notes => notes.into(),
        }
    }
}

#[tool_handler(
    name = "notes",
    instructions = "A notebook that each session has to itself."
)]
impl ServerHandler for Notes {}

/// The child's name and entry: this same program, under a hidden command.
pub(super) fn child() -> io::Result<(String, ServerConfig)> {
    let server = ServerConfig {
        command: Some(env::current_exe()?.display().to_string()),
        args: vec![CHILD_COMMAND.into()],
        ..ServerConfig::default()
    };
    Ok(("notes".into(), server))
}

pub(super) async fn run_child() -> Outcome {
    let serving = Notes::default().serve(rmcp::transport::stdio()).await;
    serving
        .map_err(io::Error::other)?
        .waiting()
        .await
        .map_err(io::Error::other)?;
    Ok(())
}
