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

/// The passes that the outermost lines count, if `clock` keeps time with such a counter. The vote gave `voted`.
pub fn passes(view: &View, own: &OwnSites, clocks: &[SiteId], clock: SiteId, voted: u64) -> Option<u64> {
    view.process.python.as_ref()?;
    let depth = |id: SiteId| users_line(view, id).iter().filter(|&&frame| view.stacks.is_program(frame)).count();
    let least_depth = clocks.iter().map(|&id| depth(id)).filter(|&depth| depth > 0).min()?;
    // The counter is in the loop's header, above its other lines. A count that the body keeps may be a branch's.
    let line = |id: SiteId| users_line(view, id).first().and_then(|&frame| view.stacks.frame(frame).line);
    let first_line = clocks.iter().filter(|&&id| depth(id) == least_depth).filter_map(|&id| line(id)).min();
    let is_users_integer = |&&(id, site): &&(SiteId, &Site)| {
        let python = site.stack.iter().find(|&&frame| view.stacks.is_python(frame));
        site.points.first().is_some_and(|first| INTEGER_BYTES.contains(&first.live.bytes))
            && python.is_some_and(|&frame| view.stacks.is_program(frame))
            && (depth(id) < least_depth || depth(id) == least_depth && line(id) <= first_line)
    };
    let counted = |&(_, counter): &(SiteId, &Site)| {
        let (passes, clock) = (counter.hits().saturating_add(READY_MADE), view.site(clock));
        let passes_a_tick = passes as f64 / clock.hits() as f64;
        let pass_at = |time: u64| hits_at(clock, time) * passes_a_tick;
        let is_near = |time: u64, pass: u64| (pass_at(time) - pass as f64).abs() <= LEEWAY.max(passes as f64 / 500.0);
        // An inner loop that counts beyond 256 has at least that many passes in each of the outer one.
        let is_outer = passes / READY_MADE < voted && passes_a_tick <= LEEWAY;
        let keeps_time = [1, counter.hits() / 2, counter.hits()]
            .into_iter()
            .all(|hit| is_near(time_of(counter, hit as f64), READY_MADE + hit));
        (is_outer && keeps_time && counter.hits() as f64 > 4.0 * LEEWAY).then_some(passes)
    };
    let passes = own.iter().filter(is_users_integer).filter_map(counted).min()?;
    // A clock that ticks in every pass is exact, wherever the count began.
    let exact = clocks.iter().map(|&id| view.site(id).hits()).find(|&hits| hits == passes || hits + 1 == passes);
    // In a long loop any integer looks like a counter, and the vote is as good.
    (voted.abs_diff(passes) > READY_MADE || passes < 20 * READY_MADE).then_some(exact.unwrap_or(passes))
}
