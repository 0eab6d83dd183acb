//! nginx at its best: one process, upstream keep-alive, no access log, and nothing on disk.

use tokio::process::Command;

use super::Launch;
use crate::{
    Result,
    setup::{Back, Setup},
    stage::Stage,
};

pub fn configure(command: &mut Command, stage: &Stage, setup: &Setup, port: u16) -> Result<Launch> {
    let upstream = stage.port(setup);
    let certificate = stage.certificate.display();
    let scheme = if setup.tls { "https" } else { "http" };
    // Buffering saves a write on a short chunked reply, and costs about 40% more on a large one.
    let buffering = if setup.back == Back::SseReplies {
        "on"
    } else {
        "off"
    };
    let config = format!(
        r#"
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events {{ worker_connections 8192; }}
http {{
    access_log off;
    keepalive_requests 1000000000;
    client_max_body_size 0;
    client_body_buffer_size 256k;
    proxy_request_buffering off;
    proxy_buffering {buffering};
    proxy_max_temp_file_size 0;
    proxy_buffer_size 64k;
    proxy_buffers 8 64k;
    proxy_http_version 1.1;
    proxy_set_header Connection "";
    proxy_ssl_verify on;
    proxy_ssl_name localhost;
    proxy_ssl_protocols TLSv1.3;
    proxy_ssl_trusted_certificate "{certificate}";

    # Never written to, but created at start, by default where only root may.
    client_body_temp_path temp;
    proxy_temp_path temp;
    fastcgi_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;

    upstream mcp {{
        server 127.0.0.1:{upstream};
        keepalive 64;
        keepalive_requests 1000000000;
    }}
    server {{
        listen 127.0.0.1:{port};
        location / {{ proxy_pass {scheme}://mcp; }}
    }}
}}
"#
    );
    command
        .args(["-e", "stderr", "-p"])
        .arg(stage.folder.path());
    command.arg("-c").arg(stage.write("nginx.conf", &config)?);
    Ok(Launch {
        path: Stage::path(setup, 0),
        ..Launch::default()
    })
}
