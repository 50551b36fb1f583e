//! Which ranks stand out among those that have a finding.

use leakline_verdict::{Rate, Spread};

/// A rate is far from the others' if it is this many times their median, or that part of it.
const FAR: f64 = 2.0;

/// Finds the usual rate, and for a leak, those that are far from it.
pub fn compare(spread: &mut Spread, is_leak: bool) {
    let has_bytes = spread.shares.iter().all(|share| share.rate.bytes > 0.0);
    let size = |rate: Rate| if has_bytes { rate.bytes } else { rate.objects };
    let mut rates: Vec<Rate> = spread.shares.iter().map(|share| share.rate).collect();
    rates.sort_by(|&a, &b| size(a).total_cmp(&size(b)));
    spread.usual = rates[(rates.len() - 1) / 2];
    for share in spread.shares.iter_mut().filter(|_| is_leak && size(spread.usual) > 0.0) {
        share.far = Some(size(share.rate) / size(spread.usual)).filter(|&ratio| ratio >= FAR || ratio <= 1.0 / FAR);
    }
}
