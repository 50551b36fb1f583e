//! Of two counts in one stretch, the smaller is either that of an outer loop around the other, or that of a branch
//! which the other's loop takes only now and then. This tells which.

use super::clock::unevenness;
use super::measure::is_made_by_user;
use super::votes::{self, Vote};
use crate::View;
use crate::constants::SLIGHT;

/// Clocks that keep a fixed ratio have no more [`unevenness`] than this.
const EXACTLY_EVEN: f64 = 1.02;
/// An inner loop turns at least twice in each outer pass. This leaves room for a pass that is missing.
const FEWEST_TURNS: f64 = 1.9;
/// A site that makes now one object at a time and now a few makes at most this many on average.
const LARGEST_SMALL_BATCH: u64 = 3;
/// An event loop may turn for this many passes more or fewer than there are, and as many times besides.
const SPARE_TURNS: u64 = 2;

/// Whether the clocks with the smaller count are in a branch of the loop that the others count, and not in a loop
/// around it. A line of an outer loop runs before or after all of the inner loop, which it runs to its end.
pub fn is_branch(view: &View, fewer: &[Vote], more: &[Vote]) -> bool {
    let (few, many) = (fewer[0].count, more[0].count);
    let is_cut_short = is_cut_short(view, fewer, more);
    // A last pass that was broken off has run its inner loop, and not what follows that.
    let is_broken_off = match view.process.exit_began {
        Some(_) => many % few.saturating_add(1) == 0,
        None => (1..=many / few).contains(&(many % few)),
    };
    // The machinery of an event loop surrounds the user's passes too, but turns a fixed number of times for each.
    let turns = (many + few / 2) / few;
    let turns_evenly = many.abs_diff(turns * few) <= SPARE_TURNS * (turns + 1) && fewer.len() > more.len();

    let is_elsewhere = |vote: &&Vote| vote.line.is_empty() || fewer.iter().all(|own| own.line != vote.line);
    for vote in more.iter().filter(is_elsewhere) {
        let makes_small_batches = (many / LARGEST_SMALL_BATCH..=few).contains(&view.site(vote.clock).bursts);
        let has_no_room_for_a_loop = (many as f64) < FEWEST_TURNS * few as f64 && !makes_small_batches;
        if has_no_room_for_a_loop || is_cut_short {
            return true;
        }
        let is_machinery = turns_evenly && !is_made_by_user(view, vote.clock);
        if !is_machinery && !is_broken_off && surrounds_most(view, vote, fewer) {
            return true;
        }
    }
    false
}

/// Whether a clock ticks both before and after most of some others. Of several branches, one may be taken in the very
/// first or last pass.
fn surrounds_most(view: &View, vote: &Vote, others: &[Vote]) -> bool {
    let (first, last) = view.span(vote.clock);
    let is_inside = |other: &&Vote| first < view.span(other.clock).0 && view.span(other.clock).1 < last;
    2 * others.iter().filter(is_inside).count() >= others.len()
}

/// Whether the smaller count is that of something done in every nth pass, with fewer than n passes left at the end. An
/// inner loop would have been run to its end, unless the process was killed or is still running.
fn is_cut_short(view: &View, fewer: &[Vote], more: &[Vote]) -> bool {
    // A site that missed the first pass has a count that looks cut short, so the commonest one is taken.
    let (few, many) = (fewer[0].count, votes::commonest(more)[0].count);
    let period = many.div_ceil(few);
    // Any two counts fit this with a chance of `period` in `few`, and a long inner loop can vary and still look even.
    let is_no_chance = period as f64 <= f64::max(few as f64 / SLIGHT, SLIGHT);
    view.process.exit_began.is_some()
        && is_no_chance
        && many % few != 0
        && many.div_ceil(period) == few
        && fewer.iter().any(|vote| view.site(vote.clock).hits() == few)
        && fewer.iter().all(|vote| vote.count == few)
        && unevenness(view.site(fewer[0].clock), view.site(more[0].clock)) < EXACTLY_EVEN
}
