//! The binary's log: one line an event on stderr, readable or JSON, with secrets masked.

use std::{
    fmt::{self, Write as _},
    io::{self, IsTerminal, Write as _},
    sync::Arc,
    time::Duration,
};

use serde_json::{Map, Value};
use tracing::{
    Event, Level, Subscriber,
    field::{Field, Visit},
    level_filters::LevelFilter,
};
use tracing_subscriber::{Layer, filter::Targets, layer::Context, prelude::*};

use super::{
    Observer,
    outlet::{Outlet, Patience},
    secrets::Secrets,
};

const PATIENCE: Patience = Patience {
    backlog: 4 << 20,
    flush: Duration::from_secs(2),
};
const CHILD: &str = "trunkline::child";

/// How log lines are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    /// For people.
    #[default]
    Text,
    /// One object a line.
    Json,
}

/// Sends this process's events to stderr. Libraries are heard from `warn` up: below that they
/// print tokens that the gateway has not seen yet.
pub(crate) fn init(observer: &Arc<Observer>, format: Format, level: impl Into<LevelFilter>) {
    let level = level.into();
    let filter = Targets::new()
        .with_default(level.min(LevelFilter::WARN))
        .with_target("trunkline", level);
    let plain = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    let style = Style {
        format,
        colour: io::stderr().is_terminal() && !plain,
    };
    match Outlet::open("log", PATIENCE, move |lines, refused| {
        write(style, lines, refused)
    }) {
        Ok(outlet) => {
            let outlet = observer.log.get_or_init(|| Arc::new(outlet)).clone();
            let lines = Lines {
                style,
                outlet,
                secrets: observer.secrets.clone(),
            };
            // An earlier subscriber stays.
            tracing_subscriber::registry()
                .with(filter)
                .with(lines)
                .try_init()
                .ok();
        }
        Err(error) => {
            eprintln!("trunkline: there will be no log, since its thread can't start: {error}")
        }
    }
}

/// A failed write to stderr has nowhere to be reported.
fn write(style: Style, lines: &[u8], refused: u64) {
    io::stderr().write_all(lines).ok();
    if refused > 0 {
        let message = format!("{refused} log lines were dropped, since stderr was not being read");
        let fields = Map::from_iter([("message".to_owned(), message.into())]);
        writeln!(
            io::stderr(),
            "{}",
            style.line(Level::WARN, module_path!(), fields)
        )
        .ok();
    }
}

struct Lines {
    style: Style,
    outlet: Arc<Outlet>,
    secrets: Arc<Secrets>,
}

impl<S: Subscriber> Layer<S> for Lines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut fields = MaskedFields {
            secrets: &self.secrets,
            values: Map::new(),
        };
        event.record(&mut fields);
        let metadata = event.metadata();
        let line = self
            .style
            .line(*metadata.level(), metadata.target(), fields.values);
        self.outlet.send(line.as_bytes());
    }
}

/// Masks each value before it is escaped, since escaping would disguise a secret.
struct MaskedFields<'a> {
    secrets: &'a Secrets,
    values: Map<String, Value>,
}

impl Visit for MaskedFields<'_> {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.values
            .insert(field.name().into(), self.secrets.mask(value).into());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.values.insert(field.name().into(), value.into());
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.values.insert(field.name().into(), value.into());
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.values.insert(field.name().into(), value.into());
    }
}

#[derive(Clone, Copy)]
struct Style {
    format: Format,
    colour: bool,
}

impl Style {
    fn line(self, level: Level, target: &str, mut fields: Map<String, Value>) -> String {
        let time = format!("{:.3}", jiff::Timestamp::now());
        if self.format == Format::Json {
            let head = [
                ("time", time.as_str()),
                ("level", level.as_str()),
                ("target", target),
            ];
            for (index, (key, value)) in head.into_iter().enumerate() {
                fields.shift_insert(index, key.into(), value.into());
            }
            return Value::Object(fields).to_string();
        }

        let hue = match level {
            Level::ERROR => "31",
            Level::WARN => "33",
            Level::INFO => "32",
            _ => "34",
        };
        let mut line = self.paint("2", &time) + &self.paint(hue, &format!(" {level:>5}"));
        if let Some(server) = fields.shift_remove("server") {
            // The bar marks a server's own words, which could otherwise pass for the gateway's.
            let mark = if target == CHILD { " |" } else { ":" };
            line += &self.paint("36", &format!(" {}{mark}", shown(&server)));
        }
        if let Some(message) = fields.shift_remove("message") {
            write!(line, " {}", shown(&message)).ok();
        }
        for (key, value) in &fields {
            line += &self.paint("2", &format!(" {key}="));
            line += &shown(value);
        }
        line
    }

    fn paint(self, code: &str, text: &str) -> String {
        if self.colour {
            format!("\x1b[{code}m{text}\x1b[0m")
        } else {
            text.into()
        }
    }
}

fn shown(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), printable)
}

/// Escapes what could start a line, drive a terminal or reorder the text around it.
pub(crate) fn printable(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (character.is_control() && character != '\t') {
            printable.extend(character.escape_default());
        } else {
            printable.push(character);
        }
    }
    printable
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_servers_words_stay_on_their_line() {
        let fields = json!({"message": "é\n\u{1b}[2J\u{9b}\u{202e}", "server": "files", "pid": 7});
        let style = Style {
            format: Format::Text,
            colour: false,
        };
        let line = style.line(Level::INFO, CHILD, fields.as_object().unwrap().clone());
        let (_, after_time) = line.split_once(' ').unwrap();
        assert_eq!(
            after_time,
            r" INFO files | é\n\u{1b}[2J\u{9b}\u{202e} pid=7"
        );
    }
}
