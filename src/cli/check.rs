//! `trunkline check`.

use std::sync::Arc;

use clap::Args;
use serde::Serialize;

use super::{
    Failure, Outcome,
    setup::{self, Servers},
    terminal::{self, counted},
};
use crate::{
    Error,
    config::{Files, Period},
    gateway::sealer_and_cluster,
    observe::{Observer, ServerState, ServerStatus},
};

#[derive(Args)]
pub(super) struct Options {
    #[command(flatten)]
    servers: Servers,
    /// Only read the configuration, and start no server
    #[arg(long)]
    offline: bool,
    /// How long each server may take to start, such as 20s [default: its startupTimeout]
    #[arg(long, value_name = "TIME")]
    timeout: Option<Period>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// One server's line of the report.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Finding {
    name: String,
    /// `up`, `down` or `disabled`, and `valid` for one that was not started.
    state: &'static str,
    transport: Option<&'static str>,
    revision: Option<&'static str>,
    tools: Option<usize>,
    prompts: Option<usize>,
    resources: Option<usize>,
    startup_ms: Option<u128>,
    error: Option<String>,
    stderr: Vec<String>,
    withheld: Vec<String>,
}

pub(super) async fn run(options: Options, observer: &Arc<Observer>) -> Outcome {
    let setup = options.servers.setup()?;
    let mut config = setup.load(&mut Files::default())?;
    sealer_and_cluster(&config.gateway)?;
    let mut findings = Vec::new();
    for (name, server) in &mut config.mcp_servers {
        server.startup_timeout = options.timeout.unwrap_or(server.startup_timeout);
        let (state, error) = match (server.disabled, &server.unusable) {
            (true, _) => ("disabled", None),
            (_, Some(reason)) => ("down", Some(reason.clone())),
            (_, None) => ("valid", None),
        };
        findings.push(Finding {
            name: name.clone(),
            state,
            error,
            ..Finding::default()
        });
        server.disabled |= options.offline;
    }
    // A gateway that is already running may have the real port.
    let listen = config.gateway.listen.clone();
    config.gateway.listen = format!("{}0", listen.trim_end_matches(|c: char| c.is_ascii_digit()));
    let checking = setup.briefly(config, observer, async |gateway| {
        match gateway.bind().await {
            // The address may be that of the machine which the file is meant for.
            Ok(_) | Err(Error::Bind { .. }) => {}
            Err(Error::Unprotected(_)) => return Err(Error::Unprotected(listen).into()),
            Err(error) => return Err(error.into()),
        }
        setup::settle(gateway).await;
        Ok(gateway.status().servers)
    });
    for status in checking.await? {
        let tried = Finding::of(status, observer);
        match findings
            .iter_mut()
            .find(|finding| finding.name == tried.name)
        {
            Some(finding) if finding.state == "disabled" || options.offline => {}
            Some(finding) => *finding = tried,
            None => findings.push(tried),
        }
    }

    if options.json {
        terminal::print_json(&serde_json::json!({ "servers": findings }))?;
    } else {
        terminal::print(&report(&findings))?;
    }
    match findings
        .iter()
        .filter(|finding| finding.state == "down")
        .count()
    {
        0 => Ok(()),
        down => Err(Failure::Explained(format!(
            "{down} of {} failed",
            counted(findings.len(), "server")
        ))),
    }
}

impl Finding {
    fn of(status: ServerStatus, observer: &Observer) -> Self {
        let up = status.state == ServerState::Up;
        let mask = |text: &String| observer.mask(text).into_owned();
        Self {
            state: if up { "up" } else { "down" },
            transport: status.transport,
            revision: status.revision,
            tools: up.then_some(status.tools.len()),
            prompts: up.then_some(status.prompts.len()),
            resources: up.then_some(status.resources.len() + status.templates.len()),
            startup_ms: status.startup.filter(|_| up).map(|time| time.as_millis()),
            error: status.last_error.as_ref().map(mask),
            stderr: status
                .last_stderr
                .iter()
                .filter(|_| !up)
                .map(mask)
                .collect(),
            withheld: status.withheld.iter().map(mask).collect(),
            name: status.name,
        }
    }

    fn row(&self) -> [String; 8] {
        fn cell(value: Option<impl ToString>) -> String {
            value.map_or_else(|| "-".into(), |value| value.to_string())
        }
        [
            self.name.clone(),
            self.state.into(),
            cell(self.transport),
            cell(self.revision),
            cell(self.tools),
            cell(self.prompts),
            cell(self.resources),
            cell(self.startup_ms.map(|millis| format!("{millis} ms"))),
        ]
    }
}

fn report(findings: &[Finding]) -> String {
    let headings = [
        "SERVER",
        "STATE",
        "TRANSPORT",
        "REVISION",
        "TOOLS",
        "PROMPTS",
        "RESOURCES",
        "START-UP",
    ];
    let mut rows = vec![headings.map(String::from)];
    rows.extend(findings.iter().map(Finding::row));
    let mut report = terminal::table(&rows);
    for finding in findings {
        let causes = finding.error.iter().map(|cause| format!("\n  {cause}"));
        let stderr = finding
            .stderr
            .iter()
            .map(|line| format!("\n  stderr | {line}"));
        let withheld = finding
            .withheld
            .iter()
            .map(|tool| format!("\n  withheld: {tool}"));
        let details: String = causes.chain(stderr).chain(withheld).collect();
        if !details.is_empty() {
            report += &format!("\n\n{}:{details}", finding.name);
        }
    }
    report
}
