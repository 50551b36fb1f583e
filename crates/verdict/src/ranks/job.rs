//! The ranks of a job, and how a finding is spread over them.

use crate::{Rate, Verdict};
use leakline_recording::{Exit, Limited, Stop};
use std::ops::RangeInclusive;

/// A rate is far from the others' if it is this many times their median, or that part of it.
const FAR: f64 = 2.0;
/// No more files than this are named in one list.
const MAX_FILES: usize = 4;

/// The recordings that were merged.
#[derive(Clone, Debug, Default)]
pub struct Job {
    /// In the order in which they were given.
    pub members: Vec<Member>,
    /// The ranks below the highest that have no recording that could be read.
    pub missing: Vec<RangeInclusive<u32>>,
    /// The member that the facts about the run are taken from: the one with the worst finding.
    pub lead: usize,
    /// For each process of the merged recording, its member.
    pub member_of: Vec<usize>,
    /// So many of those processes, from the first, have all their sites. The others have only a finding's.
    pub whole_processes: usize,
}

/// One file of a job.
#[derive(Clone, Debug)]
pub struct Member {
    /// Its name.
    pub file: String,
    /// The rank that its launcher gave it.
    pub rank: Option<u32>,
    /// Another file has the same rank.
    pub shares_rank: bool,
    /// The machine that it ran on.
    pub host: Option<String>,
    /// What it shows, or why it can't be read.
    pub seen: Result<Seen, String>,
}

/// What one recording shows when it is judged alone.
#[derive(Clone, Debug)]
pub struct Seen {
    /// Its verdict.
    pub verdict: Verdict,
    /// Its passes.
    pub passes: Option<u64>,
    /// How many ranks its launcher said that there are.
    pub ranks: Option<u32>,
    /// How the program ended.
    pub exit: Exit,
    /// Why leakline ended the run.
    pub stop: Option<Stop>,
    /// A device call ran out of memory.
    pub ran_out: bool,
    /// What the limits did in each process in which they did anything.
    pub limited: Vec<Limited>,
}

/// The ranks that have a finding.
#[derive(Clone, Debug, Default)]
pub struct Spread {
    /// The member where it is worst. The finding's own figures are from there.
    pub worst: usize,
    /// One for each member that has it.
    pub shares: Vec<Share>,
    /// The median of their rates.
    pub usual: Rate,
}

/// A finding on one rank.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    /// An index into [`Job::members`].
    pub member: usize,
    /// How fast it grows there.
    pub rate: Rate,
    /// For a leak whose rate is far from the usual one, how many times that it is.
    pub far: Option<f64>,
}

impl Spread {
    /// The members that have the finding.
    pub fn members(&self) -> impl Iterator<Item = usize> + Clone {
        self.shares.iter().map(|share| share.member)
    }

    /// Finds the usual rate, and for a leak, those that are far from it.
    pub(super) fn compare(&mut self, is_leak: bool) {
        let has_bytes = self.shares.iter().all(|share| share.rate.bytes > 0.0);
        let size = |rate: Rate| if has_bytes { rate.bytes } else { rate.objects };
        let mut rates: Vec<Rate> = self.shares.iter().map(|share| share.rate).collect();
        rates.sort_by(|&a, &b| size(a).total_cmp(&size(b)));
        self.usual = rates[(rates.len() - 1) / 2];
        for share in self.shares.iter_mut().filter(|_| is_leak && size(self.usual) > 0.0) {
            share.far = Some(size(share.rate) / size(self.usual)).filter(|&ratio| ratio >= FAR || ratio <= 1.0 / FAR);
        }
    }
}

impl Job {
    /// The members that could be read, each with its index.
    pub fn seen(&self) -> impl Iterator<Item = (usize, &Seen)> + Clone {
        self.members.iter().enumerate().filter_map(|(at, member)| Some((at, member.seen.as_ref().ok()?)))
    }

    /// `rank 3`, or `ranks 0-2, 5`. A member that its rank does not single out goes by the name of its file.
    pub fn name(&self, members: impl IntoIterator<Item = usize>) -> String {
        let (mut ranks, mut files) = (Vec::new(), Vec::new());
        for member in members.into_iter().map(|at| &self.members[at]) {
            match member.rank.filter(|_| !member.shares_rank) {
                Some(rank) => ranks.push(rank..=rank),
                None => files.push(member.file.clone()),
            }
        }
        let more = files.len().checked_sub(MAX_FILES).filter(|&more| more > 0).map(|more| format!("{more} more"));
        let ranks = (!ranks.is_empty()).then(|| ranges(ranks));
        ranks.into_iter().chain(files.into_iter().take(MAX_FILES)).chain(more).collect::<Vec<_>>().join(", ")
    }
}

/// `rank 3`, or `ranks 0-2, 5`.
pub fn ranges(ranks: impl IntoIterator<Item = RangeInclusive<u32>>) -> String {
    let mut ranks: Vec<(u32, u32)> = ranks.into_iter().map(RangeInclusive::into_inner).collect();
    ranks.sort_unstable();
    ranks.dedup_by(|next, run| {
        let joins = next.0 <= run.1.saturating_add(1);
        run.1 = if joins { run.1.max(next.1) } else { run.1 };
        joins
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
