//! A pinned child process and what the kernel has counted for it. Dropping it kills it.

use std::{collections::HashMap, ffi::OsString, fs, path::Path, process::Stdio, time::Duration};

use tempfile::NamedTempFile;
use tokio::process::{Child, Command};

use crate::Result;

pub struct Process {
    pub child: Child,
    pid: u32,
    log: NamedTempFile,
}

/// Nanoseconds on a core so far, by thread.
pub struct CpuTimes(HashMap<OsString, u64>);

/// A command that runs `program` on `cores`, under the pid that it is spawned with.
pub fn pinned(cores: &[usize], program: &Path) -> Command {
    let cores: Vec<String> = cores.iter().map(usize::to_string).collect();
    let mut command = Command::new("taskset");
    command.arg("-c").arg(cores.join(",")).arg(program);
    command
}

impl Process {
    /// Standard error goes to a log, and so does standard output unless it is `piped`.
    pub fn spawn(mut command: Command, piped: bool) -> Result<Self> {
        let log = NamedTempFile::new()?;
        let output = if piped {
            Stdio::piped()
        } else {
            log.as_file().try_clone()?.into()
        };
        command
            .stdin(Stdio::piped())
            .stdout(output)
            .stderr(log.as_file().try_clone()?);
        let spawned = command.kill_on_drop(true).spawn();
        let child = spawned.map_err(|cause| format!("taskset did not start: {cause}"))?;
        let pid = child.id().ok_or("the process has no id")?;
        Ok(Self { child, pid, log })
    }

    /// Adds the process's last words to an error.
    pub fn explain(&self, error: impl std::fmt::Display) -> String {
        let log = fs::read_to_string(&self.log).unwrap_or_default();
        let lines: Vec<&str> = log.lines().collect();
        match &lines[lines.len().saturating_sub(3)..] {
            [] => error.to_string(),
            last => format!("{error} (its log ends: {})", last.join(" / ")),
        }
    }

    pub fn cpu_times(&self) -> Result<CpuTimes> {
        let mut times = HashMap::new();
        for thread in fs::read_dir(format!("/proc/{}/task", self.pid))? {
            let thread = thread?;
            // A thread may end between the listing and the read.
            if let Ok(stat) = fs::read_to_string(thread.path().join("schedstat")) {
                let running = stat.split(' ').next().unwrap_or_default();
                times.insert(thread.file_name(), running.parse()?);
            }
        }
        if times.is_empty() {
            return Err("this kernel has no /proc/PID/schedstat".into());
        }
        Ok(CpuTimes(times))
    }

    /// Compared by thread, since an idle one that ends would take its past out of a total.
    pub fn cpu_since(&self, CpuTimes(before): &CpuTimes) -> Result<Duration> {
        let CpuTimes(now) = self.cpu_times()?;
        let spent =
            |(thread, now): (_, &u64)| now.saturating_sub(*before.get(thread).unwrap_or(&0));
        Ok(Duration::from_nanos(now.iter().map(spent).sum()))
    }

    /// Resident bytes.
    pub fn memory(&self) -> Result<f64> {
        kib_field(&format!("/proc/{}/status", self.pid), "VmRSS")
    }

    pub fn peak_memory(&self) -> Result<f64> {
        kib_field(&format!("/proc/{}/status", self.pid), "VmHWM")
    }
}

/// The bytes of a `Name: 123 kB` line in a file of /proc.
pub fn kib_field(file: &str, name: &str) -> Result<f64> {
    let text = fs::read_to_string(file)?;
    let line = text.lines().find(|line| line.starts_with(name));
    let kib = line.and_then(|line| line.split_whitespace().nth(1));
    Ok(kib
        .ok_or_else(|| format!("{file} has no {name}"))?
        .parse::<f64>()?
        * 1024.0)
}
