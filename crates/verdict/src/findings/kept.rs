//! What a watched cell or block made, and left behind. One run can't show that to be a leak, but whoever watches a
//! piece of code wants to know of it, with its line and its holder.

use super::{Gathered, finding, is_programs};
use crate::{Class, Finding, MINOR_BYTES_GAINED, View};
use leakline_recording::{Amount, Resource, Site, SiteId, cells};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// Marks the plateaus that are still held, and makes a finding of each line of the user's that left much else.
pub fn by_piece(view: &View, gathered: &mut Gathered) {
    if !view.process.is_root || view.process.python.is_none() {
        return;
    }
    for plateau in gathered.findings.iter_mut().filter(|found| found.class == Class::Plateau) {
        let is_plain = !plateau.undecided && !plateau.is_garbage && !plateau.resident && plateau.pool_in_use.is_none();
        let held = left(view, &plateau.sites);
        if is_plain && held.bytes >= MINOR_BYTES_GAINED && users_line(view, plateau.sites[0]).is_some() {
            (plateau.is_kept, plateau.held) = (true, held);
        }
    }

    let mut by_line = BTreeMap::<_, Vec<SiteId>>::new();
    for (id, site) in view.sites().filter(|&(id, _)| left(view, &[id]).objects > 0) {
        if let Some(line) = users_line(view, id).filter(|_| !gathered.explained.contains(&id)) {
            by_line.entry((site.resource, line)).or_default().push(id);
        }
    }
    for mut sites in by_line.into_values() {
        let held = left(view, &sites);
        if held.bytes >= MINOR_BYTES_GAINED {
            sites.sort_by_key(|&id| Reverse(left(view, &[id]).bytes));
            gathered.explained.extend(&sites);
            gathered.findings.push(Finding { held, is_kept: true, ..finding(view, Class::Unreleased, sites) });
        }
    }
    for kept in gathered.findings.iter_mut().filter(|found| found.is_kept) {
        kept.held_by = view.site(kept.sites[0]).held_by.clone();
    }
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
