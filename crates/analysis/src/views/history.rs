//! What a site held over time. A recording has only checkpoints, so what lies between them is estimated.

use super::Measure;
use leakline_recording::{Amount, Site};

/// What a site held for certain at a time. Checkpoints come right after hits, so their own amounts would add every
/// temporary of every site together.
pub fn level(site: &Site, time: u64, measure: Measure) -> f64 {
    let value = |amount: Amount| measure.pick(amount.bytes, amount.objects) as f64;
    let after = site.points.partition_point(|point| point.time <= time);
    let Some(before) = after.checked_sub(1).map(|index| site.points[index]) else { return 0.0 };
    match site.points.get(after).filter(|next| next.hits > before.hits) {
        // It made nothing more.
        None => value(before.live),
        // Its least between the two checkpoints is all that is certain.
        Some(next) if next.hits - before.hits == 1 || value(next.low) == 0.0 => value(next.low),
        // What it gained over several hits is taken to have come evenly.
        Some(next) => {
            let part = (time - before.time) as f64 / (next.time - before.time) as f64;
            value(next.low) + part * (value(next.live) - value(before.live)).max(0.0)
        }
    }
}

/// The most that a site was seen to hold in each stretch of time. A queue is deep only for moments.
pub fn peaks(site: &Site, windows: &[(u64, u64)], measure: Measure) -> impl Iterator<Item = f64> {
    windows.iter().map(move |&(start, end)| peak_within(site, start, end, measure))
}

fn peak_within(site: &Site, start: u64, end: u64, measure: Measure) -> f64 {
    let value = |amount: Amount| measure.pick(amount.bytes, amount.objects) as f64;
    let points_up_to = |time: u64| site.points.partition_point(|point| point.time <= time);
    let (first, after) = (points_up_to(start), points_up_to(end));
    // Between checkpoints that are several hits apart, it is taken to go on as it does at both.
    let unseen = match site.points.get(after.wrapping_sub(1)..=after) {
        Some([before, next]) if next.hits - before.hits > 1 => before.live.min(next.live),
        _ => Amount::default(),
    };
    let at_end = level(site, end, measure).max(value(unseen));
    site.points[first..after].iter().map(|point| value(point.live)).fold(at_end, f64::max)
}

/// Adds values to a sum, step by step.
pub fn add(sum: &mut [f64], values: impl Iterator<Item = f64>) {
    for (sum, value) in sum.iter_mut().zip(values) {
        *sum += value;
    }
}
