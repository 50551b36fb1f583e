//! How many passes a loop made: the smallest count that its clocks support well.
//!
//! A larger count is that of an inner loop. A smaller one with little support is something that happens only now
//! and then. Support is counted in lines of the program, so that a library with a thousand sites under one call has
//! no more say than the line beside it.

use super::clock::unevenness;
use super::copies::Copies;
use super::kinds::{self, Count};
use super::measure::is_made_by_user;
use crate::View;
use crate::constants::{MIN_PASSES, SLIGHT};
use leakline_recording::{FrameId, Resource, SiteId};
use rustc_hash::{FxHashMap, FxHashSet};
use std::hash::Hash;

/// This much support is enough, whatever other counts have.
const WELL_SUPPORTED: f64 = 2.0;
/// A site has at least this many checkpoints, unless it is one of very many that keep nothing.
const FINE_CHECKPOINTS: u64 = 40;
/// A larger count can show a smaller one to be a branch's if that has at most so many times its support.
const RIVALRY: f64 = 2.0;
/// Clocks that keep a fixed ratio have no more [`unevenness`] than this.
const EXACTLY_EVEN: f64 = 1.02;

// A line's vote weighs 1, times each of these that applies.

/// In a loop that calls a device, host memory says less about what a pass is.
const HOST_BESIDE_DEVICE: f64 = 0.5;
/// What is never given back may be the very leak that happens on one pass in ten.
const KEEPS_ITS_OBJECTS: f64 = 0.6;
/// A list is enlarged more and more seldom.
const ENLARGES_ONE_BLOCK: f64 = 0.3;
/// The loop's own function is the likeliest place for something that happens once a pass.
const OUTERMOST: f64 = 1.25;
/// A batch may be emptied every few passes, so two lines that count batches weigh less than one that counts hits.
const COUNTS_BATCHES: f64 = 0.45;

struct Vote {
    count: u64,
    weight: f64,
    clock: SiteId,
    /// The stack from the program's innermost line outward, without recursion.
    line: Vec<FrameId>,
}

fn votes(view: &View, copies: &Copies, clocks: &[SiteId]) -> Vec<Vote> {
    let calls_device = clocks.iter().any(|&id| view.site(id).resource == Resource::Call);
    // What a device call makes is counted at another site with the same stack.
    let made: FxHashMap<&[FrameId], _> = view
        .sites()
        .filter(|(_, site)| site.resource.is_device_object() && site.origin.is_none())
        .map(|(_, site)| (&site.stack[..], site))
        .collect();
    let line_of = |id: SiteId| {
        let own = view.own_stack(id);
        let from = own.iter().position(|&frame| view.stacks.is_program(frame)).unwrap_or(own.len().saturating_sub(4));
        let function = |frame: FrameId| view.stacks.frame(frame).function.as_ref().ok_or(frame);
        let mut seen = FxHashSet::default();
        own[from..].iter().copied().filter(|&frame| seen.insert(function(frame))).collect::<Vec<_>>()
    };
    let shallowest = clocks.iter().map(|&id| line_of(id).len()).min().unwrap_or(0);
    let mut votes = Vec::new();
    for &clock in clocks {
        let (site, line) = (view.site(clock), line_of(clock));
        let holding = made.get(&site.stack[..]).filter(|_| site.resource == Resource::Call).unwrap_or(&site);
        let mut weight = if calls_device && site.resource != Resource::Call { HOST_BESIDE_DEVICE } else { 1.0 };
        if holding.peak.objects.saturating_mul(2) > holding.hits() && !holding.resource.is_command() {
            weight *= KEEPS_ITS_OBJECTS;
        }
        if site.peak.objects == 1 && site.bursts == 1 && site.resource.is_host() {
            weight *= ENLARGES_ONE_BLOCK;
        }
        if line.len() == shallowest {
            weight *= OUTERMOST;
        }
        votes.push(Vote { count: copies.hits(view, clock), weight, clock, line: line.clone() });
        // A site that fills a batch counts the passes by its batches, unless Python's collector is what empties it.
        if holding.bursts >= MIN_PASSES && holding.bursts <= holding.hits() / 2 && holding.garbage.objects == 0 {
            votes.push(Vote { count: holding.bursts, weight: weight * COUNTS_BATCHES, clock, line });
        }
    }
    votes
}

/// The number of passes, and the clock that tells them best.
pub fn passes(view: &View, copies: &Copies, clocks: &[SiteId]) -> (u64, SiteId) {
    let mut votes = votes(view, copies, clocks);
    votes.sort_by_key(|vote| vote.count);
    // The first passes often take another path, so close counts are one.
    let mut groups: Vec<&[Vote]> = Vec::new();
    let mut rest = &votes[..];
    while let Some(first) = rest.first() {
        let (group, after) =
            rest.split_at(rest.partition_point(|vote| vote.count - first.count <= 1 + first.count / 500));
        groups.push(group);
        rest = after;
    }

    // For each count and line: how many sites, and the weightiest.
    let tallies: Vec<FxHashMap<&[FrameId], (f64, f64)>> = groups
        .iter()
        .map(|group| {
            let mut tally = FxHashMap::<_, (f64, f64)>::default();
            for vote in *group {
                let (sites, weight) = tally.entry(&vote.line[..]).or_default();
                (*sites, *weight) = (*sites + 1.0, weight.max(vote.weight));
            }
            tally
        })
        .collect();
    let most_sites = most_sites_by(&groups, |vote| &vote.line[..]);
    let most_in_source = most_sites_by(&groups, |vote| source_line(view, &vote.line));
    let full_vote = |line: &[FrameId]| {
        let most = most_in_source[&source_line(view, line)];
        most.min(4.0).max(most / 10.0)
    };
    let supports: Vec<f64> = tallies
        .iter()
        .map(|tally| tally.iter().map(|(line, (sites, weight))| weight * (sites / full_vote(line)).min(1.0)).sum())
        .collect();

    let best = supports.iter().copied().fold(0.0, f64::max);
    let is_branch_of = |whole: usize, part: usize| is_branch(view, groups[part], groups[whole]);
    let rivals = |index: usize| {
        let supports = &supports;
        (index + 1..groups.len()).filter(move |&larger| supports[larger] * RIVALRY >= supports[index])
    };
    let is_whole = |&index: &usize| !rivals(index).any(|larger| is_branch_of(larger, index));
    let is_supported = |&at: &usize| supports[at] > best / 2.0 || supports[at] >= WELL_SUPPORTED.max(best / 4.0);
    // If every count with enough support is a branch's, the best of them gives way to its smallest rival.
    let rival_of_best = || rivals(supports.iter().position(|&support| support == best)?).find(is_whole);
    let chosen = (0..groups.len()).filter(is_supported).find(is_whole).or_else(rival_of_best);
    // Of the counts near that one, the one with the most support is likeliest to be exact.
    let near = groups[chosen.unwrap_or(0)][0].count as f64 * 1.1;
    let close = (chosen.unwrap_or(0)..groups.len()).take_while(|&index| groups[index][0].count as f64 <= near);
    let chosen = close.max_by(|&a, &b| supports[a].total_cmp(&supports[b])).unwrap_or(0);
    let is_usual_for_a_line = |&index: &usize| tallies[index].iter().any(|(line, tally)| tally.0 == most_sites[line]);
    let count = |at: usize| {
        let depth = groups[at].iter().map(|vote| vote.line.len()).min().unwrap_or(0);
        Count {
            group: at,
            hits: groups[at][0].count,
            depth,
            sites: groups[at].len(),
            is_well_supported: supports[at] >= WELL_SUPPORTED,
        }
    };
    let usual: Vec<Count> = (0..groups.len()).filter(is_usual_for_a_line).map(count).collect();
    let whole = kinds::whole(count(chosen), &usual).filter(|&whole| is_branch_of(whole, chosen));
    let group = groups[whole.unwrap_or(chosen)];
    let same = group.chunk_by(|a, b| a.count == b.count).max_by_key(|same| same.len()).unwrap_or(group);
    let length = |vote: &&Vote| {
        let (site, (first, last)) = (view.site(vote.clock), view.span(vote.clock));
        // Between its checkpoints a clock is only estimated.
        let is_fine = site.points.len() as u64 >= vote.count.min(FINE_CHECKPOINTS);
        (copies.hits(view, vote.clock) == vote.count, is_fine, last - first)
    };
    let vote = same.iter().max_by_key(length).unwrap_or(&same[0]);
    (vote.count, vote.clock)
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

/// Whether the clocks with the smaller count are in a branch of the loop that the others count, and not in a loop
/// around it. A line of an outer loop runs before or after all of the inner loop, which it runs to its end.
fn is_branch(view: &View, fewer: &[Vote], more: &[Vote]) -> bool {
    let is_elsewhere = |vote: &&Vote| vote.line.is_empty() || fewer.iter().all(|own| own.line != vote.line);
    // Of several branches, one may be taken in the very first or last pass.
    let surrounds = |vote: &Vote| {
        let (first, last) = view.span(vote.clock);
        let is_inside = |own: &&Vote| first < view.span(own.clock).0 && view.span(own.clock).1 < last;
        2 * fewer.iter().filter(is_inside).count() >= fewer.len()
    };
    let (few, many) = (fewer[0].count, more[0].count);
    let period = many.div_ceil(few);
    // A process that is killed, or is still running, may be anywhere in its inner loop. Any two counts fit this with a
    // chance of `period` in `few`, and a long inner loop can vary and still look even.
    let is_cut_short = view.process.exit_began.is_some()
        && period as f64 <= f64::max(few as f64 / SLIGHT, SLIGHT)
        && many % few != 0
        && many.div_ceil(period) == few
        && fewer.iter().any(|vote| view.site(vote.clock).hits() == few)
        && fewer.iter().all(|vote| vote.count == few)
        && unevenness(view.site(fewer[0].clock), view.site(more[0].clock)) < EXACTLY_EVEN;
    // An inner loop turns twice or more, unless a site shows that it makes now one object at a time and now a few.
    let has_no_room_for_a_loop =
        |vote: &Vote| (many as f64) < 1.9 * few as f64 && !(many / 3..=few).contains(&view.site(vote.clock).bursts);
    // The machinery of an event loop surrounds the user's passes too, but turns a fixed number of times for each.
    let turns = (many + few / 2) / few;
    let turns_evenly = many.abs_diff(turns * few) <= 2 * turns + 2 && fewer.len() > more.len();
    let is_machinery = |vote: &Vote| turns_evenly && !is_made_by_user(view, vote.clock);
    // A last pass that was broken off has run its inner loop, and not what follows that.
    let is_broken_off = match view.process.exit_began {
        Some(_) => many % few.saturating_add(1) == 0,
        None => (1..=many / few).contains(&(many % few)),
    };
    let is_branch_for = |vote: &Vote| {
        has_no_room_for_a_loop(vote) || is_cut_short || surrounds(vote) && !is_machinery(vote) && !is_broken_off
    };
    more.iter().filter(is_elsewhere).any(is_branch_for)
}

/// As [`passes`], from sampled clocks alone, with the part by which the count can be off.
pub fn estimate(view: &View, clocks: &[SiteId]) -> ((u64, SiteId), f64) {
    let (samples, count) =
        (|id: SiteId| view.site(id).hits() as f64, |id: SiteId| view.site(id).hits() as f64 * view.site(id).weight());
    let error = |samples: f64| 2.0 / samples.sqrt();
    let least = clocks.iter().map(|&id| count(id) * (1.0 + error(samples(id)))).fold(f64::MAX, f64::min);
    let agreeing = || clocks.iter().copied().filter(|&id| count(id) * (1.0 - error(samples(id))) <= least);
    let total: f64 = agreeing().map(samples).sum();
    let passes = total / agreeing().map(|id| 1.0 / view.site(id).weight()).sum::<f64>();
    // The one with the most samples keeps the steadiest time.
    let clock = clocks.iter().copied().max_by_key(|&id| view.site(id).hits()).unwrap_or_default();
    (((passes as u64).max(MIN_PASSES), clock), error(total))
}
