//! The `process_` figures that Prometheus clients share. All but the start time need Linux.

use super::exposition::Exposition;

pub(super) fn write(text: &mut Exposition, started: jiff::Timestamp) {
    let started = started.as_duration().as_secs_f64();
    text.single(
        "process_start_time_seconds",
        "When the process started, in Unix time.",
        started,
    );
    #[cfg(target_os = "linux")]
    write_from_proc(text);
}

#[cfg(target_os = "linux")]
fn write_from_proc(text: &mut Exposition) {
    use std::fs;

    use rustix::{param, process};

    // Fields have their numbers in proc_pid_stat(5). The second is a name, which may hold anything.
    let stat = fs::read_to_string("/proc/self/stat").unwrap_or_default();
    let field = |number: usize| {
        let (_, from_third) = stat.rsplit_once(") ")?;
        from_third.split(' ').nth(number - 3)?.parse::<f64>().ok()
    };
    let ticks = field(14).zip(field(15)).map(|(user, system)| user + system);
    let cpu = ticks.map(|ticks| ticks / param::clock_ticks_per_second() as f64);
    let resident = field(24).map(|pages| pages * param::page_size() as f64);
    let open = fs::read_dir("/proc/self/fd")
        .ok()
        .map(|files| files.count() as f64);
    let most = process::getrlimit(process::Resource::Nofile)
        .current
        .map(|most| most as f64);

    for (name, help, value) in [
        (
            "process_cpu_seconds_total",
            "User and system CPU time, without children.",
            cpu,
        ),
        (
            "process_resident_memory_bytes",
            "Resident memory, without children.",
            resident,
        ),
        ("process_virtual_memory_bytes", "Virtual memory.", field(23)),
        ("process_threads", "Operating system threads.", field(20)),
        ("process_open_fds", "Open file descriptors.", open),
        (
            "process_max_fds",
            "The limit on open file descriptors.",
            most,
        ),
    ] {
        if let Some(value) = value {
            text.single(name, help, value);
        }
    }
}
