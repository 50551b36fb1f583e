//! How many passes a loop made: the smallest count that its clocks support well.
//!
//! A larger count is that of an inner loop. A smaller one with little support is something that happens only now
//! and then. Support is counted in lines of the program, so that a library with a thousand sites under one call has
//! no more say than the line beside it.

use super::branches::{self, Count, tolerance};
use super::nesting::is_branch;
use super::unrolled::Unrolled;
use super::votes::{self, Vote};
use crate::View;
use crate::constants::MIN_PASSES;
use leakline_recording::{FrameId, SiteId};
use rustc_hash::FxHashMap;
use std::hash::Hash;

/// This much support is enough, whatever other counts have, if it is also this share of the best count's.
const WELL_SUPPORTED: f64 = 2.0;
const WELL_SUPPORTED_SHARE: f64 = 0.25;
/// More than this share of the best count's support is always enough.
const ENOUGH_SHARE: f64 = 0.5;
/// A line gives a count its full vote if this many of its sites agree, or all that it has, and at least one in ten.
const SITES_FOR_A_FULL_VOTE: f64 = 4.0;
const LEAST_PART_FOR_A_FULL_VOTE: f64 = 10.0;
/// A count of up to this many times the chosen one may be the exact count of the same loop.
const NEAR_FACTOR: f64 = 1.1;
/// A site has at least this many checkpoints, unless it is one of very many that keep nothing.
const FINE_CHECKPOINTS: u64 = 40;
/// A larger count can show a smaller one to be a branch's if that has at most so many times its support.
const RIVALRY: f64 = 2.0;
/// A count from a sample is taken to be off by up to this many standard deviations.
const DEVIATIONS: f64 = 2.0;

/// The votes for about one count.
struct Group<'a> {
    /// They are in the order of their counts.
    votes: &'a [Vote],
    /// About how many lines of the program stand behind it.
    support: f64,
    /// Whether some line has no more sites at any other count.
    is_usual_for_a_line: bool,
}

/// What one line says for one count.
#[derive(Default)]
struct Tally {
    sites: f64,
    /// That of the weightiest of those sites.
    weight: f64,
}

/// The number of passes, and the clock that tells them best.
pub fn passes(view: &View, unrolled: &Unrolled, clocks: &[SiteId]) -> (u64, SiteId) {
    let mut votes = votes::cast(view, unrolled, clocks);
    votes.sort_by_key(|vote| vote.count);
    let groups = groups(view, &votes);
    let chosen = best_near(&groups, smallest_of_whole_passes(view, &groups).unwrap_or(0));
    let chosen = sum_of_branches(view, &groups, chosen).unwrap_or(chosen);
    let vote = best_vote(view, unrolled, groups[chosen].votes);
    (vote.count, vote.clock)
}

/// Groups votes that are sorted by their counts. The first passes often take another path, so close counts are one.
fn groups<'a>(view: &View, votes: &'a [Vote]) -> Vec<Group<'a>> {
    let mut by_count: Vec<&[Vote]> = Vec::new();
    let mut rest = votes;
    while let Some(first) = rest.first() {
        let (close, after) =
            rest.split_at(rest.partition_point(|vote| vote.count - first.count <= tolerance(first.count)));
        by_count.push(close);
        rest = after;
    }

    let most_of_line = most_sites_by(&by_count, |vote| &vote.line[..]);
    let most_of_source_line = most_sites_by(&by_count, |vote| source_line(view, &vote.line));
    let mut groups = Vec::new();
    for votes in by_count {
        let mut tallies = FxHashMap::<&[FrameId], Tally>::default();
        for vote in votes {
            let tally = tallies.entry(&vote.line[..]).or_default();
            tally.sites += 1.0;
            tally.weight = tally.weight.max(vote.weight);
        }
        let mut group = Group { votes, support: 0.0, is_usual_for_a_line: false };
        for (line, tally) in &tallies {
            let most = most_of_source_line[&source_line(view, line)];
            let full_vote = most.min(SITES_FOR_A_FULL_VOTE).max(most / LEAST_PART_FOR_A_FULL_VOTE);
            group.support += tally.weight * (tally.sites / full_vote).min(1.0);
            group.is_usual_for_a_line |= tally.sites == most_of_line[line];
        }
        groups.push(group);
    }
    groups
}

/// The index of the smallest count that has enough support, and that no rival shows to be a branch's.
fn smallest_of_whole_passes(view: &View, groups: &[Group]) -> Option<usize> {
    let is_whole =
        |&index: &usize| !rivals(groups, index).any(|rival| is_branch(view, groups[index].votes, groups[rival].votes));
    let best = groups.iter().map(|group| group.support).fold(0.0, f64::max);
    let is_supported = |&index: &usize| {
        let support = groups[index].support;
        support > best * ENOUGH_SHARE || support >= WELL_SUPPORTED.max(best * WELL_SUPPORTED_SHARE)
    };
    if let Some(index) = (0..groups.len()).filter(is_supported).find(is_whole) {
        return Some(index);
    }
    // Every count with enough support is a branch's, so the best of them gives way to its smallest rival.
    rivals(groups, groups.iter().position(|group| group.support == best)?).find(is_whole)
}

/// The indices of the larger counts that have enough support to show that this one is a branch's.
fn rivals(groups: &[Group], index: usize) -> impl Iterator<Item = usize> {
    (index + 1..groups.len()).filter(move |&larger| groups[larger].support * RIVALRY >= groups[index].support)
}

/// Of the counts near the chosen one, that with the most support is likeliest to be exact.
fn best_near(groups: &[Group], chosen: usize) -> usize {
    let count = |index: usize| groups[index].votes[0].count as f64;
    let near = (chosen..groups.len()).take_while(|&index| count(index) <= count(chosen) * NEAR_FACTOR);
    near.max_by(|&a, &b| groups[a].support.total_cmp(&groups[b].support)).unwrap_or(0)
}

/// If the chosen count is that of one of several [`branches`], the index of the one that counts them all.
fn sum_of_branches(view: &View, groups: &[Group], chosen: usize) -> Option<usize> {
    let count = |index: usize| {
        let Group { votes, support, .. } = groups[index];
        let depth = votes.iter().map(|vote| vote.line.len()).min().unwrap_or(0);
        Count {
            group: index,
            hits: votes[0].count,
            depth,
            sites: votes.len(),
            is_well_supported: support >= WELL_SUPPORTED,
        }
    };
    let usual: Vec<Count> = (0..groups.len()).filter(|&index| groups[index].is_usual_for_a_line).map(count).collect();
    branches::whole(count(chosen), &usual).filter(|&whole| is_branch(view, groups[chosen].votes, groups[whole].votes))
}

/// Of the votes for the commonest count in a group, the one whose clock keeps the best time.
fn best_vote<'a>(view: &View, unrolled: &Unrolled, group: &'a [Vote]) -> &'a Vote {
    let same = votes::commonest(group);
    let quality = |vote: &&Vote| {
        let ticks_once_a_pass = unrolled.hits(view, vote.clock) == vote.count;
        // Between its checkpoints a clock is only estimated.
        let is_fine = view.site(vote.clock).points.len() as u64 >= vote.count.min(FINE_CHECKPOINTS);
        let (first, last) = view.span(vote.clock);
        (ticks_once_a_pass, is_fine, last - first)
    };
    same.iter().max_by_key(quality).unwrap_or(&same[0])
}

/// A vote's line without the interpreter's own frames, which differ for each kind of operation in one line of Python.
fn source_line(view: &View, line: &[FrameId]) -> Vec<FrameId> {
    let is_python = line.first().is_some_and(|&frame| view.stacks.is_python(frame));
    line.iter().copied().filter(|&frame| !is_python || view.stacks.is_python(frame)).collect()
}

/// For each line, how many sites it has at the count at which it has the most.
fn most_sites_by<'a, Line: Eq + Hash>(
    groups: &[&'a [Vote]],
    line_of: impl Fn(&'a Vote) -> Line,
) -> FxHashMap<Line, f64> {
    let mut most_sites = FxHashMap::<_, f64>::default();
    for group in groups {
        let mut sites = FxHashMap::<_, f64>::default();
        for vote in *group {
            *sites.entry(line_of(vote)).or_default() += 1.0;
        }
        for (line, sites) in sites {
            most_sites.entry(line).and_modify(|most| *most = most.max(sites)).or_insert(sites);
        }
    }
    most_sites
}

/// As [`passes`], from sampled clocks alone, with the part by which the count can be off. All clocks that agree with the
/// smallest count, within their errors, are pooled.
pub fn estimate(view: &View, clocks: &[SiteId]) -> ((u64, SiteId), f64) {
    let samples = |id: SiteId| view.site(id).hits() as f64;
    let count = |id: SiteId| samples(id) * view.site(id).weight();
    let error = |samples: f64| DEVIATIONS / samples.sqrt();
    let least = clocks.iter().map(|&id| count(id) * (1.0 + error(samples(id)))).fold(f64::MAX, f64::min);
    let agreeing: Vec<SiteId> =
        clocks.iter().copied().filter(|&id| count(id) * (1.0 - error(samples(id))) <= least).collect();
    let total: f64 = agreeing.iter().map(|&id| samples(id)).sum();
    let samples_a_pass: f64 = agreeing.iter().map(|&id| 1.0 / view.site(id).weight()).sum();
    let passes = ((total / samples_a_pass) as u64).max(MIN_PASSES);
    // The one with the most samples keeps the steadiest time.
    let clock = clocks.iter().copied().max_by_key(|&id| view.site(id).hits()).unwrap_or_default();
    ((passes, clock), error(total))
}
