//! How the members of a job are named.

use leakline_verdict::{Job, Judgement};
use std::ops::RangeInclusive;

/// No more files than this are named in one list.
const MAX_FILES: usize = 4;

/// `rank 3`, or `ranks 0-2, 5`. A member that its rank does not single out goes by the name of its file.
pub fn name(job: &Job, members: impl IntoIterator<Item = usize>) -> String {
    let (mut ranks, mut files) = (Vec::new(), Vec::new());
    for member in members.into_iter().map(|at| &job.members[at]) {
        match member.rank.filter(|_| !member.shares_rank) {
            Some(rank) => ranks.push(rank..=rank),
            None => files.push(member.file.clone()),
        }
    }
    let mut parts = Vec::new();
    if !ranks.is_empty() {
        parts.push(ranges(ranks));
    }
    let more = files.len().saturating_sub(MAX_FILES);
    parts.extend(files.into_iter().take(MAX_FILES));
    if more > 0 {
        parts.push(format!("{more} more"));
    }
    parts.join(", ")
}

/// As [`name`], for the job that a judgement is about.
pub fn name_in(judgement: &Judgement, members: &[usize]) -> String {
    judgement.job.as_ref().map(|job| name(job, members.iter().copied())).unwrap_or_default()
}

/// `rank 3`, or `ranks 0-2, 5`.
pub fn ranges(ranks: impl IntoIterator<Item = RangeInclusive<u32>>) -> String {
    let mut ranks: Vec<(u32, u32)> = ranks.into_iter().map(RangeInclusive::into_inner).collect();
    ranks.sort_unstable();
    ranks.dedup_by(|(next_first, next_last), (_, last)| {
        let is_adjacent = *next_first <= last.saturating_add(1);
        if is_adjacent {
            *last = (*last).max(*next_last);
        }
        is_adjacent
    });
    let word = if matches!(ranks[..], [(first, last)] if first == last) { "rank" } else { "ranks" };
    let one = |&(first, last): &(u32, u32)| if first == last { first.to_string() } else { format!("{first}-{last}") };
    format!("{word} {}", ranks.iter().map(one).collect::<Vec<_>>().join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_become_ranges() {
        assert_eq!(ranges([5, 1, 0, 2, 1].map(|rank| rank..=rank)), "ranks 0-2, 5");
        assert_eq!(ranges([u32::MAX..=u32::MAX, 7..=u32::MAX]), "ranks 7-4294967295");
        assert_eq!(ranges([3..=3]), "rank 3");
    }
}
