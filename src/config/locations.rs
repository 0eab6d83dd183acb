//! Where clients keep their files, and where a file's relative paths start.

use std::{
    env,
    path::{Path, PathBuf},
};

use crate::os;

const DEFAULT_FILES: [&str; 5] = [
    "trunkline.yaml",
    "trunkline.yml",
    "trunkline.json",
    "trunkline.toml",
    ".mcp.json",
];

/// Files that belong to a project, from its root.
const PROJECT_FILES: [(&str, &str); 9] = [
    ("Cursor", ".cursor/mcp.json"),
    ("VS Code", ".vscode/mcp.json"),
    ("Roo", ".roo/mcp.json"),
    ("Gemini CLI", ".gemini/settings.json"),
    ("Codex", ".codex/config.toml"),
    ("Zed", ".zed/settings.json"),
    ("Spring AI", "src/main/resources/application.yml"),
    ("Spring AI", "src/main/resources/application.yaml"),
    ("Spring AI", "src/main/resources/application.properties"),
];

const HOME_FILES: [(&str, &str); 7] = [
    ("Claude Code", ".claude.json"),
    ("Cursor", ".cursor/mcp.json"),
    ("Windsurf", ".codeium/windsurf/mcp_config.json"),
    ("Cline", ".cline/data/settings/cline_mcp_settings.json"),
    ("Gemini CLI", ".gemini/settings.json"),
    ("Codex", ".codex/config.toml"),
    ("Zed", ".config/zed/settings.json"),
];

/// Files under the platform's folder for application settings.
const SETTINGS_FILES: [(&str, &str); 4] = [
    ("Claude Desktop", "Claude/claude_desktop_config.json"),
    ("VS Code", "Code/User/mcp.json"),
    (
        "Cline",
        "Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json",
    ),
    (
        "Roo",
        "Code/User/globalStorage/rooveterinaryinc.roo-cline/settings/mcp_settings.json",
    ),
];

/// The file that is used in `folder` when none is named.
pub(crate) fn default_file(folder: &Path) -> Option<PathBuf> {
    let mut candidates = DEFAULT_FILES.iter().map(|name| folder.join(name));
    candidates.find(|path| path.is_file())
}

/// The clients' files that exist for this folder and this user, each with its client's name.
pub(crate) fn client_files() -> Vec<(&'static str, PathBuf)> {
    let project = PROJECT_FILES.map(|(client, path)| (client, PathBuf::from(path)));
    let all = project.into_iter().chain(user_files());
    all.filter(|(_, path)| path.is_file()).collect()
}

fn user_files() -> Vec<(&'static str, PathBuf)> {
    let Some(home) = env::home_dir() else {
        return Vec::new();
    };
    let settings = os::settings_folder(&home);
    let in_home = HOME_FILES.map(|(client, path)| (client, home.join(path)));
    let in_settings = SETTINGS_FILES.map(|(client, path)| (client, settings.join(path)));
    in_home.into_iter().chain(in_settings).collect()
}

pub(super) fn current_folder() -> PathBuf {
    env::current_dir().unwrap_or_else(|_| ".".into())
}

/// The project that a file belongs to. For a user's own file, or a pipe, it is the current folder.
///
/// Symlinks are not followed: a ConfigMap's target changes with every update.
pub(super) fn project_root(file: &Path) -> PathBuf {
    let file = resolve(&current_folder(), file);
    if !file.is_file() || user_files().iter().any(|(_, path)| *path == file) {
        return current_folder();
    }
    let folder = file.parent().unwrap_or(&file);
    let nesting = PROJECT_FILES
        .iter()
        .filter_map(|(_, path)| Path::new(path).parent())
        .find(|inner| folder.ends_with(inner))
        .map_or(0, |inner| inner.components().count());
    folder.ancestors().nth(nesting).unwrap_or(folder).into()
}

/// `path` made absolute from `root`, with `~` as the home folder.
pub(super) fn resolve(root: &Path, path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    let joined = match (path.strip_prefix("~"), env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => root.join(path),
    };
    joined.components().collect()
}
