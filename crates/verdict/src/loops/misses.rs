//! Where the misses of a cache are most of the work, they look like the passes, and each keeps an entry. But the line that
//! asks the cache runs more and more often for each of them.

use super::clock::{hits_at, time_of};
use super::measure::{is_made_by_user, users_line};
use super::{Loop, OwnSites};
use crate::View;
use leakline_recording::{Site, SiteId};

/// Such a line runs at least this many times as often in the last quarter of the misses as in the first.
const LEAST_RISE: f64 = 1.5;
/// A site that is hit at random has no rise of so many standard deviations.
const DEVIATIONS: f64 = 4.0;
/// An empty cache misses so many times in a row, or nearly.
const FIRST_MISSES: f64 = 16.0;
/// That is, in no more than this many times as many passes.
const NEARLY: f64 = 1.25;

/// The user's own sites in a loop around the branch that was counted, if that branch is taken more and more seldom. Of a
/// compiler's many sites, some gain on any loop.
pub fn lines_that_ask(view: &View, own: &OwnSites, found: &Loop) -> Vec<SiteId> {
    let misses = view.site(found.clock);
    let outermost = |id: SiteId| users_line(view, id).last().map(|&frame| &view.stacks.frame(frame).function);
    let asks = |&&(id, site): &&(SiteId, &Site)| {
        site.hits() > found.passes
            && site.counts_one_stack()
            && site.estimated_hits.is_none()
            && is_made_by_user(view, id)
            && outermost(id) == outermost(found.clock)
            && is_around(site, misses)
            && gains_on(site, misses)
    };
    own.iter().filter(asks).map(|&(id, _)| id).collect()
}

/// Whether a site is in no inner loop of the misses, as one over all that has leaked would be. It goes on after the last, and
/// either comes before the first or keeps step with the first few.
fn is_around(site: &Site, misses: &Site) -> bool {
    let ((first, last), (first_miss, last_miss)) = (site.span(), misses.span());
    let by_first_misses = hits_at(site, time_of(misses, FIRST_MISSES));
    let keeps_step = (FIRST_MISSES - 1.0..=FIRST_MISSES * NEARLY).contains(&by_first_misses);
    last > last_miss && (first < first_miss || keeps_step)
}

/// Whether a site has more hits in each quarter of the misses than in the one before.
fn gains_on(site: &Site, misses: &Site) -> bool {
    let by = |quarter: f64| hits_at(site, time_of(misses, (misses.hits() as f64 * quarter / 4.0).max(1.0)));
    let quarters = [0.0, 1.0, 2.0, 3.0].map(|quarter| by(quarter + 1.0) - by(quarter));
    quarters[0] * NEARLY >= misses.hits() as f64 / 4.0
        && quarters.is_sorted_by(|earlier, later| earlier < later)
        && quarters[3] >= LEAST_RISE * quarters[0]
        && quarters[3] - quarters[0] >= DEVIATIONS * (quarters[3] + quarters[0]).sqrt()
}
