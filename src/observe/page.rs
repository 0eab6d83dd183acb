//! The status page's files, which the binary carries.

const SCRIPT: &str = "text/javascript; charset=utf-8";

/// The content type and text of the file at `path`.
pub(super) fn file(path: &str) -> Option<(&'static str, &'static str)> {
    Some(match path {
        "/" => ("text/html; charset=utf-8", include_str!("page/index.html")),
        "/page.css" => ("text/css; charset=utf-8", include_str!("page/page.css")),
        "/icon.svg" => ("image/svg+xml", include_str!("page/icon.svg")),
        "/page.js" => (SCRIPT, include_str!("page/page.js")),
        "/catalog.js" => (SCRIPT, include_str!("page/catalog.js")),
        "/dom.js" => (SCRIPT, include_str!("page/dom.js")),
        "/plots.js" => (SCRIPT, include_str!("page/plots.js")),
        "/servers.js" => (SCRIPT, include_str!("page/servers.js")),
        _ => return None,
    })
}
