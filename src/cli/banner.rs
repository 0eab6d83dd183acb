//! What `serve` says as it starts: where it is, how to connect, and how each server does.

use std::sync::Arc;

use futures_util::future::join_all;
use tokio::task;

use super::terminal::{self, counted};
use crate::{
    Gateway,
    observe::{Observer, ServerState, ServerStatus, logs, snippets},
};

pub(super) struct Banner {
    pub endpoint: Option<String>,
    pub admin: Option<String>,
    pub stdio: bool,
    pub authenticates: bool,
    pub format: logs::Format,
    pub observer: Arc<Observer>,
}

impl Banner {
    pub async fn show(self, gateway: Gateway) {
        let mut lines = vec![format!("Trunkline {}", env!("CARGO_PKG_VERSION"))];
        lines.extend(self.stdio.then(|| "Serving MCP on stdin and stdout".into()));
        lines.extend(
            self.endpoint
                .iter()
                .map(|url| format!("MCP endpoint: {url}")),
        );
        lines.extend(self.admin.iter().map(|url| format!("Admin: {url}")));
        if let (Some(endpoint), logs::Format::Text) = (&self.endpoint, self.format) {
            let rows = snippets(endpoint).into_iter().map(|snippet| {
                let place = snippet
                    .file
                    .map_or_else(String::new, |file| format!(" ({file})"));
                [format!("  {}{place}", snippet.client), snippet.text]
            });
            let table = terminal::table(&rows.collect::<Vec<_>>());
            let credentials = if self.authenticates {
                ", adding your key or login (Authorization: Bearer ...)"
            } else {
                ""
            };
            lines.push(format!("\nConnect a client{credentials}:\n{table}\n"));
        }
        let servers = gateway.status().servers;
        if servers.is_empty() {
            lines
                .push("No server is configured yet. Those added to the file start at once.".into());
        }
        self.say(lines).await;

        let reports = servers.iter().map(async |server| {
            gateway.settled(&server.name).await;
            self.say(gateway.status_of(&server.name).iter().map(state).collect())
                .await;
        });
        join_all(reports).await;
    }

    async fn say(&self, lines: Vec<String>) {
        if self.format == logs::Format::Json {
            for line in lines {
                tracing::info!("{}", line.trim());
            }
            return;
        }
        let text = self.observer.mask(&lines.join("\n")).into_owned();
        // Nobody may be reading stderr, and that must not hold up a thread that serves calls.
        task::spawn_blocking(move || terminal::note(&text))
            .await
            .ok();
    }
}

fn state(server: &ServerStatus) -> String {
    let name = &server.name;
    match server.state {
        ServerState::Starting => format!("  {name}: starting"),
        ServerState::Down => {
            let cause = server.last_error.as_deref().unwrap_or("no cause is known");
            format!("  {name}: down: {cause}")
        }
        ServerState::Up => {
            let link: Vec<_> = server
                .transport
                .into_iter()
                .chain(server.revision)
                .collect();
            format!(
                "  {name}: up ({}) with {}, {} and {}",
                link.join(", "),
                counted(server.tools.len(), "tool"),
                counted(server.prompts.len(), "prompt"),
                counted(server.resources.len() + server.templates.len(), "resource"),
            )
        }
    }
}
