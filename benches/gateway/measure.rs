//! Runs one row and hands its figures to the report.

mod footprint;
mod rounds;

pub use self::rounds::Figures;
use crate::{
    Options, Result,
    machine::Cores,
    report::Report,
    rows::{Kind, Row},
    stage::Stage,
    subject::Subject,
};

pub async fn row(row: &Row, options: &Options, cores: Cores, report: &mut Report) -> Result<()> {
    let stage = Stage::new(options, cores).await?;
    let mut subjects = Subject::all(options);
    subjects.retain(|subject| subject.can_carry(&row.setup));
    match row.kind {
        Kind::Calls(goal) => {
            let entrants = subjects.iter().map(|&subject| (subject, row.setup));
            let outcomes = rounds::alternate(&stage, entrants).await;
            report.calls(row.name, goal, subjects.into_iter().zip(outcomes));
        }
        Kind::Against { base, figures } => {
            let entrants = [row.setup, base].map(|setup| (Subject::Trunkline, setup));
            let outcomes = rounds::alternate(&stage, entrants).await;
            if let [variant, base] = &Result::<Vec<_>>::from_iter(outcomes)?[..] {
                report.comparison(row.name, figures, variant, base);
            }
        }
        Kind::Footprint(probe, goal) => {
            let outcomes = footprint::measure(probe, &stage, &subjects, row.setup).await?;
            report.footprint(row.name, probe, goal, subjects.into_iter().zip(outcomes));
        }
    }
    Ok(())
}

/// The value that `fraction` of the values are below.
fn quantile(values: impl IntoIterator<Item = f64>, fraction: f64) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    let rank = (values.len() as f64 * fraction) as usize;
    values.get(rank).copied().unwrap_or(f64::NAN)
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    quantile(values, 0.5)
}
