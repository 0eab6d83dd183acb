//! The Markdown tables.

use std::fmt;

use crate::{
    Options, Result,
    measure::Figures,
    rows::{Figure, Goal, Probe},
    subject::Subject,
};

pub struct Report {
    /// nginx and the peers that were given.
    others: Vec<Subject>,
    calls: Table,
    others_calls: Table,
    comparisons: Table,
    footprints: Table,
    problems: Vec<String>,
    failures: usize,
}

struct Table {
    title: &'static str,
    header: Vec<String>,
    lines: Vec<Vec<String>>,
}

/// The figure of each subject that ran a row, unless it failed.
struct Outcomes<T>(Vec<(Subject, Option<T>)>);

impl<T> Outcomes<T> {
    fn of(&self, subject: Subject) -> Option<&T> {
        self.0.iter().find(|(ran, _)| *ran == subject)?.1.as_ref()
    }

    /// Empty for a subject that can't carry the row.
    fn cell(&self, subject: Subject, show: impl Fn(&T) -> String) -> String {
        match self.0.iter().find(|(ran, _)| *ran == subject) {
            Some((_, Some(figure))) => show(figure),
            Some((_, None)) => "failed".into(),
            None => String::new(),
        }
    }
}

impl Report {
    pub fn new(options: &Options) -> Self {
        let mut others = Subject::all(options);
        others.retain(|&subject| subject != Subject::Trunkline);
        let table = |title, header: &str| Table {
            title,
            header: header.split(", ").map(String::from).collect(),
            lines: Vec::new(),
        };
        let mut calls = table(
            "CPU for a call",
            "Workload, nginx, Trunkline, × nginx, Goal, Calls/s, p50, p99",
        );
        let peers = others.iter().filter(|other| Subject::PEERS.contains(other));
        calls
            .header
            .extend(peers.map(|peer| format!("{peer}, × nginx")));
        let mut footprints = table("Latency, start and memory", "Figure, Trunkline, Goal");
        footprints
            .header
            .extend(others.iter().map(Subject::to_string));
        Self {
            others,
            calls,
            others_calls: table(
                "The others in full",
                "Workload, Program, CPU, Calls/s, p50, p99",
            ),
            comparisons: table(
                "Trunkline against itself",
                "Comparison, Figure, First, Second, Ratio, Goal",
            ),
            footprints,
            problems: Vec::new(),
            failures: 0,
        }
    }

    pub fn failures(&self) -> usize {
        self.failures
    }

    pub fn fail(&mut self, row: &str, reason: &str) {
        self.failures += 1;
        self.note(row, reason);
    }

    fn note(&mut self, row: &str, reason: &str) {
        eprintln!("  {reason}");
        self.problems
            .push(format!("- {row}: {}", reason.replace(['\r', '\n'], " ")));
    }

    /// A peer's failure is reported, but is not the run's.
    fn sift<T>(
        &mut self,
        row: &str,
        outcomes: impl Iterator<Item = (Subject, Result<T>)>,
    ) -> Outcomes<T> {
        let sifted = outcomes.map(|(subject, outcome)| {
            if let Err(error) = &outcome {
                self.failures += usize::from(!Subject::PEERS.contains(&subject));
                self.note(row, &format!("{subject}: {error}"));
            }
            (subject, outcome.ok())
        });
        Outcomes(sifted.collect())
    }

    pub fn calls(
        &mut self,
        row: &str,
        goal: Goal,
        outcomes: impl Iterator<Item = (Subject, Result<Figures>)>,
    ) {
        let outcomes = self.sift(row, outcomes);
        let ours = outcomes.of(Subject::Trunkline);
        let multiple = |figures: &Figures| Some(figures.cpu / outcomes.of(Subject::Nginx)?.cpu);
        let multiple_cell = |subject| {
            outcomes.cell(subject, |figures| {
                multiple(figures).map(ratio).unwrap_or_default()
            })
        };
        let cpu_cell = |subject| outcomes.cell(subject, |figures| time(figures.cpu));
        let mut line = vec![
            row.to_owned(),
            cpu_cell(Subject::Nginx),
            cpu_cell(Subject::Trunkline),
            multiple_cell(Subject::Trunkline),
            match goal {
                Goal::None => String::new(),
                Goal::Nginx(most) => verdict(ours.and_then(multiple), Some(most), ratio),
                Goal::P99Millis(most) => {
                    let p99 = ours.map(|figures| figures.p99);
                    format!("p99 {}", verdict(p99, Some(most / 1e3), time))
                }
            },
        ];
        line.extend(ours.map(pace).unwrap_or_default());
        for &other in &self.others {
            if other != Subject::Nginx {
                line.push(multiple_cell(other));
            }
            if let Some(figures) = outcomes.of(other) {
                let start = [row.to_owned(), other.to_string(), time(figures.cpu)];
                self.others_calls
                    .lines
                    .push([start, pace(figures)].concat());
            }
        }
        self.calls.lines.push(line);
    }

    pub fn comparison(
        &mut self,
        row: &str,
        figures: &[(Figure, Option<f64>)],
        first: &Figures,
        second: &Figures,
    ) {
        for &(figure, goal) in figures {
            let (name, show, first, second): (_, fn(f64) -> String, _, _) = match figure {
                Figure::Cpu => ("CPU for a call", time, first.cpu, second.cpu),
                Figure::Throughput => ("calls/s", whole, first.throughput, second.throughput),
                Figure::Median => ("p50", time, first.p50, second.p50),
                Figure::PeakMemory => ("peak memory", size, first.peak_memory, second.peak_memory),
                Figure::Ready => ("start to ready", time, first.ready, second.ready),
            };
            self.comparisons.lines.push(vec![
                row.to_owned(),
                name.to_owned(),
                show(first),
                show(second),
                ratio(first / second),
                verdict(Some(first / second), goal, ratio),
            ]);
        }
    }

    pub fn footprint(
        &mut self,
        row: &str,
        probe: Probe,
        goal: Option<f64>,
        outcomes: impl Iterator<Item = (Subject, Result<f64>)>,
    ) {
        let outcomes = self.sift(row, outcomes);
        let show = match probe {
            Probe::AddedLatency | Probe::Ready => time,
            Probe::IdleMemory | Probe::SessionMemory => size,
        };
        let cell = |&subject| outcomes.cell(subject, |&figure| show(figure));
        let goal = verdict(outcomes.of(Subject::Trunkline).copied(), goal, show);
        let mut line = vec![row.to_owned(), cell(&Subject::Trunkline), goal];
        line.extend(self.others.iter().map(cell));
        self.footprints.lines.push(line);
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for table in [
            &self.calls,
            &self.comparisons,
            &self.footprints,
            &self.others_calls,
        ] {
            if !table.lines.is_empty() {
                write!(out, "\n{table}")?;
            }
        }
        if !self.problems.is_empty() {
            write!(out, "\n### Failures\n\n{}\n", self.problems.join("\n"))?;
        }
        Ok(())
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "### {}\n\n| {} |", self.title, self.header.join(" | "))?;
        writeln!(out, "|---|{}", "--:|".repeat(self.header.len() - 1))?;
        let mut lines = self.lines.iter();
        lines.try_for_each(|line| writeln!(out, "| {} |", line.join(" | ")))
    }
}

fn pace(figures: &Figures) -> [String; 3] {
    [
        whole(figures.throughput),
        time(figures.p50),
        time(figures.p99),
    ]
}

fn verdict(value: Option<f64>, most: Option<f64>, show: fn(f64) -> String) -> String {
    match (value, most) {
        (_, None) => String::new(),
        (None, Some(most)) => show(most),
        (Some(value), Some(most)) if value <= most => format!("{}, met", show(most)),
        (Some(_), Some(most)) => format!("{}, **missed**", show(most)),
    }
}

fn ratio(value: f64) -> String {
    format!("{value:.2}")
}

fn whole(value: f64) -> String {
    format!("{value:.0}")
}

fn time(seconds: f64) -> String {
    if seconds < 1e-3 {
        format!("{:.1} µs", seconds * 1e6)
    } else {
        format!("{:.2} ms", seconds * 1e3)
    }
}

fn size(bytes: f64) -> String {
    match bytes / 1024.0 {
        kib if kib < 1024.0 => format!("{kib:.1} KiB"),
        kib => format!("{:.1} MiB", kib / 1024.0),
    }
}
