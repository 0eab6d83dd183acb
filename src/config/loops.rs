//! Keeps a gateway from being its own server.
//!
//! A client's file often has an entry for the gateway that is serving that same file.

use std::{
    env,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    path::{Path, PathBuf},
};

use url::Url;

use super::{Config, Secret, ServerConfig, default_file, locations};
use crate::urls::{address_of, is_local};

/// Tells a child which files the gateways above it are serving.
const PARENT: &str = "TRUNKLINE_PARENT";

impl Config {
    /// Leaves out the entries that lead back to a gateway on `files`, and returns their names.
    /// Without `listening`, the configured address belongs to some other gateway.
    pub(crate) fn leave_out_self(&mut self, files: &[PathBuf], listening: bool) -> Vec<String> {
        let gateway = &self.gateway;
        let is_self = |server: &ServerConfig| {
            let url = server.url.as_deref().and_then(|url| Url::parse(url).ok());
            starts_gateway_on(server, files)
                || url.is_some_and(|url| {
                    listening && points_at(&url, &gateway.listen, gateway.public_url.as_deref())
                })
        };
        let left_out = self.mcp_servers.extract_if(.., |_, server| is_self(server));
        left_out.map(|(name, _)| name).collect()
    }

    /// Marks the children, so that a gateway started through a wrapper script can tell that it
    /// would repeat one above it. Returns false if this gateway is such a repeat.
    pub(crate) fn mark_lineage(&mut self, files: &[PathBuf]) -> bool {
        let files: Vec<_> = files.iter().map(|file| identity(file)).collect();
        let own = format!(
            "{:x}",
            BuildHasherDefault::<DefaultHasher>::new().hash_one(&files)
        );
        let above = env::var(PARENT).unwrap_or_default();
        let lineage = Secret(format!("{above} {own}.").trim_start().into());
        for server in self
            .mcp_servers
            .values_mut()
            .filter(|server| server.command.is_some())
        {
            server.env.insert(PARENT.into(), Some(lineage.clone()));
        }
        files.is_empty() || !above.contains(&own)
    }
}

/// A file's path, the same however it was written. The last step is not followed, because a
/// ConfigMap's target changes with every update.
fn identity(file: &Path) -> PathBuf {
    let file = locations::resolve(&locations::current_folder(), file);
    let folder = file.parent().and_then(|folder| folder.canonicalize().ok());
    folder
        .zip(file.file_name())
        .map_or(file.clone(), |(folder, name)| folder.join(name))
}

fn starts_gateway_on(server: &ServerConfig, files: &[PathBuf]) -> bool {
    let Some(program) = server.command.as_deref().map(Path::new) else {
        return false;
    };
    let is_gateway = program.file_stem().is_some_and(|name| name == "trunkline")
        || env::current_exe().is_ok_and(|own| own == program);
    let arguments = || {
        server
            .args
            .iter()
            .flat_map(|argument| argument.splitn(2, '='))
    };
    if !is_gateway || !arguments().any(|argument| argument == "serve") {
        return false;
    }
    let cwd = server.cwd.clone().unwrap_or_default();
    let variable = server.env.get("TRUNKLINE_CONFIG").and_then(Option::as_ref);
    let mut named: Vec<_> = arguments()
        .zip(arguments().skip(1))
        .filter_map(|(flag, value)| matches!(flag, "--config" | "-c").then_some(value))
        .chain(variable.map(|value| value.0.as_str()))
        .map(|file| locations::resolve(&cwd, file))
        .collect();
    if named.is_empty() && !arguments().any(|argument| matches!(argument, "--" | "--demo")) {
        // It would take whichever file its client's folder holds, or fail for want of one.
        let Some(file) = default_file(&cwd) else {
            return true;
        };
        named.push(file);
    }
    let is_ours = |file: &PathBuf| files.iter().any(|own| identity(own) == identity(file));
    named.iter().any(is_ours)
}

fn points_at(url: &Url, listen: &str, public_url: Option<&str>) -> bool {
    let is_here = |host| is_local(host) || address_of(host).is_some_and(|it| it.is_unspecified());
    let host = url.host_str().unwrap_or_default();
    let on_listener = listen.rsplit_once(':').is_some_and(|(own_host, port)| {
        port.parse().ok() == url.port_or_known_default()
            && (host == own_host || (is_here(host) && is_here(own_host)))
    });
    let under_public = public_url
        .and_then(|base| url.as_str().strip_prefix(base.trim_end_matches('/')))
        .is_some_and(|path| {
            ["/mcp", "/sse", "/servers/", "/profiles/"]
                .iter()
                .any(|own| path.starts_with(own))
        });
    on_listener || under_public
}
