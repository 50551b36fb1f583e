//! Each clock of a loop votes for its own count as the number of passes. This says what each vote weighs.

use super::unrolled::Unrolled;
use crate::View;
use crate::constants::MIN_PASSES;
use leakline_recording::{FrameId, Resource, Site, SiteId};
use rustc_hash::{FxHashMap, FxHashSet};

/// A stack that has none of the program's code is known by so many of its outermost frames.
const LIBRARY_FRAMES: usize = 4;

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

/// What one clock says the number of passes is.
pub struct Vote {
    pub count: u64,
    pub weight: f64,
    pub clock: SiteId,
    /// The stack from the program's innermost line outward, without recursion.
    pub line: Vec<FrameId>,
}

/// The votes of some clocks. One that fills batches has two.
pub fn cast(view: &View, unrolled: &Unrolled, clocks: &[SiteId]) -> Vec<Vote> {
    let calls_device = clocks.iter().any(|&id| view.site(id).resource == Resource::Call);
    // What a device call makes is counted at another site with the same stack.
    let made: FxHashMap<&[FrameId], &Site> = view
        .sites()
        .filter(|(_, site)| site.resource.is_device_object() && site.origin.is_none())
        .map(|(_, site)| (&site.stack[..], site))
        .collect();
    let shallowest = clocks.iter().map(|&id| line_of(view, id).len()).min().unwrap_or(0);
    let mut votes = Vec::new();
    for &clock in clocks {
        let (site, line) = (view.site(clock), line_of(view, clock));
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
        votes.push(Vote { count: unrolled.hits(view, clock), weight, clock, line: line.clone() });
        // A site that fills a batch counts the passes by its batches, unless Python's collector is what empties it.
        if holding.bursts >= MIN_PASSES && holding.bursts <= holding.hits() / 2 && holding.garbage.objects == 0 {
            votes.push(Vote { count: holding.bursts, weight: weight * COUNTS_BATCHES, clock, line });
        }
    }
    votes
}

/// Of some votes in the order of their counts, those for the count that has the most.
pub fn commonest(votes: &[Vote]) -> &[Vote] {
    votes.chunk_by(|a, b| a.count == b.count).max_by_key(|same| same.len()).unwrap_or(votes)
}

/// The [`Vote::line`] of a clock.
fn line_of(view: &View, clock: SiteId) -> Vec<FrameId> {
    let own = view.own_stack(clock);
    let in_program = own.iter().position(|&frame| view.stacks.is_program(frame));
    let from = in_program.unwrap_or(own.len().saturating_sub(LIBRARY_FRAMES));
    // A frame that has no function's name stands for itself.
    let function = |frame: FrameId| view.stacks.frame(frame).function.as_ref().ok_or(frame);
    let mut seen = FxHashSet::default();
    own[from..].iter().copied().filter(|&frame| seen.insert(function(frame))).collect()
}
