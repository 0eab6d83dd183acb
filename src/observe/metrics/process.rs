//! The `process_` figures that Prometheus clients share. All but the start time need Linux.

use super::exposition::Exposition;
use crate::os;

pub(super) fn write(text: &mut Exposition, started: jiff::Timestamp) {
    let started = started.as_duration().as_secs_f64();
    text.single(
        "process_start_time_seconds",
        "When the process started, in Unix time.",
        started,
    );
    let usage = os::usage();
    for (name, help, value) in [
        (
            "process_cpu_seconds_total",
            "User and system CPU time, without children.",
            usage.cpu_seconds,
        ),
        (
            "process_resident_memory_bytes",
            "Resident memory, without children.",
            usage.resident_bytes,
        ),
        (
            "process_virtual_memory_bytes",
            "Virtual memory.",
            usage.virtual_bytes,
        ),
        (
            "process_threads",
            "Operating system threads.",
            usage.threads,
        ),
        (
            "process_open_fds",
            "Open file descriptors.",
            usage.open_files,
        ),
        (
            "process_max_fds",
            "The limit on open file descriptors.",
            usage.max_files,
        ),
    ] {
        if let Some(value) = value {
            text.single(name, help, value);
        }
    }
}
