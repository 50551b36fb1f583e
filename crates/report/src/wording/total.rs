//! What a leak has come to, in words that never contradict its rate.

use crate::words::{self, bytes, roughly};
use leakline_verdict::{Class, Finding};

/// A total may differ by this factor from the rate times the passes without a word: a container has spare room, and
/// the first passes are not measured.
const TOLERATED: f64 = 2.5;

/// The total and the rate of a leak: in bytes, or in objects if those have no size.
fn figures(leak: &Finding) -> (f64, f64) {
    match (leak.gained, leak.held.bytes) {
        _ if leak.is_counted_elsewhere => (leak.held.objects as f64, leak.rate.objects),
        (0, 0) => (leak.held.objects as f64, leak.rate.objects),
        (0, size) | (size, _) => (size as f64, leak.rate.bytes),
    }
}

/// `76 MiB so far`. A total that is less than one pass's worth was taken after most had been freed, and is left out.
pub fn so_far(finding: &Finding) -> Option<String> {
    let (total, rate) = figures(finding);
    let has_size = (finding.gained > 0 || finding.held.bytes > 0) && !finding.is_counted_elsewhere;
    let total_text = if has_size { bytes(total) } else { words::count(finding.held.objects) };
    (finding.class == Class::Leak && total > 0.0 && total >= rate).then(|| format!("{total_text} so far"))
}

/// Why the total is not the rate times the passes, if it is far from that.
pub fn remark(finding: &Finding) -> Option<String> {
    so_far(finding)?;
    let (total, rate) = figures(finding);
    let (passes, worth) = (finding.passes? as f64, total / rate);
    if worth * TOLERATED < passes {
        Some(format!("It has not grown at this rate all along: the total is about {} passes' worth.", roughly(worth)))
    } else if rate > 0.0 && worth > passes * TOLERATED {
        Some("Most of the total came at another time, or faster.".into())
    } else {
        None
    }
}
