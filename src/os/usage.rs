//! What this process uses. Only Linux says.

#[derive(Default)]
pub(crate) struct Usage {
    pub cpu_seconds: Option<f64>,
    pub resident_bytes: Option<f64>,
    pub virtual_bytes: Option<f64>,
    pub threads: Option<f64>,
    pub open_files: Option<f64>,
    pub max_files: Option<f64>,
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn usage() -> Usage {
    Usage::default()
}

#[cfg(target_os = "linux")]
pub(crate) fn usage() -> Usage {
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

    Usage {
        cpu_seconds: cpu,
        resident_bytes: resident,
        virtual_bytes: field(23),
        threads: field(20),
        open_files: open,
        max_files: most,
    }
}
