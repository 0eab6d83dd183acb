//! The two cores that the benchmark uses, and the description that goes with its figures.

use std::{fs, path::Path, process::Command};

use rustix::{
    process::{Resource, getrlimit, setrlimit},
    thread::{CpuSet, sched_getaffinity, sched_setaffinity},
};

use crate::{Options, Result, process::kib_field, subject::Subject};

#[derive(Clone, Copy)]
pub struct Cores {
    /// For the clients and the upstream.
    pub load: usize,
    pub gateway: usize,
}

impl Cores {
    /// Moves this process to the load's core, and lets it and its children hold many sockets.
    pub fn claim() -> Result<Self> {
        let allowed = sched_getaffinity(None)?;
        let mut cores = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core));
        let (Some(load), Some(gateway)) = (cores.next(), cores.next()) else {
            return Err("the benchmark needs two cores".into());
        };
        let mut only = CpuSet::new();
        only.set(load);
        sched_setaffinity(None, &only)?;

        let mut files = getrlimit(Resource::Nofile);
        files.current = files.maximum;
        setrlimit(Resource::Nofile, files)?;
        Ok(Self { load, gateway })
    }
}

/// The hardware, the software and the method, as a Markdown list.
pub fn describe(options: &Options) -> Result<String> {
    let processors = fs::read_to_string("/proc/cpuinfo")?;
    let model = processors
        .lines()
        .find_map(|line| line.strip_prefix("model name"));
    let model = model
        .unwrap_or("unknown processor")
        .trim_start_matches(['\t', ':', ' ']);
    let cores = processors
        .lines()
        .filter(|line| line.starts_with("processor"))
        .count();
    let memory = kib_field("/proc/meminfo", "MemTotal")? / f64::from(1 << 30);
    let kernel = fs::read_to_string("/proc/sys/kernel/osrelease")?;
    let versions: Vec<String> = Subject::all(options)
        .into_iter()
        .filter_map(|subject| {
            let version = version(subject.program(options)?, subject == Subject::Nginx);
            Some(format!(
                "{subject} {}",
                version.as_deref().unwrap_or("(version unknown)")
            ))
        })
        .collect();
    Ok(format!(
        "- Hardware: {model}, {cores} cores, {memory:.0} GiB, Linux {}\n\
         - Software: {}\n\
         - Method: the gateway on one core, clients and upstream on another; the median of {} \
         alternating rounds of {} ms after a warm-up; every answer checked; CPU and memory of the \
         gateway's process, without its children",
        kernel.trim(),
        versions.join(", "),
        options.rounds,
        options.millis,
    ))
}

fn version(program: &Path, is_nginx: bool) -> Option<String> {
    let flag = if is_nginx { "-v" } else { "--version" };
    let output = Command::new(program).arg(flag).output().ok()?;
    let text = String::from_utf8([output.stdout, output.stderr].concat()).ok()?;
    let mut words = text.split([' ', '/', '\n', '"']);
    let number = words.find(|word| word.starts_with(|first: char| first.is_ascii_digit()))?;
    output.status.success().then(|| number.to_owned())
}
