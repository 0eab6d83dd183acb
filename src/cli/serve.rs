//! `trunkline serve`.

use std::{future, sync::Arc, time::Duration};

use clap::{Args, builder::BoolishValueParser};
use tokio::{io, net::TcpListener, time::timeout};

use super::{
    Failure, Outcome,
    banner::Banner,
    reload::Reloader,
    setup::{Servers, address, stopped},
};
use crate::{
    Gateway,
    config::Files,
    observe::{Observer, admin, logs},
    os::{Signal, Signals},
};

/// Supervisors often signal both a process and its group. A repeat this soon is the same request.
const ECHO: Duration = Duration::from_secs(1);
/// How long the last replies may take to leave once the calls have drained.
const LAST_WRITES: Duration = Duration::from_secs(1);

#[derive(Args)]
pub(super) struct Options {
    #[command(flatten)]
    servers: Servers,
    /// The MCP address, as HOST:PORT or a port on loopback [default: 127.0.0.1:8390]
    #[arg(long, env = "TRUNKLINE_LISTEN", value_name = "ADDR", value_parser = address)]
    listen: Option<String>,
    /// The address for probes, metrics and the status page [default: 127.0.0.1:8391]
    #[arg(long, env = "TRUNKLINE_ADMIN", value_name = "ADDR", value_parser = address)]
    admin: Option<String>,
    /// Serve one client on stdin and stdout. No port is opened without --listen or --admin
    #[arg(long, env = "TRUNKLINE_STDIO", value_parser = BoolishValueParser::new())]
    stdio: bool,
}

pub(super) async fn run(
    options: Options,
    observer: &Arc<Observer>,
    format: logs::Format,
) -> Outcome {
    let mut signals = Signals::new()?;
    let mut setup = options.servers.setup()?;
    setup.listening = !options.stdio || options.listen.is_some();
    setup.warn = |warning| tracing::warn!("{warning}");
    let with_admin = !options.stdio || options.admin.is_some();
    setup.listen = options.listen;
    setup.admin = options.admin;
    let mut files = Files::default();
    let config = setup.load(&mut files)?;
    let settings = config.gateway.clone();
    let gateway = setup.start(config, observer)?;

    let opening = async {
        let listener = match setup.listening {
            true => Some(gateway.bind().await?),
            false => None,
        };
        let admin = match with_admin {
            true => Some(open_admin(&settings.admin, &gateway, observer).await?),
            false => None,
        };
        Outcome::Ok((listener, admin))
    };
    let (listener, admin) = match opening.await {
        Ok(opened) => opened,
        Err(failure) => {
            gateway.shutdown().await;
            return Err(failure);
        }
    };
    let banner = Banner {
        endpoint: listener
            .as_ref()
            .map(|listener| format!("{}/mcp", listener.url())),
        admin,
        stdio: options.stdio,
        authenticates: settings.auth.as_ref().is_some_and(|auth| !auth.is_none()),
        format,
        observer: observer.clone(),
    };
    tokio::spawn(banner.show(gateway.clone()));
    let http = listener.map(|listener| tokio::spawn(listener.serve()));
    let mut stdio = options.stdio.then(|| {
        let gateway = gateway.clone();
        tokio::spawn(async move { gateway.serve_stdio(io::stdin(), io::stdout()).await })
    });

    let mut reloader = Reloader::new(setup, files, settings, gateway.clone(), observer.clone());
    let input_ended = async {
        match &mut stdio {
            Some(task) => drop(task.await),
            None => future::pending().await,
        }
    };
    let until_stopped = async {
        loop {
            tokio::select! {
                signal = signals.next() => if matches!(signal, Signal::Stop) { break },
                () = reloader.changed() => {}
            }
            reloader.reload().await;
        }
    };
    tokio::select! {
        () = input_ended => {}
        () = until_stopped => tracing::info!("stopping once the calls in flight have finished"),
    }

    let drain = async {
        gateway.shutdown().await;
        for task in [http, stdio]
            .into_iter()
            .flatten()
            .filter(|task| !task.is_finished())
        {
            timeout(LAST_WRITES, task).await.ok();
        }
    };
    tokio::select! {
        () = drain => Ok(()),
        () = insisted(&mut signals) => Err(Failure::Interrupted),
    }
}

/// Serves the admin listener for the rest of the process, and returns its URL.
async fn open_admin(address: &str, gateway: &Gateway, observer: &Arc<Observer>) -> Outcome<String> {
    let listener = TcpListener::bind(address).await.map_err(|error| {
        let remedy = "choose another address with --admin or `gateway.admin`";
        Failure::Explained(format!(
            "can't open the admin listener on {address}: {error}; {remedy}"
        ))
    })?;
    let url = format!("http://{}", listener.local_addr()?);
    let reporting = gateway.clone();
    let probed = gateway.clone();
    let status = move || reporting.status();
    let ready = move || probed.is_ready();
    tokio::spawn(admin::serve(listener, observer.clone(), status, ready));
    Ok(url)
}

/// Resolves on a second request to stop.
async fn insisted(signals: &mut Signals) {
    while timeout(ECHO, stopped(signals)).await.is_ok() {}
    stopped(signals).await;
}
