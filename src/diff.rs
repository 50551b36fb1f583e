//! `leakline diff`.

use crate::cli::{self, Check, Format};
use crate::deliver::Delivery;
use crate::report::Judged;
use crate::{config, failure};
use anyhow::Result;
use leakline_analysis::diff::{Outcome, Side};
use leakline_report::Comparison;

pub fn diff(arguments: &cli::Diff) -> Result<u8> {
    let options = &arguments.options;
    let (delivery, gate) = (Delivery::new(options)?, config::load(&options.config)?);
    let judged = [Judged::load(&arguments.before, options, &gate)?, Judged::load(&arguments.after, options, &gate)?];
    let [before, after] = judged.each_ref().map(Judged::report);
    let [old, new] = [before, after].map(|report| Side { recording: report.recording, judgement: report.judgement });
    let diff = leakline_analysis::diff::diff(old, new);

    let write = match delivery.format {
        Format::Text => leakline_report::text_diff,
        Format::Json => leakline_report::json_diff,
        Format::Html => leakline_report::html_diff,
        Format::Markdown => leakline_report::markdown_diff,
        Format::Pprof => leakline_report::pprof_diff,
        Format::Sarif => leakline_report::sarif_diff,
    };
    let mut rendered = Vec::new();
    write(Comparison { before, after, diff: &diff }, &mut rendered)?;
    delivery.send(&rendered, &arguments.after, ".diff.html")?;

    let checked =
        arguments.check.map(|check| if check == Check::Serious { diff.serious_outcome } else { diff.outcome });
    Ok(match checked {
        Some(Outcome::Worse) => failure::FAULT,
        Some(Outcome::Inconclusive) => failure::INCONCLUSIVE,
        _ => 0,
    })
}
