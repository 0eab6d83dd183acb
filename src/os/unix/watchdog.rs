//! A small process that ends the children of a gateway that is killed.

use std::{
    io::{self, Write},
    os::unix::process::CommandExt,
    process::{self, ChildStdin, Stdio},
};

/// Collects process groups from its input, and ends those still listed when the input closes,
/// which it does however the gateway dies. A parent-death signal would reach only the wrapper of
/// a server such as `npx`.
const SCRIPT: &str = r#"exec 3<&0; {
    groups=$(awk '$1 == "+" { live[$2] } $1 == "-" { delete live[$2] } END { for (g in live) print "-" g }')
    [ -z "$groups" ] || { kill -s TERM -- $groups; sleep 1; kill -s KILL -- $groups; }
} <&3 &"#;

pub(super) struct Watchdog(Option<ChildStdin>);

impl Watchdog {
    pub fn new() -> Self {
        let warn = |error: &io::Error| {
            tracing::warn!("children may outlive a killed gateway: /bin/sh: {error}")
        };
        Self(start().inspect_err(warn).ok())
    }

    pub fn watch(&self, group: i32) {
        self.tell('+', group);
    }

    /// For a group that has ended, since its id may be given out again.
    pub fn forget(&self, group: i32) {
        self.tell('-', group);
    }

    fn tell(&self, sign: char, group: i32) {
        if let Some(mut input) = self.0.as_ref() {
            let _ = input.write_all(format!("{sign} {group}\n").as_bytes());
        }
    }
}

fn start() -> io::Result<ChildStdin> {
    let mut shell = process::Command::new("/bin/sh");
    shell
        .args(["-c", SCRIPT])
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .process_group(0);
    let mut shell = shell
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    let input = shell.stdin.take();
    shell.wait()?;
    input.ok_or(io::ErrorKind::BrokenPipe.into())
}
