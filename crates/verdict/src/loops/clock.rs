//! A site as a clock: it turns the process's logical time into a count of hits.

use leakline_recording::Site;

/// A site's pace is judged in this many parts.
const PARTS: usize = 8;
/// Its pauses are told from its busy time in this many.
const FINE_PARTS: u64 = 16;
/// A part is at about the usual pace if it is at most this many times slower or quicker.
const PACE_FACTOR: u64 = 4;
/// A regular site has more parts than this at about its usual pace.
const REGULAR_PARTS: usize = 5;
/// With fewer hits than this, a burst and some stray hits after it look like two paces.
const HITS_FOR_TWO_PACES: u64 = 4 * PARTS as u64;
/// A site's unevenness is measured in this many parts.
const UNEVENNESS_PARTS: u64 = 48;

/// How often the site had been hit at `time`, taken as even between checkpoints.
pub fn hits_at(site: &Site, time: u64) -> f64 {
    let after = site.points.partition_point(|point| point.time <= time);
    match (after.checked_sub(1).map(|index| site.points[index]), site.points.get(after)) {
        (None, _) => 0.0,
        (Some(before), None) => before.hits as f64,
        (Some(before), Some(next)) => {
            let part = (time - before.time) as f64 / (next.time - before.time) as f64;
            before.hits as f64 + part * (next.hits - before.hits) as f64
        }
    }
}

/// The time at which the site had been hit `hits` times.
pub fn time_of(site: &Site, hits: f64) -> u64 {
    let at = site.points.partition_point(|point| (point.hits as f64) < hits);
    match (at.checked_sub(1).map(|index| site.points[index]), site.points.get(at)) {
        (Some(before), Some(next)) => {
            let part = (hits - before.hits as f64) / (next.hits - before.hits) as f64;
            before.time.saturating_add((part * (next.time - before.time) as f64).round() as u64)
        }
        (None, _) => site.span().0,
        (_, None) => site.span().1,
    }
}

/// How often the site was hit in a stretch of time, both ends included.
pub fn hits_within(site: &Site, (start, end): (u64, u64)) -> f64 {
    hits_at(site, end) - start.checked_sub(1).map_or(0.0, |before| hits_at(site, before))
}

/// How long each of [`PARTS`] equal shares of its hits took, in their order.
fn lengths_of_parts(site: &Site) -> [u64; PARTS] {
    let time = |part: usize| time_of(site, 1.0 + (site.hits() as f64 - 1.0) * part as f64 / PARTS as f64);
    std::array::from_fn(|part| time(part + 1).saturating_sub(time(part)))
}

/// Whether its hits come at a steady pace, which may change once.
pub fn is_regular(site: &Site) -> bool {
    let lengths = lengths_of_parts(site);
    has_one_pace(lengths) || has_two_paces(site, &lengths)
}

/// Whether most parts have about the same pace. A few long gaps are allowed: drivers compile in them.
fn has_one_pace(mut lengths: [u64; PARTS]) -> bool {
    let usual = *lengths.select_nth_unstable(PARTS / 2).1;
    let is_usual = |&length: &u64| length.saturating_mul(PACE_FACTOR) >= usual && length / PACE_FACTOR <= usual;
    lengths.into_iter().filter(is_usual).count() > REGULAR_PARTS
}

/// Whether the parts keep one even pace and then another, as those of a loop do once a driver's cache has its shaders.
/// The first part warms up, and the one with the change has some of each pace.
fn has_two_paces(site: &Site, lengths: &[u64; PARTS]) -> bool {
    site.hits() >= HITS_FOR_TWO_PACES
        && (2..PARTS - 1).any(|change| are_even(&lengths[1..change]) && are_even(&lengths[change + 1..]))
}

/// Whether all of its hits come at about the same pace.
pub fn is_even(site: &Site) -> bool {
    are_even(&lengths_of_parts(site))
}

/// Whether the slowest part takes at most half as long again as the quickest.
fn are_even(lengths: &[u64]) -> bool {
    let extremes = lengths.iter().min().zip(lengths.iter().max());
    extremes.is_some_and(|(shortest, longest)| longest - shortest <= shortest / 2)
}

/// The hits that cut all of them into at most so many shares, as equal as whole numbers allow.
fn cuts(site: &Site, most_parts: u64) -> Vec<f64> {
    let parts = most_parts.min(site.hits().saturating_sub(1)).max(1);
    (0..=parts).map(|part| 1.0 + ((site.hits() - 1) as f64 * part as f64 / parts as f64).round()).collect()
}

/// A site's *core*, and how long all its hits would take at their usual pace. The core is its span without the parts at
/// either end that are far slower than usual, as those in which a compiler runs are.
pub fn core(site: &Site) -> ((u64, u64), f64) {
    let (span, lengths) = (site.span(), lengths_of_parts(site));
    if !has_one_pace(lengths) && has_two_paces(site, &lengths) {
        return (span, span.1.saturating_sub(span.0) as f64);
    }
    let cuts: Vec<u64> = cuts(site, FINE_PARTS).into_iter().map(|hit| time_of(site, hit)).collect();
    let length = |pair: &[u64]| pair[1].saturating_sub(pair[0]) as f64;
    let mut lengths: Vec<f64> = cuts.windows(2).map(length).collect();
    let parts = lengths.len();
    let usual = *lengths.select_nth_unstable_by(parts / 2, f64::total_cmp).1;
    let mut usual_parts = cuts.windows(2).filter(|pair| length(pair) <= PACE_FACTOR as f64 * usual);
    let first = usual_parts.next().unwrap_or(&cuts);
    ((first[0], usual_parts.next_back().unwrap_or(first)[1]), parts as f64 * usual)
}

/// How unevenly a site's hits lie among those of a reference. It is 1 if they keep step, 2 if they come at random
/// times, and n if they come in clumps of n.
pub fn unevenness(site: &Site, reference: &Site) -> f64 {
    let reference_at = |hit: f64| hits_at(reference, time_of(site, hit));
    let (mut hits, mut gaps, mut squares) = (0.0, 0.0, 0.0);
    let cuts: Vec<(f64, f64)> = cuts(site, UNEVENNESS_PARTS).into_iter().map(|hit| (hit, reference_at(hit))).collect();
    for pair in cuts.windows(2) {
        let share = f64::max(pair[1].0 - pair[0].0, 1.0);
        let gap = pair[1].1 - pair[0].1;
        hits += share;
        gaps += gap;
        // A share that has one hit more is longer by right.
        squares += gap * gap / share;
    }
    hits * squares / f64::max(gaps * gaps, f64::MIN_POSITIVE)
}

#[cfg(test)]
mod tests {
    use super::*;
    use leakline_recording::{Point, Resource};

    fn hit_at(times: impl Iterator<Item = u64>) -> Site {
        let points = times.zip(1..).map(|(time, hits)| Point { time, hits, ..Point::default() }).collect();
        Site { points, ..Site::new(Resource::Heap, Vec::new()) }
    }

    #[test]
    fn a_line_in_every_nth_pass_keeps_step_however_many_passes_there_are() {
        for passes in (40..1000).step_by(7) {
            let (every_pass, every_third) = (hit_at(0..passes), hit_at((0..passes).step_by(3)));
            assert!((unevenness(&every_third, &every_pass) - 1.0).abs() < 1e-9, "{passes} passes");
        }
    }

    #[test]
    fn a_pace_may_change_once_at_any_pass() {
        let with_gaps = |gap: &dyn Fn(u64) -> u64| hit_at((0..100).map(|pass| (0..pass).map(gap).sum()));
        for change in 0..100 {
            assert!(is_regular(&with_gaps(&|pass| if pass < change { 4000 } else { 500 })), "quicker from {change}");
            assert!(is_regular(&with_gaps(&|pass| if pass < change { 10 } else { 9000 })), "slower from {change}");
        }
        assert!(!is_regular(&with_gaps(&|pass| if pass / 25 % 2 == 0 { 9000 } else { 10 })));
        assert!(!is_regular(&with_gaps(&|pass| 1 << (pass / 8))));
    }

    #[test]
    fn clumps_are_as_uneven_as_they_are_large() {
        let in_fours = hit_at((0..12).flat_map(|clump| (0..4).map(move |hit| 1000 * clump + hit)));
        assert_eq!(unevenness(&in_fours, &hit_at(0..12_000)).round(), 4.0);
    }
}
