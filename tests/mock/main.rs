//! The mock server as a stdio child: `mock DIRECTORY`. The tests serve the same one over HTTP.

#![expect(clippy::unwrap_used, reason = "a broken mock should stop its test")]

pub mod server;

use std::{env, process, time::Duration};

use serde_json::json;
use server::{Home, Link};
use tokio::{
    io::{self, AsyncBufReadExt, AsyncWriteExt, BufReader},
    signal::unix::{SignalKind, signal},
    sync::mpsc,
};

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let home = Home(env::args_os().nth(1).unwrap().into());
    let switches = home.switches();
    let mut announcements = signal(SignalKind::user_defined1()).unwrap();
    let _ignored = switches.linger.then(|| signal(SignalKind::terminate()));
    let (link, output) = Link::open(&home, process::id().to_string());
    if switches.fail_start {
        eprintln!("mock: the database is missing");
        process::exit(3);
    }
    tokio::spawn(write(output, switches.noise));
    let mut lines = BufReader::new(io::stdin()).lines();
    loop {
        tokio::select! {
            line = lines.next_line() => match line {
                Ok(Some(line)) => link.receive(line, json!({}), link.outside.clone()),
                _ => break,
            },
            _ = announcements.recv() => link.announce("tools").await,
            () = link.crashed.cancelled() => {
                eprintln!("mock: crashing as asked");
                process::exit(7);
            }
        }
    }
    link.record(json!({"event": "close"}));
    // Even a lingering child must not outlive its test, which removes the directory.
    while switches.linger && home.0.exists() {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    process::exit(0);
}

async fn write(mut output: mpsc::Receiver<String>, noise: bool) -> io::Result<()> {
    let mut stdout = io::stdout();
    while let Some(message) = output.recv().await {
        if noise {
            stdout.write_all(b"Mock ready!\n\n\r\n\xff\xfe\n").await?;
            eprint!("{}", "mock: chatter\n".repeat(10_000));
        }
        stdout.write_all((message + "\n").as_bytes()).await?;
        stdout.flush().await?;
    }
    Ok(())
}
