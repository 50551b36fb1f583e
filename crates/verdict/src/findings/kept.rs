//! What a watched cell or block made, and left behind. One run can't show that to be a leak, but whoever watches a
//! piece of code wants to know of it, with its line and its holder.

use super::{Gathered, finding, is_programs};
use crate::constants::SLIGHT;
use crate::{Class, Finding, MINOR_BYTES_GAINED, View};
use leakline_recording::{Amount, Resource, Site, SiteId, cells};
use rustc_hash::FxHashSet;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// Makes one finding of each line of the user's that left much. It takes the place of that line's plateaus.
pub fn by_piece(view: &View, gathered: &mut Gathered) {
    if !view.process.is_root || view.process.python.is_none() {
        return;
    }
    let in_plateaus = gathered.findings.iter().filter(|found| is_plain_plateau(found)).flat_map(|found| &found.sites);
    let in_plateaus: FxHashSet<SiteId> = in_plateaus.copied().collect();
    let is_open = |id: SiteId| !gathered.explained.contains(&id) || in_plateaus.contains(&id);
    let mut by_line = BTreeMap::<_, Vec<SiteId>>::new();
    for (id, site) in view.sites().filter(|&(id, _)| is_open(id) && left(view, &[id]).objects > 0) {
        if let Some(line) = users_line(view, id) {
            by_line.entry((site.resource, line)).or_default().push(id);
        }
    }
    let mut kept_sites = FxHashSet::default();
    for mut sites in by_line.into_values() {
        let held = left(view, &sites);
        if held.bytes >= MINOR_BYTES_GAINED {
            sites.sort_by_key(|&id| Reverse(left(view, &[id]).bytes));
            kept_sites.extend(sites.iter().copied());
            let held_by = view.site(sites[0]).held_by.clone();
            gathered.findings.push(Finding { held, held_by, is_kept: true, ..finding(view, Class::Unreleased, sites) });
        }
    }
    // What a piece needed only on its way is not held any more.
    let is_gone = |found: &Finding| {
        view.piece.is_some() && left(view, &found.sites).bytes as f64 * SLIGHT < found.held.bytes as f64
    };
    gathered.remove(|found| is_plain_plateau(found) && (kept_sites.contains(&found.sites[0]) || is_gone(found)));
    gathered.explained.extend(kept_sites);
}

/// Whether it is a plateau of which no more is known than that it grew and stopped.
fn is_plain_plateau(found: &Finding) -> bool {
    let has_bound = found.held_by.as_ref().is_some_and(|held_by| held_by.bound.is_some());
    let is_special = found.undecided || found.is_garbage || found.resident || found.pool_in_use.is_some() || has_bound;
    found.class == Class::Plateau && !is_special && !found.sites.is_empty()
}

/// What some sites held at the end, or if the process exited, before that freed its variables.
fn left(view: &View, sites: &[SiteId]) -> Amount {
    let at_end = |site: &Site| site.point_at(view.end_of_work()).map(|point| site.estimate(point.live));
    sites.iter().filter_map(|&id| at_end(view.site(id))).sum()
}

/// The file and the line of the user's innermost frame, if that is in a piece and the program holds what was made
/// there. What an import or a driver keeps is not the user's to free, and a mapping may be mere address space.
fn users_line<'a>(view: &View<'a>, id: SiteId) -> Option<(Option<&'a str>, Option<u32>)> {
    let is_mapping = matches!(view.site(id).resource, Resource::Mmap | Resource::FileMapping);
    if !is_programs(view, id) || view.blame(id).at_start_or_end || is_mapping {
        return None;
    }
    let frame = view.stacks.frame(*view.own_stack(id).iter().find(|&&frame| view.stacks.is_program(frame))?);
    // A kernel that is watched as a whole has its cells for pieces.
    let is_in_piece = view.piece.is_some() || frame.file.as_deref().and_then(cells::title).is_some();
    is_in_piece.then_some((frame.file.as_deref(), frame.line))
}
