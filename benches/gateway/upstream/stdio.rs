//! The upstream as a child process.

use std::io::{self, BufRead, BufReader, BufWriter, Write};

use super::{Answer, Persona, Server, error};
use crate::{Result, setup::Back};

/// Serves until its input ends. It blocks, since nothing else runs in this process.
pub fn serve(back: Back, tools: usize) -> Result<()> {
    let server = Server::default();
    let persona = Persona {
        back,
        tools,
        seed: 0,
    };
    let mut input = BufReader::with_capacity(1 << 16, io::stdin());
    let mut output = BufWriter::with_capacity(1 << 16, io::stdout());
    let mut line = String::new();
    while input.read_line(&mut line)? > 0 {
        let answer = match serde_json::from_str(&line) {
            Ok(message) => server.answer(persona, &message),
            Err(cause) => Answer::Refused(400, error(None, -32700, &cause.to_string())),
        };
        match answer {
            Answer::Accepted => {}
            Answer::Done(notices, result) => {
                for message in notices.iter().chain([&result]) {
                    writeln!(output, "{message}")?;
                }
            }
            Answer::Refused(_, message) | Answer::Listening(message, _) => {
                writeln!(output, "{message}")?;
            }
        }
        if input.buffer().is_empty() {
            output.flush()?;
        }
        line.clear();
    }
    Ok(())
}
