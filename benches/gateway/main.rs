//! Trunkline's cost beside nginx's, which forwards the same bytes and understands none of them.
//!
//! `cargo bench -- --help` lists the options, and `rows.rs` is the table of what is measured.
//! Needs Linux, two cores, `taskset`, `nginx`, and a hard limit of at least 11,000 open files.

mod client;
mod issuer;
mod load;
mod machine;
mod measure;
mod payload;
mod process;
mod report;
mod rows;
mod setup;
mod stage;
mod subject;
mod upstream;
mod work;

use std::{path::PathBuf, process::ExitCode, time::Duration};

use clap::{Parser, Subcommand};

use crate::{machine::Cores, report::Report};

/// Failures are only ever printed, so they stay untyped.
type Result<T, E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;

// The system allocator maps and faults in each large message, which would make the load the limit.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Measures Trunkline beside nginx and other gateways, and prints Markdown tables.
#[derive(Parser)]
struct Options {
    /// Runs only the rows whose names contain one of these.
    filters: Vec<String>,
    /// Prints the rows' names and runs nothing.
    #[arg(long)]
    list: bool,
    /// Rounds after the warm-up. Each figure is their median.
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// The length of a round, in milliseconds.
    #[arg(long, default_value_t = 500)]
    millis: u64,
    /// The binary to measure.
    #[arg(long, env = "TRUNKLINE_BIN", default_value = env!("CARGO_BIN_EXE_trunkline"))]
    trunkline: PathBuf,
    /// The baseline.
    #[arg(long, env = "NGINX_BIN", default_value = "nginx")]
    nginx: PathBuf,
    /// Also measures this binary of the `mcp-proxy` crate.
    #[arg(long, env = "MCP_PROXY_BIN")]
    mcp_proxy: Option<PathBuf>,
    /// Also measures this executable of the npm package `supergateway`.
    #[arg(long, env = "SUPERGATEWAY_BIN")]
    supergateway: Option<PathBuf>,
    /// Also measures this binary of agentgateway.
    #[arg(long, env = "AGENTGATEWAY_BIN")]
    agentgateway: Option<PathBuf>,
    /// Cargo passes this to every benchmark.
    #[arg(long = "bench", hide = true)]
    _bench: bool,
    #[command(subcommand)]
    role: Option<Role>,
}

impl Options {
    fn round(&self) -> Duration {
        Duration::from_millis(self.millis)
    }

    fn selects(&self, row: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|filter| row.contains(filter))
    }
}

/// What this binary does when the benchmark starts it again as a server.
#[derive(Subcommand)]
enum Role {
    #[command(hide = true)]
    HttpUpstream,
    #[command(hide = true)]
    StdioUpstream { back: setup::Back, tools: usize },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let options = Options::parse();
    let outcome = match options.role {
        Some(Role::HttpUpstream) => upstream::http::serve().await,
        Some(Role::StdioUpstream { back, tools }) => upstream::stdio::serve(back, tools),
        None => run(&options).await,
    };
    if let Err(error) = outcome {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

async fn run(options: &Options) -> Result<()> {
    let mut rows = rows::all();
    rows.retain(|row| options.selects(row.name));
    if rows.is_empty() {
        return Err("no row has such a name; --list prints them".into());
    }
    if options.list {
        for row in &rows {
            println!("{}", row.name);
        }
        return Ok(());
    }

    let cores = Cores::claim()?;
    let mut report = Report::new(options);
    for row in &rows {
        eprintln!("{}", row.name);
        if let Err(error) = measure::row(row, options, cores, &mut report).await {
            report.fail(row.name, &error.to_string());
        }
    }
    println!("{}\n{report}", machine::describe(options)?);
    match report.failures() {
        0 => Ok(()),
        count => Err(format!("{count} measurements failed").into()),
    }
}
