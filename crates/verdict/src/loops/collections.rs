//! Some sites of a Python program are hit once for each full collection, and not for each pass. If the program collects
//! in every nth pass, they look like the lines of an outer loop.

use super::measure::users_line;
use super::stretch::Clock;
use crate::View;
use crate::constants::SLIGHT;
use leakline_recording::{FrameId, SiteId};
use rustc_hash::FxHashMap;

/// The clocks that do not merely count the collections. If all do, the collections are the passes, and all are kept.
pub fn without_their_counters(view: &View, clocks: &[Clock]) -> Vec<Clock> {
    let line = |id: SiteId| users_line(view, id).first().copied();
    let mut most_hits = FxHashMap::<Option<FrameId>, u64>::default();
    for clock in clocks {
        let most = most_hits.entry(line(clock.id)).or_default();
        *most = view.site(clock.id).hits().max(*most);
    }
    let counts_collections = |id: SiteId| {
        let site = view.site(id);
        // A full collection empties the free lists, so a busy line that lived off them allocates once more.
        let refills_a_free_list = site.hits() as f64 * SLIGHT <= most_hits[&line(id)] as f64;
        site.freed_in_full_collections > site.hits() / 2 && (refills_a_free_list || is_the_collectors_own(view, id))
    };
    let others: Vec<Clock> = clocks.iter().copied().filter(|clock| !counts_collections(clock.id)).collect();
    if others.is_empty() { clocks.to_vec() } else { others }
}

fn is_the_collectors_own(view: &View, id: SiteId) -> bool {
    view.stacks.functions(&view.site(id).stack).any(|name| view.names.collecting_functions.has(name))
}
