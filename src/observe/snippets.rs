//! What to paste into each client to reach the gateway.

use serde::Serialize;

#[derive(Serialize)]
pub(crate) struct Snippet {
    pub(crate) client: &'static str,
    /// The file that the text belongs in. Without one, the text is a shell command.
    pub(crate) file: Option<&'static str>,
    /// One line.
    pub(crate) text: String,
}

/// `endpoint` is the whole URL, with `/mcp`.
pub(crate) fn snippets(endpoint: &str) -> Vec<Snippet> {
    let word = shlex::try_quote(endpoint).unwrap_or_default();
    let url = serde_json::Value::from(endpoint);
    let snippet = |client, file, text| Snippet { client, file, text };
    vec![
        snippet(
            "Claude Code",
            None,
            format!("claude mcp add --transport http trunkline {word}"),
        ),
        snippet(
            "Codex",
            None,
            format!("codex mcp add trunkline --url {word}"),
        ),
        snippet(
            "Gemini CLI",
            None,
            format!("gemini mcp add --transport http trunkline {word}"),
        ),
        snippet(
            "Cursor",
            Some(".cursor/mcp.json"),
            format!(r#"{{"mcpServers": {{"trunkline": {{"url": {url}}}}}}}"#),
        ),
        snippet(
            "VS Code",
            Some(".vscode/mcp.json"),
            format!(r#"{{"servers": {{"trunkline": {{"type": "http", "url": {url}}}}}}}"#),
        ),
    ]
}
