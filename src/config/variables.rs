//! `${...}` in values, in the spellings of every dialect.

use std::{collections::HashMap, env, path::MAIN_SEPARATOR_STR};

use super::{
    Files, Secret, locations, secrets,
    syntax::Source,
    tree::{Node, Value},
};

/// How deeply defaults and Spring properties may refer to others.
const DEEPEST: usize = 8;
const LONGEST: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    /// `${V}`, `${V:-default}`, `${env:V}`, `${file:path}`, `${input:id}` and the editors' names.
    Common,
    /// Gemini CLI: `$V` as well.
    Bare,
    /// `${V:default}`, where `V` may be another property.
    Spring,
    /// As `Common`, but what is unknown stays as written, for the child's own shell.
    Lenient,
}

/// Expands the values of one file.
pub(super) struct Variables<'a> {
    pub style: Style,
    pub source: &'a Source,
    pub files: &'a mut Files,
    /// The defaults of VS Code's `inputs`.
    pub inputs: HashMap<String, String>,
    /// Consulted after the environment: a server's own `env`, or Spring's other properties.
    pub fallbacks: HashMap<String, String>,
}

impl Variables<'_> {
    /// Expands all text under `node`. What can't be expanded becomes unusable, never empty.
    pub fn expand(&mut self, node: &mut Node) {
        if let Value::Text(text) = &node.value {
            let expanded = self.substitute(text, 0);
            node.value = expanded.map_or_else(Value::Unusable, Value::Text);
        }
        for child in node.children_mut() {
            self.expand(child);
        }
    }

    fn substitute(&mut self, text: &str, depth: usize) -> Result<String, String> {
        let mut output = String::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once('$') {
            if depth > DEEPEST || output.len() > LONGEST {
                return Err("variables refer to each other without end".into());
            }
            output.push_str(before);
            rest = after;
            if let Some(escaped) = after.strip_prefix("${") {
                output.push_str("${");
                rest = escaped;
            } else if let Some((reference, tail)) = self.split_reference(after)
                && let Some(value) = self.evaluate(reference, depth)?
            {
                output.push_str(&value);
                rest = tail;
            } else {
                output.push('$');
            }
        }
        output.push_str(rest);
        if output.contains(char::REPLACEMENT_CHARACTER) {
            return Err("this value is not valid UTF-8; save the file as UTF-8".into());
        }
        Ok(output)
    }

    /// Splits what follows a `$` into a reference and the text after it.
    fn split_reference<'t>(&self, text: &'t str) -> Option<(&'t str, &'t str)> {
        if let Some(inner) = text.strip_prefix('{') {
            let mut open = 1;
            let end = inner.bytes().take(4096).position(|byte| {
                open += i32::from(byte == b'{') - i32::from(byte == b'}');
                open == 0
            })?;
            return Some((&inner[..end], &inner[end + 1..]));
        }
        let tail = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        (self.style == Style::Bare).then(|| text.split_at(text.len() - tail.len()))
    }

    /// A reference's value, or nothing if it is no reference at all, like a shell's `${1}`.
    fn evaluate(&mut self, reference: &str, depth: usize) -> Result<Option<String>, String> {
        let spring = self.style == Style::Spring;
        let (name, default) = match reference.split_once(if spring { ":" } else { ":-" }) {
            Some((name, default)) => (name, Some(default)),
            None => (reference, None),
        };
        let found = match name.split_once(':') {
            None if spring => self.property(name, depth),
            None if is_name(name) || name == "/" => self.built_in(name),
            Some(("env", name)) => self.variable(name),
            Some(("file", path)) => {
                let path = self.substitute(path, depth + 1)?;
                self.file(&path)
            }
            Some(("input", id)) => self.input(id),
            Some(("command" | "config" | "workspaceFolder", _)) => Err(format!(
                "`${{{name}}}` is known only inside the editor; write its value instead"
            )),
            _ => return Ok(None),
        };
        match (found, default) {
            (Ok(value), Some(default)) if value.is_empty() && !spring => {
                self.substitute(default, depth + 1).map(Some)
            }
            (Err(_), Some(default)) => self.substitute(default, depth + 1).map(Some),
            (Err(_), None) if self.style == Style::Lenient => Ok(None),
            (Err(reason), None) => Err(reason),
            (Ok(value), _) => {
                if secrets::names_credential(name) || name.starts_with("file:") {
                    self.files.credentials.push(Secret(value.clone()));
                }
                Ok(Some(value))
            }
        }
    }

    fn built_in(&self, name: &str) -> Result<String, String> {
        let root = &self.source.root;
        let path = match name {
            "/" | "pathSeparator" => Some(MAIN_SEPARATOR_STR.into()),
            "userHome" => env::home_dir(),
            "workspaceFolder" | "workspaceRoot" => Some(root.clone()),
            "workspaceFolderBasename" => root.file_name().map(Into::into),
            "cwd" => Some(locations::current_folder()),
            "CLAUDE_PROJECT_DIR" if env::var_os(name).is_none() => Some(root.clone()),
            _ => None,
        };
        path.map_or_else(
            || self.variable(name),
            |path| Ok(path.display().to_string()),
        )
    }

    fn variable(&self, name: &str) -> Result<String, String> {
        let value = env::var(name)
            .ok()
            .or_else(|| self.fallbacks.get(name).cloned());
        value.ok_or_else(|| unset(name))
    }

    fn property(&mut self, name: &str, depth: usize) -> Result<String, String> {
        let from_environment = env::var(name).or_else(|_| env::var(shouted(name)));
        match (from_environment, self.fallbacks.get(name).cloned(), name) {
            (Ok(value), ..) => Ok(value),
            (_, Some(other), _) => self.substitute(&other, depth + 1),
            (_, _, "user.home") => self.built_in("userHome"),
            (_, _, "user.dir") => self.built_in("workspaceFolder"),
            _ => Err(unset(name)),
        }
    }

    fn input(&self, id: &str) -> Result<String, String> {
        let name = format!("TRUNKLINE_INPUT_{}", shouted(id));
        let value = env::var(&name)
            .ok()
            .or_else(|| self.inputs.get(id).cloned());
        value.ok_or_else(|| format!("the input `{id}` has no default; set the variable {name}"))
    }

    fn file(&mut self, path: &str) -> Result<String, String> {
        let path = locations::resolve(&self.source.root, path);
        match self.files.read(&path) {
            Ok(text) if text.trim().is_empty() => Err(format!("{} is empty", path.display())),
            Ok(text) => Ok(text.trim().into()),
            Err(error) => Err(format!("can't read {}: {error}", path.display())),
        }
    }
}

pub(super) fn unset(name: &str) -> String {
    format!("the variable {name} is not set")
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && text
            .chars()
            .all(|c| c.is_alphanumeric() || "_.".contains(c))
}

/// `api-key` as `API_KEY`.
fn shouted(name: &str) -> String {
    name.replace(|c: char| !c.is_alphanumeric(), "_")
        .to_uppercase()
}

/// The variables of an `envFile`, or the number of the first line that isn't one.
///
/// Values are literal, as in the editors. The dotenv crates substitute `$NAME`, which cuts a
/// password with a dollar sign short.
pub(super) fn parse_env_file(text: &str) -> Result<Vec<(String, String)>, usize> {
    let mut variables = Vec::new();
    let mut lines = text.lines().map(str::trim).zip(1_usize..);
    while let Some((line, number)) = lines.next() {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let assignment = line.strip_prefix("export ").unwrap_or(line);
        let (name, value) = assignment.split_once('=').ok_or(number)?;
        let value = match value.trim_start().split_at_checked(1) {
            Some((quote @ ("\"" | "'"), rest)) => {
                // NUL stands in for an escaped quote while the closing one is sought.
                let hide = |line: &str| line.replace(&format!("\\{quote}"), "\0");
                let mut parts = vec![hide(rest)];
                if rest.ends_with(quote) && !parts[0].contains(quote) {
                    // The backslash before the last quote ends a Windows path.
                    parts[0] = rest.into();
                }
                while !parts.last().is_some_and(|part| part.contains(quote)) {
                    parts.push(hide(lines.next().ok_or(number)?.0));
                }
                let joined = parts.join("\n");
                let inner = joined.split(quote).next().unwrap_or_default();
                match quote {
                    "\"" if !is_windows_path(inner) => {
                        inner.replace('\0', quote).replace("\\n", "\n")
                    }
                    _ => inner.replace('\0', quote),
                }
            }
            _ => value.split(" #").next().unwrap_or_default().trim().into(),
        };
        variables.push((name.trim().into(), value));
    }
    Ok(variables)
}

fn is_windows_path(text: &str) -> bool {
    text.starts_with(r"\\") || text.get(1..3) == Some(r":\")
}
