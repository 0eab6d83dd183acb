//! `trunkline health`: a probe for images that have no curl.

use std::time::Duration;

use clap::Args;

use super::{
    Failure, Outcome,
    setup::{ConfigFiles, address},
    terminal,
};
use crate::{config::Config, upstream::explain};

const TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Args)]
pub(super) struct Options {
    /// The gateway's admin address [default: gateway.admin of --config, else 127.0.0.1:8391]
    #[arg(long, env = "TRUNKLINE_ADMIN", value_name = "ADDR", value_parser = address_or_url)]
    admin: Option<String>,
    /// Ask whether the gateway is ready, and not only alive
    #[arg(long)]
    ready: bool,
    #[command(flatten)]
    files: ConfigFiles,
}

fn address_or_url(text: &str) -> Result<String, &'static str> {
    address(text.trim_start_matches("http://").trim_end_matches('/'))
}

pub(super) async fn run(options: Options) -> Outcome {
    let admin = match options.admin {
        Some(admin) => admin,
        None => Config::load(options.files.named())?.gateway.admin,
    };
    let address = match admin.rsplit_once(':') {
        Some(("0.0.0.0", port)) => format!("127.0.0.1:{port}"),
        Some(("[::]", port)) => format!("[::1]:{port}"),
        _ => admin,
    };
    let url = format!(
        "http://{address}/{}",
        if options.ready { "readyz" } else { "healthz" }
    );
    let probe = async {
        // The admin port is plain HTTP, and a minimal image may have no root certificates.
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        client.timeout(TIMEOUT).build()?.get(&url).send().await
    };
    match probe.await {
        Ok(reply) if reply.status().is_success() => Ok(terminal::print("ok")?),
        Ok(reply) => Err(Failure::Explained(format!(
            "{url} answered {}",
            reply.status()
        ))),
        Err(error) => Err(Failure::Explained(format!(
            "no answer from {url}: {}; is the gateway running, with this --admin address?",
            explain(&error.without_url())
        ))),
    }
}
