//! Most of a stack's frames are those of its callers, which other stacks have too. A file has them once.

use crate::{FrameId, Site, SiteId};
use serde::{Deserialize, Serialize};

/// Sharing fewer frames than this saves nothing.
const FEWEST_FRAMES: usize = 4;

/// An earlier site of the same process, and how many of its outermost frames a stack has too.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Shared(SiteId, usize);

impl Shared {
    /// The site without the shared frames.
    pub fn take_from(self, site: &Site) -> Site {
        let mut inner = site.clone();
        inner.stack.truncate(site.stack.len() - self.1);
        inner
    }

    /// The shared frames, if there is such a site and it has so many.
    pub fn frames_in(self, earlier: &[Site]) -> Option<&[FrameId]> {
        let stack = &earlier.get(self.0 as usize)?.stack;
        stack.get(stack.len().checked_sub(self.1)?..)
    }
}

/// For each site, the most that it shares with any before it.
pub fn among(sites: &[Site]) -> Vec<Option<Shared>> {
    let outward = |id: SiteId| sites[id as usize].stack.iter().rev();
    let mut order: Vec<SiteId> = (0..sites.len() as SiteId).collect();
    order.sort_by(|&a, &b| outward(a).cmp(outward(b)));
    // In that order, a stack shares the most with its neighbours. So the best of the earlier sites is the nearest
    // on one side or the other.
    let mut best: Vec<Option<Shared>> = vec![None; sites.len()];
    for _ in 0..2 {
        let mut nearest: Vec<SiteId> = Vec::new();
        for &id in &order {
            nearest.truncate(nearest.partition_point(|&other| other < id));
            if let Some(&other) = nearest.last() {
                let count = outward(id).zip(outward(other)).take_while(|(a, b)| a == b).count();
                if count >= best[id as usize].map_or(FEWEST_FRAMES, |shared| shared.1) {
                    best[id as usize] = Some(Shared(other, count));
                }
            }
            nearest.push(id);
        }
        order.reverse();
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Resource;

    #[test]
    fn a_stack_shares_with_the_closest_of_the_earlier_ones() {
        let stacks: [&[FrameId]; 5] =
            [&[9, 4, 3, 2, 1], &[7, 6, 5, 4, 3, 2, 1], &[8, 2, 1], &[0, 6, 5, 4, 3, 2, 1], &[9, 4, 3, 2, 1]];
        let sites = stacks.map(|stack| Site::new(Resource::Heap, stack.to_vec()));
        let shared: Vec<_> =
            among(&sites).into_iter().map(|shared| shared.map(|Shared(id, count)| (id, count))).collect();
        assert_eq!(shared, [None, Some((0, 4)), None, Some((1, 6)), Some((0, 5))]);
    }
}
