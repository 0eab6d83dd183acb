//! `trunkline login`.

use std::{
    env,
    process::{Command, Stdio},
    sync::Arc,
    time::Duration,
};

use clap::Args;

use super::{Failure, Outcome, setup::Servers, terminal};
use crate::{
    config::Files,
    observe::Observer,
    os,
    upstream::oauth::{Client, Login, OAuthError},
};

const PATIENCE: Duration = Duration::from_secs(10 * 60);

#[derive(Args)]
pub(super) struct Options {
    /// The server's name in the configuration
    server: String,
    /// A scope to ask for, beside the usual ones and those held
    #[arg(long, value_name = "SCOPE", allow_hyphen_values = true)]
    scope: Vec<String>,
    /// Only print the address to visit
    #[arg(long)]
    no_browser: bool,
    /// Forget the server's tokens
    #[arg(long, conflicts_with_all = ["scope", "no_browser"])]
    logout: bool,
    #[command(flatten)]
    servers: Servers,
}

pub(super) async fn run(options: Options, observer: &Arc<Observer>) -> Outcome {
    let config = options.servers.setup()?.load(&mut Files::default())?;
    observer.learn_secrets(config.secrets());
    let name = &options.server;
    let explain = |cause: &str| Failure::Explained(format!("server {name}: {cause}"));
    let failed = |error: OAuthError| explain(&error.to_string());
    let server = config.mcp_servers.get(name).ok_or_else(|| {
        let names: Vec<_> = config.mcp_servers.keys().map(String::as_str).collect();
        explain(&format!(
            "it is not configured; the servers are: {}",
            names.join(", ")
        ))
    })?;
    if let Some(reason) = &server.unusable {
        return Err(explain(reason));
    }
    let url = server.url.as_ref().ok_or_else(|| {
        explain("it has no `url`; a stdio server takes its credentials from `env`")
    })?;
    let client = Client::new(
        name,
        url,
        server.oauth.as_ref(),
        config.gateway.token_file.as_deref(),
    );

    if options.logout {
        let had_login = client.log_out().await.map_err(failed)?;
        terminal::note(if had_login {
            "Logged out."
        } else {
            "There was no login."
        });
        return Ok(());
    }
    let mut headers = server.headers.keys().chain(server.forward.headers.keys());
    if headers.any(|header| header.eq_ignore_ascii_case("authorization")) {
        return Err(explain(
            "its Authorization header would be sent in place of a login; remove that first",
        ));
    }
    let login = Login::begin(client, &options.scope).await.map_err(failed)?;
    terminal::note(&format!("To log in to {name}, visit:"));
    terminal::print(login.url())?;
    if !options.no_browser {
        open_browser(login.url());
    }
    let finished = tokio::time::timeout(PATIENCE, login.finish()).await;
    let scopes = finished
        .map_err(|_| explain("the browser did not come back; run the command again"))?
        .map_err(failed)?;
    terminal::note(&match scopes.join(" ").as_str() {
        "" => "Logged in.".into(),
        scopes => format!("Logged in, with the scopes {scopes}."),
    });
    Ok(())
}

/// Uses no shell, since the server chose the URL.
fn open_browser(url: &str) {
    let mut command = Command::new(env::var_os("BROWSER").unwrap_or(os::BROWSER.into()));
    command
        .arg(url)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    if let Err(error) = command.spawn() {
        tracing::debug!(%error, "no browser was opened");
    }
}
