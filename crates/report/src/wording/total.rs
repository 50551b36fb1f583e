//! What a leak has come to, in words that never contradict its rate.

use crate::words::{bytes, count, roughly};
use leakline_analysis::totals::{Mismatch, accumulated};
use leakline_verdict::Finding;

/// `76 MiB so far`.
pub fn so_far(finding: &Finding) -> Option<String> {
    let leaked = accumulated(finding)?;
    let total = if leaked.is_in_bytes { bytes(leaked.total) } else { count(finding.held.objects) };
    Some(format!("{total} so far"))
}

/// Why the total is not the rate times the passes, if it is far from that.
pub fn remark(finding: &Finding) -> Option<String> {
    Some(match accumulated(finding)?.mismatch? {
        Mismatch::Less { passes_worth } => {
            let passes = roughly(passes_worth);
            format!("It has not grown at this rate all along: the total is about {passes} passes' worth.")
        }
        Mismatch::More => "Most of the total came at another time, or faster.".into(),
    })
}
