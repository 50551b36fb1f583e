//! Which ranks stand out among those that have a finding.

use leakline_verdict::{Rate, Spread};

/// A rate is far from the others' if it is this many times their median, or that part of it.
const FAR_FACTOR: f64 = 2.0;

/// Finds the usual rate, and for a leak, those that are far from it.
pub fn compare(spread: &mut Spread, is_leak: bool) {
    let has_bytes = spread.shares.iter().all(|share| share.rate.bytes > 0.0);
    let size = |rate: Rate| if has_bytes { rate.bytes } else { rate.objects };
    let mut rates: Vec<Rate> = spread.shares.iter().map(|share| share.rate).collect();
    rates.sort_by(|&a, &b| size(a).total_cmp(&size(b)));
    spread.usual = rates[(rates.len() - 1) / 2];
    let usual = size(spread.usual);
    if is_leak && usual > 0.0 {
        for share in &mut spread.shares {
            let ratio = size(share.rate) / usual;
            share.far = (ratio >= FAR_FACTOR || ratio <= 1.0 / FAR_FACTOR).then_some(ratio);
        }
    }
}

/// The members whose rates are far from the usual one, on one side of it.
pub struct Outliers {
    /// Whether they leak faster than usual, and not slower.
    pub are_faster: bool,
    /// Their indices among the job's members.
    pub members: Vec<usize>,
    /// How many times faster or slower the furthest of them is.
    pub factor: f64,
}

/// The fast outliers, if there are any, and then the slow ones.
pub fn outliers(spread: &Spread) -> Vec<Outliers> {
    let mut sides = [true, false].map(|are_faster| Outliers { are_faster, members: Vec::new(), factor: 1.0 });
    for share in &spread.shares {
        let Some(ratio) = share.far else { continue };
        let side = &mut sides[if ratio > 1.0 { 0 } else { 1 }];
        side.members.push(share.member);
        side.factor = side.factor.max(ratio).max(1.0 / ratio);
    }
    sides.into_iter().filter(|side| !side.members.is_empty()).collect()
}
