//! Growth that lasted until a process's work ended, though no loop was found around it.

use super::{Gathered, finding, is_programs};
use crate::constants::{MIN_RISES, NOTICEABLE_RESIDENT_BYTES};
use crate::loops::clock::hits_within;
use crate::loops::{Loop, wall};
use crate::{Class, Finding, Undecided, View};
use leakline_recording::{Site, SiteId};

/// It must span this part of the process's life...
const SPAN: f64 = 1.0 / 6.0;
/// ...and reach into this last part. Start-up and imports do neither.
const LAST_PART: f64 = 0.25;

pub fn grew_without_loop(view: &View, loops: &[Loop], gathered: &mut Gathered) {
    let process = view.process;
    let ms_at = |time: u64| wall::ms_at(process, time);
    let (born, ended) = (ms_at(0), ms_at(view.end_of_work()));
    let held_at = |site: &Site, time: u64| site.point_at(time).map_or(0, |point| point.low.bytes);
    let grew = |&(id, site): &(SiteId, &Site)| {
        let (first, last) = view.span(id);
        let by_the_middle =
            site.points.iter().find(|point| point.hits >= site.hits() / 2).map_or(0, |point| point.live.bytes);
        // A folded site has the many stacks of a compiler.
        site.folded.is_none()
            && site.hits() >= MIN_RISES as u64
            && held_at(site, last).saturating_sub(by_the_middle) as f64 >= NOTICEABLE_RESIDENT_BYTES / 2.0
            && ms_at(last) - ms_at(first) >= SPAN * (ended - born)
            && ended - ms_at(last) <= LAST_PART * (ended - born)
            && loops.iter().map(|of| hits_within(site, of.span)).sum::<f64>() * 2.0 < site.hits() as f64
    };
    let is_open = |&(id, _): &(SiteId, &Site)| {
        is_programs(view, id) && !view.blame(id).at_start_or_end && !gathered.explained.contains(&id)
    };
    let Some((id, site)) = view.sites().filter(is_open).filter(grew).max_by_key(|(_, site)| site.peak.bytes) else {
        return;
    };
    gathered.explained.insert(id);
    let found =
        Finding { held: site.estimate(site.peak), gained: site.peak.bytes, ..finding(view, Class::Plateau, vec![id]) };
    gathered.add(found, Some(Undecided::GrewWithoutLoop));
}
