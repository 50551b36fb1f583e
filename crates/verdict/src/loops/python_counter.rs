//! Python keeps the integers up to 256 ready, and allocates the larger ones. So the line of a loop that counts its
//! passes has a site which is hit in all but the first 257, even if nothing else is allocated in every pass.

use super::OwnSites;
use super::clock::{hits_at, time_of};
use super::measure::users_line;
use crate::View;
use leakline_recording::{Site, SiteId};

/// The passes that allocate no integer, in a loop that counts from 0. One that counts from 1 has one fewer.
const READY_MADE: u64 = 257;
/// The sizes of an integer, from version to version.
const INTEGER_BYTES: std::ops::RangeInclusive<u64> = 28..=32;
/// The counter's first hit is found within this many passes of where it is due.
const LEEWAY: f64 = 24.0;
/// In a long loop the leeway is one pass in this many.
const PASSES_FOR_ONE_OF_LEEWAY: f64 = 500.0;
/// With no more hits than this, any site would keep time within the leeway.
const FEWEST_HITS: f64 = 4.0 * LEEWAY;
/// In a loop of this many passes any integer looks like a counter, and a vote that is near it is as good.
const LONG_LOOP_PASSES: u64 = 20 * READY_MADE;

/// The passes that the outermost lines count, if `clock` keeps time with such a counter. The vote gave `voted`.
pub fn passes(view: &View, own: &OwnSites, clocks: &[SiteId], clock: SiteId, voted: u64) -> Option<u64> {
    view.process.python.as_ref()?;
    let least_depth = clocks.iter().map(|&id| depth(view, id)).filter(|&depth| depth > 0).min()?;
    // The counter is in the loop's header, above its other lines. A count that the body keeps may be a branch's.
    let outermost = clocks.iter().filter(|&&id| depth(view, id) == least_depth);
    let first_line = outermost.filter_map(|&id| line_number(view, id)).min();
    let is_in_header = |id: SiteId| (depth(view, id), line_number(view, id)) <= (least_depth, first_line);
    let counters = own.iter().filter(|&&(id, site)| is_users_integer(view, site) && is_in_header(id));
    let passes = counters.filter_map(|(_, counter)| passes_counted_by(counter, view.site(clock), voted)).min()?;
    if passes >= LONG_LOOP_PASSES && voted.abs_diff(passes) <= READY_MADE {
        return None;
    }
    // A clock that ticks in every pass is exact, wherever the count began.
    let sites_with = |hits: u64| clocks.iter().filter(|&&id| view.site(id).hits() == hits).count();
    Some(if sites_with(passes - 1) > sites_with(passes) { passes - 1 } else { passes })
}

/// One of the clocks that tick as often as there are passes. Any may have that count by chance, so it is the one that
/// is half done in the midst of the others.
pub fn clock_of(view: &View, clocks: &[SiteId], passes: u64) -> Option<SiteId> {
    let mut agreeing: Vec<SiteId> = clocks.iter().copied().filter(|&id| view.site(id).hits() == passes).collect();
    agreeing.sort_by_key(|&id| time_of(view.site(id), passes as f64 / 2.0));
    agreeing.get(agreeing.len() / 2).copied()
}

/// How many of the user's functions a site lies under.
fn depth(view: &View, id: SiteId) -> usize {
    users_line(view, id).iter().filter(|&&frame| view.stacks.is_program(frame)).count()
}

/// The number of the user's innermost line in a site's stack.
fn line_number(view: &View, id: SiteId) -> Option<u32> {
    view.stacks.frame(*users_line(view, id).first()?).line
}

/// Whether the user's own Python code makes objects of an integer's size at a site.
fn is_users_integer(view: &View, site: &Site) -> bool {
    let innermost = site.stack.iter().find(|&&frame| view.stacks.is_python(frame));
    site.points.first().is_some_and(|first| INTEGER_BYTES.contains(&first.live.bytes))
        && innermost.is_some_and(|&frame| view.stacks.is_program(frame))
}

/// The passes that a site counts, if its hits come where those of a counter would by the clock.
fn passes_counted_by(counter: &Site, clock: &Site, voted: u64) -> Option<u64> {
    let passes = counter.hits().saturating_add(READY_MADE);
    let passes_a_tick = passes as f64 / clock.hits() as f64;
    // An inner loop that counts beyond 256 has at least that many passes in each of the outer one.
    let is_outer = passes / READY_MADE < voted && passes_a_tick <= LEEWAY;
    let leeway = LEEWAY.max(passes as f64 / PASSES_FOR_ONE_OF_LEEWAY);
    let is_on_time = |hit: u64| {
        let pass = hits_at(clock, time_of(counter, hit as f64)) * passes_a_tick;
        (pass - (READY_MADE + hit) as f64).abs() <= leeway
    };
    let keeps_time = [1, counter.hits() / 2, counter.hits()].into_iter().all(is_on_time);
    (is_outer && keeps_time && counter.hits() as f64 > FEWEST_HITS).then_some(passes)
}
