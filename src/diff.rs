//! `leakline diff`.

use crate::cli::{self, Check};
use crate::failure;
use anyhow::Result;
use leakline_analysis::diff::{Outcome, Side};
use leakline_report::Comparison;

pub fn diff(arguments: &cli::Diff) -> Result<i32> {
    let options = &arguments.options;
    let delivery = options.delivery()?;
    let reader = options.reader()?;
    let judged = [reader.read_run(&arguments.before)?, reader.read_run(&arguments.after)?];
    let [before, after] = judged.each_ref().map(|judged| judged.report(options.all));
    let [old, new] = [before, after].map(|report| Side { recording: report.recording, judgement: report.judgement });
    let diff = leakline_analysis::diff::diff(old, new);

    let rendered = delivery.format.render_diff(Comparison { before, after, diff: &diff })?;
    delivery.send(&rendered, &arguments.after, ".diff.html")?;

    let outcome = match arguments.check {
        Some(Check::All) => diff.outcome,
        Some(Check::Serious) => diff.serious_outcome,
        None => return Ok(0),
    };
    Ok(match outcome {
        Outcome::Worse => failure::FAULT,
        Outcome::Inconclusive => failure::INCONCLUSIVE,
        _ => 0,
    })
}
