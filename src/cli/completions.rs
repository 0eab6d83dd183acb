//! `trunkline completions`.

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::{Cli, Outcome, terminal};

#[derive(Args)]
pub(super) struct Options {
    shell: Shell,
}

pub(super) fn run(options: &Options) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(options.shell, &mut Cli::command(), "trunkline", &mut script);
    Ok(terminal::print(&String::from_utf8_lossy(&script))?)
}
