//! A compiler that unrolls a loop makes several sites of one call, each of which is hit on a part of the passes.

use crate::View;
use leakline_recording::{FrameId, Site, SiteId};
use rustc_hash::FxHashMap;

/// For the sites that have copies, how often the call was made. The first copy has it all, and the others 0.
pub struct Unrolled(FxHashMap<SiteId, u64>);

/// A file, a function, a line and a column.
type SourcePlace<'a> = (&'a Option<String>, &'a Option<String>, Option<u32>, Option<u32>);

/// Gives one id to all frames that are at one place in the source.
#[derive(Default)]
struct SameLines<'a> {
    by_place: FxHashMap<SourcePlace<'a>, FrameId>,
    /// The answers so far.
    by_frame: FxHashMap<FrameId, FrameId>,
}

impl<'a> SameLines<'a> {
    /// The first frame that was asked about at this one's place. A frame without a line is like no other.
    fn first_like(&mut self, view: &View<'a>, id: FrameId) -> FrameId {
        *self.by_frame.entry(id).or_insert_with(|| match view.stacks.frame(id) {
            frame if frame.line.is_none() => id,
            frame => *self.by_place.entry((&frame.file, &frame.function, frame.line, frame.column)).or_insert(id),
        })
    }
}

impl Unrolled {
    pub fn new(view: &View, own: &[(SiteId, &Site)]) -> Unrolled {
        let mut lines = SameLines::default();
        let mut calls = FxHashMap::<_, Vec<SiteId>>::default();
        for &(id, site) in own {
            let stack: Vec<FrameId> = site.stack.iter().map(|&frame| lines.first_like(view, frame)).collect();
            calls.entry((site.resource, stack)).or_default().push(id);
        }
        let mut hits = FxHashMap::default();
        for mut copies in calls.into_values().filter(|copies| copies.len() > 1) {
            let total = copies.iter().map(|&id| view.site(id).hits()).fold(0, u64::saturating_add);
            let most = copies.iter().map(|&id| view.site(id).hits()).max().unwrap_or(0);
            // What is left over when the count does not divide has copies too, which are hit once.
            copies.sort_by_key(|&id| (view.site(id).hits() < most.saturating_sub(1), view.site(id).span().0));
            if !is_batch(view.site(copies[0]), view.site(copies[1])) {
                hits.extend(copies.iter().map(|&id| (id, if id == copies[0] { total } else { 0 })));
            }
        }
        Unrolled(hits)
    }

    /// How often the call that a site stands for was made.
    pub fn hits(&self, view: &View, id: SiteId) -> u64 {
        self.0.get(&id).copied().unwrap_or(view.site(id).hits())
    }

    /// As [`Site::bursts`]. A copy that is freed after each hit stands for a call that is.
    pub fn bursts(&self, view: &View, id: SiteId) -> u64 {
        let site = view.site(id);
        if site.bursts == site.hits() { self.hits(view, id) } else { site.bursts }
    }
}

/// Whether the two fill one batch that is freed later. They are then an inner loop, and each counts the passes.
fn is_batch(first: &Site, second: &Site) -> bool {
    let last_free = first.points.last().map_or(0, |point| point.time);
    first.peak.objects == 1 && (first.span().1..last_free).contains(&second.span().1)
}
