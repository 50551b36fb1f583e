//! Feeds the collector and the recording reader what no agent or collector would write, and takes what comes out
//! through the verdict and every report. Debug builds check for overflow.
//!
//! `LEAKLINE_FUZZ_SEEDS=1000..50000 cargo test --test fuzz` goes on from where the usual seeds end.

mod dice;
mod events;
mod files;
mod limits;
mod session;

use leakline_analysis::diff;
use leakline_recording::Recording;
use leakline_report::{self as report, Comparison, Report};
use leakline_verdict::{Verdict, judge};

/// Judges and renders a recording in every way, alone and against another.
fn use_fully(recording: &Recording, other: &Recording) -> Verdict {
    let (judgement, others) = (judge(recording), judge(other));
    let changes = diff::diff(
        diff::Side { recording: other, judgement: &others },
        diff::Side { recording, judgement: &judgement },
    );
    for all in [false, true] {
        let after = Report { recording, judgement: &judgement, file: "fuzz.leakline", all };
        let before = Report { recording: other, judgement: &others, ..after };
        let formats = [report::json, report::sarif, report::text, report::html, report::markdown, report::pprof];
        let differences = [
            report::json_diff,
            report::sarif_diff,
            report::text_diff,
            report::html_diff,
            report::markdown_diff,
            report::pprof_diff,
        ];
        for (index, (format, difference)) in formats.into_iter().zip(differences).enumerate() {
            let (mut alone, mut compared) = (Vec::new(), Vec::new());
            format(after, &mut alone).unwrap();
            difference(Comparison { before, after, diff: &changes }, &mut compared).unwrap();
            for json in [alone, compared].iter().filter(|_| index < 2) {
                serde_json::from_slice::<serde_json::Value>(json).unwrap();
            }
        }
    }
    judgement.verdict
}

fn bytes_of(recording: &Recording) -> Vec<u8> {
    let mut bytes = Vec::new();
    leakline_recording::write(recording, &mut bytes).unwrap();
    bytes
}
