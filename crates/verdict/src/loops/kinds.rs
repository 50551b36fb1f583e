//! A server takes one of several branches for each request. Each branch has a count of its own, which is smaller
//! than the number of requests, and they add up to it.

/// Only the smallest counts are tried, and only a few at a time, or some sum would fit by chance.
const MOST_COUNTS: usize = 10;
const MOST_KINDS: u32 = 6;

/// How often some lines of the program ran.
#[derive(Clone, Copy)]
pub struct Count {
    pub group: usize,
    pub hits: u64,
    /// The number of frames down to the outermost of those lines.
    pub depth: usize,
}

/// If `chosen` counts one branch, the group that counts them all. `counts` are in rising order.
pub fn whole(chosen: Count, counts: &[Count]) -> Option<usize> {
    let from_multiple = |hits: u64| (hits % chosen.hits).min(chosen.hits - hits % chosen.hits);
    // An inner loop's count is a multiple, and says nothing.
    let others: Vec<u64> =
        counts.iter().map(|count| count.hits).filter(|&hits| from_multiple(hits) > 1).take(MOST_COUNTS).collect();
    let sum = |picked: u32| {
        (0..others.len()).filter(|at| picked >> at & 1 == 1).fold(chosen.hits, |sum, at| sum.saturating_add(others[at]))
    };
    let sums: Vec<u64> =
        (1..1 << others.len()).filter(|picked: &u32| picked.count_ones() < MOST_KINDS).map(sum).collect();
    let is_sum = |count: &&Count| sums.iter().any(|&sum| sum.abs_diff(count.hits) <= 1 + count.hits / 500);
    // Counts that differ only by a warm-up add up to a multiple too.
    let is_outer = |count: &&Count| {
        count.depth < chosen.depth || count.depth == chosen.depth && from_multiple(count.hits) > count.hits / 50
    };
    counts.iter().take(2 * MOST_COUNTS).filter(is_outer).find(is_sum).map(|count| count.group)
}
