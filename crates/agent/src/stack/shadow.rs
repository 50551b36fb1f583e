//! What a stack was when it was last looked at. The collector has a copy of it from when it was last *told*, so only the
//! changes since then need to be sent.

use crate::os::lasting;
use leakline_wire::frame::MAX_DEPTH;

/// The collector's copy may have one frame more, for a hook.
pub const MAX_LEVELS: usize = MAX_DEPTH - 1;
/// One walk takes at most this many frames. If it has met no known frame by then, the outer ones are left out.
pub const MAX_WALKED: usize = MAX_LEVELS / 2;

pub struct Shadow<Level: 'static> {
    /// Outermost first.
    levels: &'static mut [Level],
    depth: usize,
    /// The stack goes on beyond the first level.
    is_cut: bool,
    /// How many frames the collector's copy has, and how many of the outermost of those are still right.
    told: usize,
    still_right: usize,
}

impl<Level: Copy> Shadow<Level> {
    /// # Safety
    /// All zeros must be a valid `Level`.
    pub unsafe fn new() -> Option<Shadow<Level>> {
        // SAFETY: the caller vouches for it.
        let levels = unsafe { lasting::zeroed(MAX_LEVELS)? };
        Some(Shadow { levels, depth: 0, is_cut: false, told: 0, still_right: 0 })
    }

    #[inline(always)]
    pub fn levels(&self) -> &[Level] {
        &self.levels[..self.depth]
    }

    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.depth
    }

    pub fn is_cut(&self) -> bool {
        self.is_cut
    }

    /// Makes the stack its `kept` outermost levels and `count` more, and returns those for the caller to fill in.
    /// Refuses if that would be too deep, or if too little is left of a stack that was cut: it must then be walked anew.
    #[inline(always)]
    pub fn change(&mut self, kept: usize, count: usize) -> Option<&mut [Level]> {
        let depth = kept + count;
        if kept == 0 {
            self.is_cut = count == MAX_WALKED;
        } else if depth > MAX_LEVELS || self.is_cut && depth < MAX_WALKED / 2 {
            return None;
        }
        self.depth = depth;
        self.tell_again_from(kept);
        Some(&mut self.levels[kept..depth])
    }

    /// Notes that the collector's copy is wrong from this frame on.
    #[inline(always)]
    pub fn tell_again_from(&mut self, index: usize) {
        self.still_right = self.still_right.min(index);
    }

    /// Whether the collector's copy has so many frames, and all are right.
    #[inline(always)]
    pub fn is_told(&self, frames: usize) -> bool {
        self.told == frames && self.still_right >= frames
    }

    /// Notes that the collector's copy is about to get so many frames. Returns how many of those it has already, or
    /// nothing if it needs no change.
    #[inline(always)]
    pub fn begin_telling(&mut self, frames: usize) -> Option<usize> {
        let (kept, is_right) = (self.still_right.min(frames), self.is_told(frames));
        (self.told, self.still_right) = (frames, frames);
        (!is_right).then_some(kept)
    }
}
