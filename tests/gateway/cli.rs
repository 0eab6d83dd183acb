//! The commands, run as a person would run them.

mod call;
mod check;
mod serve;

use std::process::Stdio;

use serde_json::Value;
use tokio::{io::AsyncWriteExt, process::Command};

use crate::{config::Folder, support::within};

const PROGRAM: &str = env!("CARGO_BIN_EXE_trunkline");

/// What a finished command left.
#[derive(Debug)]
struct Ran {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Ran {
    #[track_caller]
    fn succeeded(&self) -> &str {
        assert_eq!(self.code, 0, "{self:?}");
        self.stdout.trim_end()
    }

    #[track_caller]
    fn failed_with(&self, words: &str) {
        assert!(self.code == 1 && self.stderr.contains(words), "{self:?}");
    }

    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{self:?}"))
    }
}

impl Folder {
    /// A folder whose default file has this configuration.
    fn with(config: Value) -> Self {
        let folder = Self::new();
        folder.write(".mcp.json", config.to_string());
        folder
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(PROGRAM);
        command
            .args(arguments)
            .current_dir(&self.0)
            .env_clear()
            .kill_on_drop(true);
        command
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", self.path("home"));
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    async fn run(&self, arguments: &[&str]) -> Ran {
        finish(&mut self.command(arguments), "").await
    }
}

async fn finish(command: &mut Command, input: &str) -> Ran {
    let mut child = command.spawn().unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(input.as_bytes())
        .await
        .unwrap();
    let output = within("the command to end", child.wait_with_output())
        .await
        .unwrap();
    Ran {
        code: output.status.code().unwrap(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

#[tokio::test]
async fn schema_and_completions_are_printed() {
    let folder = Folder::new();
    assert_eq!(
        folder.run(&["schema"]).await.json(),
        trunkline::config::Config::json_schema()
    );
    for shell in ["bash", "zsh", "fish"] {
        assert!(
            folder
                .run(&["completions", shell])
                .await
                .succeeded()
                .contains("offline")
        );
    }
}

#[tokio::test]
async fn the_manual_has_every_flag_and_variable() {
    let manual = include_str!("../../docs/cli.md");
    let folder = Folder::new();
    let overview = folder.run(&["--help"]).await.stdout;
    let listed = overview
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1);
    let commands = listed.map_while(|line| line.split_whitespace().next());
    for command in commands.filter(|command| *command != "help") {
        let help = folder.run(&["help", command]).await;
        let words = help
            .succeeded()
            .split(|c: char| !c.is_alphanumeric() && !"-_".contains(c));
        for word in words
            .filter(|word| word.starts_with("--") || word.starts_with("TRUNKLINE_"))
            .chain([command])
        {
            assert!(
                manual.contains(word),
                "docs/cli.md lacks {word}, of {command}"
            );
        }
    }
}
