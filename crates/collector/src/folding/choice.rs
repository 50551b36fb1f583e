//! Which heap sites stay when there is no room for all.
//!
//! There are several reasons to want a site, and each gets an equal part of the room. So no storm of one kind of site
//! can push out another kind.

use crate::process::SiteState;
use leakline_recording::SiteId;
use rustc_hash::FxHashMap;

/// A site with this many hits can tell passes, and more do not make it better at that.
const ENOUGH_HITS: u64 = 16;

/// How many reasons there are to keep a site.
const REASONS: usize = 6;

/// How much a site is wanted for each reason. Zero means not at all. A merit that has several parts has the weightiest
/// in its highest bits.
type Merits = [u64; REASONS];

/// `neighbours` is how many sites have the same trunk.
fn merits(site: &SiteState, neighbours: usize) -> Merits {
    let series = &site.series;
    let hits = series.hits().min(ENOUGH_HITS);
    let last_hit = series.last_hit().time;
    let (rises, last_rise) = series.growth().unwrap_or_default();
    let shallowness = u64::from(u16::MAX) - site.stack.depth() as u64;
    let length = u64::from((last_hit - series.began()).checked_ilog2().unwrap_or(0));
    let loneliness = u64::from(u32::MAX - neighbours as u32);
    let then_latest = |count: u64, time: u64| count << 48 | time.min(1 << 47);
    let then_nearest_to_a_loop = |first: u64| first << 32 | hits << 16 | shallowness;
    [
        // It has grown for long.
        last_rise.saturating_sub(series.began()),
        // It has grown often, as a leak in a light loop does in a short time.
        then_latest(rises.into(), last_rise),
        // It has held much.
        series.peak().bytes,
        // It may be a clock of a long loop. The shallowest are nearest to that loop.
        if hits > 1 { then_nearest_to_a_loop(length) } else { 0 },
        // It may be a part of a loop that has just begun.
        then_latest(hits, last_hit),
        // It lies outside any storm, as the user's own lines do.
        then_nearest_to_a_loop(loneliness),
    ]
}

/// Returns the sites to fold, so that about `room` are left.
pub fn surplus<'a>(sites: impl Iterator<Item = (SiteId, &'a SiteState)>, mut room: usize) -> Vec<SiteId> {
    let sites: Vec<(SiteId, &SiteState)> = sites.collect();
    if sites.len() <= room {
        return Vec::new();
    }
    let mut neighbours = FxHashMap::<u64, usize>::default();
    for (_, site) in &sites {
        *neighbours.entry(site.trunk.hash).or_default() += 1;
    }
    let all_merits: Vec<Merits> = sites.iter().map(|(_, site)| merits(site, neighbours[&site.trunk.hash])).collect();

    let mut stays = vec![false; sites.len()];
    for reason in 0..REASONS {
        let ranked = all_merits.iter().enumerate().map(|(index, merits)| (merits[reason], index));
        let mut wanted: Vec<_> = ranked.filter(|&(merit, index)| merit > 0 && !stays[index]).collect();
        // What one reason does not use is left for the others.
        let part = room / (REASONS - reason);
        if wanted.len() > part {
            wanted.select_nth_unstable_by(part, |a, b| b.cmp(a));
            wanted.truncate(part);
        }
        room -= wanted.len();
        for (_, index) in wanted {
            stays[index] = true;
        }
    }
    sites.iter().zip(stays).filter(|(_, stays)| !stays).map(|(&(id, _), _)| id).collect()
}

/// Shares out `total` room. Each wish is the room that is wanted, and a weight. A wish for less than its part leaves
/// the rest to the others.
pub fn share_out(total: usize, wishes: &[(usize, usize)]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..wishes.len()).collect();
    order.sort_by_key(|&index| wishes[index].0 / wishes[index].1);
    let (mut parts, mut left) = (vec![0; wishes.len()], total);
    let mut weights: usize = wishes.iter().map(|&(_, weight)| weight).sum();
    for index in order {
        let (wanted, weight) = wishes[index];
        parts[index] = wanted.min(left * weight / weights);
        (left, weights) = (left - parts[index], weights - weight);
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn room_goes_by_weight_and_none_is_wasted() {
        assert_eq!(share_out(100, &[(10, 1), (20, 4)]), [10, 20]);
        assert_eq!(share_out(105, &[(500, 1), (5, 1), (500, 4)]), [20, 5, 80]);
    }
}
