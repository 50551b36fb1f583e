//! Some libraries keep their buffers in a private allocator, and a small object on the ordinary heap for each of them.
//! Resident pages are a noisy measure of what such an allocator holds, since it keeps freed ones for a while. The
//! objects are an exact count of its buffers, and so tell what the pages alone leave open.

use super::curve::{Curve, Rise};
use super::{Rising, Trend};
use crate::View;
use crate::constants::HUGE_BYTES;
use crate::loops::Loop;
use leakline_recording::{Resource, SiteId};

/// An allocator's stock of freed pages may still be building up in a loop of fewer milliseconds than this.
const SETTLING_MS: f64 = 2000.0;
/// A leak gains half of its pages in the second half of the loop. A stock that builds up gains less than this part.
const LEAST_LATE_SHARE: f64 = 0.4;

/// The trend of the `pages` of a mapping from this site, if its maker's objects on the heap decide it.
pub fn trend(view: &View, of: &Loop, mapping: SiteId, pages: &Curve, asked_for: &Rising) -> Option<Trend> {
    let maker = |id: SiteId| Some(view.stacks.module(*view.own_stack(id).first()?)?.name());
    let library = maker(mapping).filter(|name| view.names.private_allocators.has(name))?;
    let is_handle = |id: SiteId| view.site(id).resource == Resource::Heap && maker(id) == Some(library);
    let handles = asked_for.iter().filter(|(id, _)| is_handle(**id)).map(|(_, growth)| growth.trend).max();
    decide(pages, handles.unwrap_or(Trend::Stopped), of.duration_ms)
}

/// The trend of some pages, given that of the `handles` on the heap. Nothing where the two disagree.
fn decide(pages: &Curve, handles: Trend, loop_ms: f64) -> Option<Trend> {
    let goes_on = pages.last() - level_between_looks(pages, pages.end / 2.0) >= LEAST_LATE_SHARE * pages.last();
    match handles {
        Trend::Steady if goes_on && pages.rises.len() > 1 && pages.recurring_late_gain() >= HUGE_BYTES => {
            Some(Trend::Steady)
        }
        Trend::Stopped | Trend::Slowing if !goes_on && loop_ms < SETTLING_MS => Some(Trend::Slowing),
        _ => None,
    }
}

/// The level at a pass, taken as even between the rises on either side of it.
fn level_between_looks(curve: &Curve, pass: f64) -> f64 {
    let after = curve.rises.partition_point(|rise| rise.pass <= pass);
    let before = curve.rises[..after].last().copied().unwrap_or(Rise { pass: 0.0, level: curve.start });
    let Some(next) = curve.rises.get(after) else { return before.level };
    before.level + (next.level - before.level) * (pass - before.pass) / (next.pass - before.pass)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pages(looks: [(f64, f64); 4]) -> Curve {
        Curve::new(looks.map(|(pass, mib)| Rise { pass, level: mib * 1048576.0 }), looks[0].0, 500.0)
    }

    #[test]
    fn the_objects_decide_only_where_the_pages_agree_with_them() {
        let leaking = pages([(10.0, 20.0), (80.0, 92.0), (390.0, 416.0), (500.0, 522.0)]);
        let settling = pages([(10.0, 20.0), (70.0, 70.0), (340.0, 101.0), (500.0, 125.0)]);
        let with = |handles| [&leaking, &settling].map(|curve| decide(curve, handles, 300.0));
        assert_eq!(with(Trend::Steady), [Some(Trend::Steady), None]);
        assert_eq!(with(Trend::Stopped), [None, Some(Trend::Slowing)]);
        assert_eq!(decide(&settling, Trend::Stopped, 60_000.0), None);
    }
}
