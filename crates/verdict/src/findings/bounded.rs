//! Growth that looks steady at its own site, and that other sites show to be bounded.

use super::revise;
use crate::View;
use crate::growth::{Evidence, Growth, Rising, Trend, is_lost, level};
use crate::loops::Loop;
use leakline_recording::{Amount, Keeper, Resource, SiteId};
use std::collections::BTreeSet;

/// Fewer entries than this need no table that doubles.
const FEWEST_ENTRIES: f64 = 8.0;
/// What other sites lose is the same memory if it is within these factors of what is gained.
const SAME_AMOUNT: std::ops::RangeInclusive<f64> = 0.7..=2.0;

/// The table of a cache doubles as a leak's does, and the entries that the same function makes tell that it is bounded.
pub fn without_tables_of_caches(view: &View, rising: Rising) -> Rising {
    let function =
        |id: SiteId| view.own_stack(id).first().and_then(|&frame| view.stacks.frame(frame).function.as_ref());
    let are_bounded_entries = |growth: &Growth| {
        growth.trend <= Trend::Filling
            && growth.floor.objects.gain() >= FEWEST_ENTRIES
            && growth.floor.objects.swing * 2.0 < growth.floor.objects.gain()
    };
    let caches: BTreeSet<_> =
        rising.iter().filter(|(_, growth)| are_bounded_entries(growth)).filter_map(|(&id, _)| function(id)).collect();
    revise(rising, |id, growth| {
        let is_table = growth.evidence == Evidence::Container && function(id).is_some_and(|name| caches.contains(name));
        if is_table { growth.explained_as(Evidence::Explained) } else { growth }
    })
}

/// Memory that takes the place of the same amount from other sites, as in a cache that was filled beforehand. What
/// nothing points to is in no cache.
pub fn without_replacements(view: &View, of: &Loop, rising: Rising) -> Rising {
    let times = [0.1, 0.55, 1.0].map(|part| of.time_of(view, part * (of.last_pass(view) - 1.0)));
    let is_leak = |id: &SiteId| rising.get(id).is_some_and(Growth::leaks);
    let more_at = |ids: &[SiteId], time: u64, than_at: u64| -> Amount {
        ids.iter().map(|&id| level(view.site(id), time, of.span.1) - level(view.site(id), than_at, of.span.1)).sum()
    };
    let is_same = |gained: u64, lost: u64| SAME_AMOUNT.contains(&(lost as f64 / gained as f64));
    let is_replaced = |&wanted: &Kind| {
        let of_kind = view.sites().map(|(id, _)| id).filter(|&id| kind(view, id) == wanted);
        let (leaking, others): (Vec<_>, Vec<_>) = of_kind.partition(is_leak);
        times.windows(2).all(|half| {
            let (gained, lost) = (more_at(&leaking, half[1], half[0]), more_at(&others, half[0], half[1]));
            is_same(gained.objects, lost.objects) && is_same(gained.bytes, lost.bytes)
        })
    };
    let kinds: BTreeSet<Kind> = rising.keys().filter(|id| is_leak(id)).map(|&id| kind(view, id)).collect();
    let replaced: BTreeSet<Kind> = kinds.into_iter().filter(is_replaced).collect();
    revise(rising, |id, growth| {
        let replaces = growth.leaks() && replaced.contains(&kind(view, id)) && !is_lost(view.site(id), &growth);
        if replaces { growth.explained_as(Evidence::Explained) } else { growth }
    })
}

/// A resource, whether a driver made it, and whether the program holds it.
type Kind = (Resource, bool, bool);

fn kind(view: &View, id: SiteId) -> Kind {
    (view.site(id).resource, view.blame(id).in_driver, view.site(id).keeper == Keeper::Program)
}
