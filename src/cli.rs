//! The command line: one file a command.

mod banner;
mod call;
mod check;
mod client;
mod completions;
mod demo;
mod health;
mod lock;
mod login;
mod questions;
mod reload;
mod schema;
mod serve;
mod setup;
mod terminal;
mod tools;

use std::{io, process::ExitCode, sync::Arc, thread};

use clap::{Parser, Subcommand};
use tokio::runtime;
use tracing::{Level, level_filters::LevelFilter};

use crate::{
    config, gateway,
    observe::{Observer, logs},
    os,
};

/// One MCP endpoint in front of many MCP servers.
#[derive(Parser)]
#[command(name = "trunkline", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How much to log: off, error, warn, info, debug or trace [default: info for serve, else off]
    #[arg(
        long,
        global = true,
        env = "TRUNKLINE_LOG_LEVEL",
        value_name = "LEVEL",
        help_heading = "Logging"
    )]
    log_level: Option<LevelFilter>,
    /// How log lines are written
    #[arg(
        long,
        global = true,
        env = "TRUNKLINE_LOG_FORMAT",
        value_name = "FORMAT",
        default_value = "text",
        help_heading = "Logging"
    )]
    log_format: logs::Format,
}

#[derive(Subcommand)]
enum Command {
    /// Run the gateway
    Serve(serve::Options),
    /// Connect to each server and report how it does
    Check(check::Options),
    /// List the tools of a configuration or of a running gateway
    Tools(tools::Options),
    /// Call one tool and print its result
    Call(call::Options),
    /// Log in to a server that uses OAuth
    Login(login::Options),
    /// Record each tool's definition, so that a later change is withheld
    Lock(lock::Options),
    /// Print the configuration's JSON Schema
    Schema,
    /// Probe a running gateway, and exit with 0 if it is well
    Health(health::Options),
    /// Print a shell's completion script
    Completions(completions::Options),
    /// The stdio child of `serve --demo`
    #[command(name = demo::CHILD_COMMAND, hide = true)]
    DemoServer,
}

/// Why a command failed.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Config(#[from] config::Error),
    #[error(transparent)]
    Gateway(#[from] gateway::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("interrupted")]
    Interrupted,
    /// A cause and its remedy, ready to print.
    #[error("{0}")]
    Explained(String),
}

type Outcome<T = ()> = Result<T, Failure>;

/// Runs the command that this process was started with.
pub fn main() -> ExitCode {
    if let Some(code) = os::prepare() {
        return code;
    }
    let cli = Cli::parse();
    let observer = Arc::new(Observer::new());
    let usual_level = match cli.command {
        Command::Serve(_) => LevelFilter::INFO,
        // The other commands say for themselves what went wrong.
        _ => LevelFilter::OFF,
    };
    logs::init(
        &observer,
        cli.log_format,
        cli.log_level.unwrap_or(usual_level),
    );
    let logs_json = cli.log_format == logs::Format::Json && tracing::enabled!(Level::ERROR);
    let outcome = new_runtime().map_err(Failure::from).and_then(|runtime| {
        let outcome = runtime.block_on(cli.run(&observer));
        // A read of stdin can't be interrupted, so it is not waited for.
        runtime.shutdown_background();
        outcome
    });
    if let (Err(failure), true) = (&outcome, logs_json) {
        tracing::error!("{failure}");
    }
    observer.flush();
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // The reader, such as `head`, has what it wanted.
        Err(Failure::Io(error)) if error.kind() == io::ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(Failure::Interrupted) => ExitCode::from(130),
        Err(failure) => {
            if !logs_json {
                terminal::note(&format!("error: {}", observer.mask(&failure.to_string())));
            }
            ExitCode::FAILURE
        }
    }
}

impl Cli {
    async fn run(self, observer: &Arc<Observer>) -> Outcome {
        match self.command {
            Command::Serve(options) => serve::run(options, observer, self.log_format).await,
            Command::Check(options) => check::run(options, observer).await,
            Command::Tools(options) => tools::run(options, observer).await,
            Command::Call(options) => call::run(options, observer).await,
            Command::Login(options) => login::run(options, observer).await,
            Command::Lock(options) => lock::run(options, observer).await,
            Command::Schema => schema::run(),
            Command::Health(options) => health::run(options).await,
            Command::Completions(options) => completions::run(&options),
            Command::DemoServer => demo::run_child().await,
        }
    }
}

/// `available_parallelism` follows a container's CPU limit. One CPU needs no work stealing.
fn new_runtime() -> io::Result<runtime::Runtime> {
    let mut builder = match thread::available_parallelism().map_or(1, usize::from) {
        1 => runtime::Builder::new_current_thread(),
        _ => runtime::Builder::new_multi_thread(),
    };
    builder.enable_all().build()
}
