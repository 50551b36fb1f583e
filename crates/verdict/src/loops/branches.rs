//! A server takes one of several branches for each request. Each branch has a count of its own, which is smaller
//! than the number of requests, and they add up to it.

/// Only the smallest counts are tried, and only a few at a time, or some sum would fit by chance.
const MOST_COUNTS: usize = 10;
const MOST_KINDS: u32 = 6;
/// Two counts are the same if they differ by one, and by one more in this many.
const SAME_WITHIN: u64 = 500;
/// A count is a multiple of another if it is off by one, and by one more in this many of the other.
const MULTIPLE_WITHIN: u64 = 100;
/// A warm-up adds or takes away up to one hit in this many.
const WARM_UP_WITHIN: u64 = 50;

/// How often some lines of the program ran.
#[derive(Clone, Copy)]
pub struct Count {
    /// The index by which the caller knows it.
    pub group: usize,
    pub hits: u64,
    /// The number of frames down to the outermost of those lines.
    pub depth: usize,
    /// How many sites have this count.
    pub sites: usize,
    /// Whether several lines have it.
    pub is_well_supported: bool,
}

/// If `chosen` counts one branch, the group that counts them all. `counts` are in rising order.
pub fn whole(chosen: Count, counts: &[Count]) -> Option<usize> {
    // Lone lines that allocate now and then have any count, and some of those add up by chance. So they come second.
    let well_supported: Vec<Count> = counts.iter().copied().filter(|count| count.is_well_supported).collect();
    sum_of_branches(chosen, &well_supported)
        .or_else(|| sum_of_branches(chosen, counts))
        .or_else(|| framework(chosen, counts))
}

/// By how much another count may differ from this one, and still be the same.
pub fn tolerance(count: u64) -> u64 {
    1 + count / SAME_WITHIN
}

fn distance_from_multiple(hits: u64, of: u64) -> u64 {
    (hits % of).min(of - hits % of)
}

/// The group of a framework that runs for every request. A branch that allocates nothing has no count, so no sum fits.
/// But a framework does far more for each request than any branch, so its count is known by its many sites, if the
/// branches that are seen make up most of it.
fn framework(chosen: Count, counts: &[Count]) -> Option<usize> {
    let busiest = counts.iter().max_by_key(|count| count.sites).filter(|count| count.depth <= chosen.depth)?;
    let branches = counts.iter().filter(|count| count.is_well_supported && count.hits < busiest.hits);
    let branches: Vec<u64> = branches.map(|count| count.hits).collect();
    let is_unrelated = |&hits: &u64| {
        let mut larger = branches.iter().chain([&busiest.hits]).filter(|&&other| other > hits);
        larger.all(|&other| distance_from_multiple(other, hits) > 1 + hits / MULTIPLE_WITHIN)
    };
    let sum = branches.iter().fold(0, |sum: u64, &hits| sum.saturating_add(hits));
    (branches.len() > 1 && branches.iter().all(is_unrelated) && (busiest.hits / 2..=busiest.hits).contains(&sum))
        .then_some(busiest.group)
}

/// The group whose count is the sum of the chosen one and a few others.
fn sum_of_branches(chosen: Count, counts: &[Count]) -> Option<usize> {
    let from_multiple = |hits: u64| distance_from_multiple(hits, chosen.hits);
    // An inner loop's count is a multiple, and that of something done every nth time is a divisor. Neither is a kind.
    let is_unrelated = |&hits: &u64| from_multiple(hits) > 1 && !chosen.hits.is_multiple_of(hits);
    let others: Vec<u64> = counts.iter().map(|count| count.hits).filter(is_unrelated).take(MOST_COUNTS).collect();
    // Each bit of a choice says whether one of the others is in the sum.
    let choices = (1..1u32 << others.len()).filter(|choice| choice.count_ones() < MOST_KINDS);
    let mut sums = Vec::new();
    for choice in choices {
        let picked = others.iter().enumerate().filter(|(bit, _)| choice >> bit & 1 == 1);
        sums.push(picked.fold(chosen.hits, |sum, (_, &hits)| sum.saturating_add(hits)));
    }
    let is_sum = |count: &&Count| sums.iter().any(|&sum| sum.abs_diff(count.hits) <= tolerance(count.hits));
    // Counts that differ only by a warm-up add up to a multiple too.
    let is_outer = |count: &&Count| {
        count.depth < chosen.depth
            || count.depth == chosen.depth && from_multiple(count.hits) > count.hits / WARM_UP_WITHIN
    };
    counts.iter().take(2 * MOST_COUNTS).filter(is_outer).find(is_sum).map(|count| count.group)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each is a count and its number of sites. The first is the one that was chosen.
    fn passes(counts: &[(u64, usize)]) -> u64 {
        let count = |(group, &(hits, sites))| Count { group, hits, depth: 4, sites, is_well_supported: true };
        let counts: Vec<Count> = counts.iter().enumerate().map(count).collect();
        counts[whole(counts[0], &counts).unwrap_or(0)].hits
    }

    #[test]
    fn requests_are_counted_even_if_one_kind_allocates_nothing() {
        assert_eq!(passes(&[(185, 9), (310, 66), (505, 80), (1000, 5)]), 1000);
        assert_eq!(passes(&[(310, 66), (505, 80), (1000, 513), (2000, 36)]), 1000);
    }

    #[test]
    fn rare_allocations_that_add_up_by_chance_are_no_kinds_of_request() {
        let hits = [16, 29, 56, 133, 164, 179, 281, 288, 593, 600];
        let count = |(group, hits)| Count {
            group,
            hits,
            depth: if hits > 500 { 13 } else { 25 },
            sites: 1,
            is_well_supported: [133, 179, 288, 593, 600].contains(&hits),
        };
        let counts: Vec<Count> = hits.into_iter().enumerate().map(count).collect();
        assert_eq!(whole(counts[5], &counts).map(|group| hits[group]), Some(600));
    }

    #[test]
    fn inner_loops_are_no_kinds_of_request() {
        assert_eq!(passes(&[(200, 5), (1100, 9), (2200, 500)]), 200);
        assert_eq!(passes(&[(200, 5), (400, 9), (777, 500)]), 200);
        assert_eq!(passes(&[(298, 5), (300, 9), (598, 2)]), 298);
    }

    #[test]
    fn what_is_done_every_nth_time_is_no_kind_of_request() {
        assert_eq!(passes(&[(250, 580), (50, 6), (300, 1)]), 250);
    }
}
