//! What `/proc` says of processes. Without it, as on macOS, nothing is known.

use std::{fs, path::Path};

use foldhash::HashMap;
use rustix::{param, process};

use crate::os::Usage;

/// Fields have their numbers in proc_pid_stat(5).
const PARENT: usize = 4;
const GROUP: usize = 5;
const USER_TIME: usize = 14;
const SYSTEM_TIME: usize = 15;
const THREADS: usize = 20;
const START_TIME: usize = 22;
const VIRTUAL_BYTES: usize = 23;
const RESIDENT_PAGES: usize = 24;

struct Stat(String);

impl Stat {
    fn read(folder: &Path) -> Self {
        let bytes = fs::read(folder.join("stat")).unwrap_or_default();
        Self(String::from_utf8_lossy(&bytes).into())
    }

    fn field<T: std::str::FromStr>(&self, number: usize) -> Option<T> {
        // The second field is a name, which may hold anything.
        let (_, from_third) = self.0.rsplit_once(") ")?;
        from_third.split(' ').nth(number - 3)?.parse().ok()
    }
}

pub(crate) fn usage() -> Usage {
    let stat = Stat::read(Path::new("/proc/self"));
    let field = |number| stat.field::<f64>(number);
    let ticks = field(USER_TIME).zip(field(SYSTEM_TIME));
    let files = fs::read_dir("/proc/self/fd").ok();
    let most_files = process::getrlimit(process::Resource::Nofile).current;
    Usage {
        cpu_seconds: ticks
            .map(|(user, system)| (user + system) / param::clock_ticks_per_second() as f64),
        resident_bytes: field(RESIDENT_PAGES).map(|pages| pages * param::page_size() as f64),
        virtual_bytes: field(VIRTUAL_BYTES),
        threads: field(THREADS),
        open_files: files.map(|files| files.count() as f64),
        max_files: most_files.map(|most| most as f64),
    }
}

/// Every process group, by its id, with its leader if that is still running.
pub(super) type Groups = HashMap<i32, Option<Leader>>;

#[derive(Clone, Copy)]
pub(super) struct Leader {
    /// Tells it from a later process with the same id.
    pub start_time: u64,
    pub parents_group: Option<i32>,
}

pub(super) fn groups() -> Groups {
    let folders = fs::read_dir("/proc").into_iter().flatten().flatten();
    let processes = folders.filter_map(|folder| {
        let id: i32 = folder.file_name().to_str()?.parse().ok()?;
        Some((id, Stat::read(&folder.path())))
    });
    let processes: HashMap<_, _> = processes.collect();
    let leader = |group| {
        let stat = processes.get(&group)?;
        let parent = processes.get(&stat.field(PARENT)?);
        Some(Leader {
            start_time: stat.field(START_TIME)?,
            parents_group: parent.and_then(|parent| parent.field(GROUP)),
        })
    };
    let groups = processes.values().filter_map(|stat| stat.field(GROUP));
    groups.map(|group| (group, leader(group))).collect()
}
