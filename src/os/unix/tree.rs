//! A child with its descendants: its own process group, and the groups that they start.

use std::{
    ffi::OsString,
    io,
    os::fd::{AsFd, OwnedFd},
    process::ExitStatus,
    sync::{Arc, OnceLock},
    time::Duration,
};

use foldhash::HashMap;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
    sync::Mutex,
    task::spawn_blocking,
    time::{Instant, sleep, timeout},
};

use super::{
    procfs::{self, Groups},
    watchdog::Watchdog,
};

/// A crash cuts the ties to a child's descendants, so they are also noted while it runs.
const SURVEY_INTERVAL: Duration = Duration::from_secs(5);

/// Starts process trees that don't outlive the gateway.
#[derive(Default)]
pub(crate) struct Spawner(OnceLock<Arc<Keeper>>);

/// What all trees share.
struct Keeper {
    watchdog: Watchdog,
    /// The latest reading of the system's groups, and when it began.
    reading: Mutex<Option<(Instant, Arc<Groups>)>>,
}

pub(crate) struct ProcessTree {
    child: Child,
    group: i32,
    /// The groups of descendants, such as a browser's, each with its leader's start time.
    offshoots: HashMap<i32, u64>,
    /// A second handle, so that the child can't obey a closed input before the last survey.
    input: Option<OwnedFd>,
    keeper: Arc<Keeper>,
}

impl Spawner {
    pub fn program(name: &str) -> OsString {
        name.into()
    }

    pub fn spawn(&self, mut command: Command) -> io::Result<ProcessTree> {
        let keeper = self.0.get_or_init(|| {
            Arc::new(Keeper {
                watchdog: Watchdog::new(),
                reading: Mutex::default(),
            })
        });
        let child = command.process_group(0).spawn()?;
        let group = child.id().ok_or(io::ErrorKind::NotFound)?.cast_signed();
        keeper.watchdog.watch(group);
        let input = child.stdin.as_ref();
        Ok(ProcessTree {
            input: input.and_then(|input| input.as_fd().try_clone_to_owned().ok()),
            child,
            group,
            offshoots: HashMap::default(),
            keeper: keeper.clone(),
        })
    }
}

impl Keeper {
    /// The groups as they were at `since` or later. Trees that ask together share one reading.
    async fn groups(&self, since: Instant) -> Arc<Groups> {
        let mut reading = self.reading.lock().await;
        if let Some((_, groups)) = reading.as_ref().filter(|(began, _)| *began >= since) {
            return groups.clone();
        }
        let began = Instant::now();
        let groups = Arc::new(spawn_blocking(procfs::groups).await.unwrap_or_default());
        *reading = Some((began, groups.clone()));
        groups
    }
}

impl ProcessTree {
    pub fn take_pipes(&mut self) -> Option<(ChildStdout, ChildStdin, ChildStderr)> {
        let Child {
            stdout,
            stdin,
            stderr,
            ..
        } = &mut self.child;
        Some((stdout.take()?, stdin.take()?, stderr.take()?))
    }

    /// Waits for the child itself. Safe to cancel.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        loop {
            let since = Instant::now();
            match timeout(SURVEY_INTERVAL, self.child.wait()).await {
                Ok(status) => return status,
                Err(_) => self.survey(since).await,
            }
        }
    }

    /// Lets the child see that its input has been closed.
    pub async fn release_input(&mut self) {
        self.survey(Instant::now()).await;
        self.input = None;
    }

    /// Sends SIGTERM, and SIGKILL to whatever is left after `patience`.
    pub async fn end(mut self, patience: Duration) {
        self.signal(Signal::TERM);
        let ended = async {
            // The probe also wakes a stopped process, so that it can end.
            while self.signal(Signal::CONT) {
                sleep(Duration::from_millis(10)).await;
            }
        };
        if timeout(patience, ended).await.is_err() {
            self.survey(Instant::now()).await;
            self.signal(Signal::KILL);
        }
        let _ = self.child.wait().await;
        for group in self.groups() {
            self.keeper.watchdog.forget(group);
        }
    }

    fn groups(&self) -> impl Iterator<Item = i32> {
        self.offshoots.keys().copied().chain([self.group])
    }

    /// Returns whether any process was left to get it.
    fn signal(&mut self, signal: Signal) -> bool {
        let _ = self.child.try_wait();
        let groups = self.groups().filter_map(Pid::from_raw);
        groups
            .filter(|group| kill_process_group(*group, signal).is_ok())
            .count()
            > 0
    }

    /// Drops the offshoots that have ended, and adds those whose parents are in the tree. A daemon
    /// that has left its parent is not followed: it is meant to stay.
    async fn survey(&mut self, since: Instant) {
        let groups = self.keeper.groups(since).await;
        let has_ended = |group: &i32, start_time: &mut u64| match groups.get(group) {
            Some(Some(leader)) => leader.start_time != *start_time,
            Some(None) => false,
            None => true,
        };
        for (group, _) in self.offshoots.extract_if(has_ended) {
            self.keeper.watchdog.forget(group);
        }
        let mut parents: Vec<_> = self.groups().collect();
        while let Some(parent) = parents.pop() {
            for (&group, leader) in groups.iter() {
                if let Some(leader) = leader
                    && leader.parents_group == Some(parent)
                    && self.offshoots.insert(group, leader.start_time).is_none()
                {
                    self.keeper.watchdog.watch(group);
                    tracing::debug!("a child's descendant started the process group {group}");
                    parents.push(group);
                }
            }
        }
    }
}
