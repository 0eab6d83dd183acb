//! Output for people. Results go to stdout, and all else to stderr.

use std::io::{self, IsTerminal, Write};

use serde::Serialize;

use crate::observe::logs;

/// Writes a line of results. A terminal is spared control characters; a pipe gets the text as it is.
pub(super) fn print(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    if stdout.is_terminal() {
        writeln!(stdout, "{}", printable(text))
    } else {
        writeln!(stdout, "{text}")
    }
}

pub(super) fn print_json(value: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string_pretty(value)?)
}

/// Writes a line on stderr.
pub(super) fn note(text: &str) {
    prompt(&format!("{text}\n"));
}

/// Writes on stderr in one piece, so that no log line lands inside it.
pub(super) fn prompt(text: &str) {
    // A failure has nowhere to be reported.
    io::stderr().write_all(printable(text).as_bytes()).ok();
}

/// Escapes what would let a server's text drive the terminal.
fn printable(text: &str) -> String {
    let text = text.replace("\r\n", "\n");
    let lines: Vec<_> = text.split('\n').map(logs::printable).collect();
    lines.join("\n")
}

/// Rows in aligned columns.
pub(super) fn table<const N: usize>(rows: &[[String; N]]) -> String {
    let widest = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: [usize; N] = std::array::from_fn(|column| widest(column).unwrap_or(0).min(80));
    let lines = rows.iter().map(|row| {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:width$}"));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// `1 tool`, `2 tools`.
pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
