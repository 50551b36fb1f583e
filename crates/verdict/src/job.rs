//! The ranks of a job, and how a finding is spread over them.

use crate::{Rate, Severity, Verdict};
use leakline_recording::{Exit, Limited, Stop};
use std::ops::RangeInclusive;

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
    /// That of its worst leak.
    pub severity: Option<Severity>,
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
}

impl Job {
    /// The members that could be read, each with its index.
    pub fn seen(&self) -> impl Iterator<Item = (usize, &Seen)> + Clone {
        self.members.iter().enumerate().filter_map(|(at, member)| Some((at, member.seen.as_ref().ok()?)))
    }
}
