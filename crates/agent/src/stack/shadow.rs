//! What a stack was when it was last looked at. The collector has a copy of it, so only changes need to be sent.

use crate::os::lasting;
use leakline_wire::frame::MAX_DEPTH;

/// One walk takes at most this many frames. If it has met no known frame by then, the outer ones are left out.
pub const MAX_WALKED: usize = MAX_DEPTH / 2;

/// A stack's levels, and room for the walk that changes them.
pub struct Shadow<Level: 'static> {
    /// Outermost first.
    levels: &'static mut [Level],
    depth: usize,
    /// The stack goes on beyond the first level.
    is_cut: bool,
    /// What the walk has met that is new, innermost first.
    pub walked: &'static mut [Level],
    /// The frame for each of those.
    pub frames: &'static mut [u64],
}

impl<Level: Copy> Shadow<Level> {
    /// # Safety
    /// All zeros must be a valid `Level`.
    pub unsafe fn new() -> Option<Shadow<Level>> {
        // SAFETY: the caller vouches for it.
        let (levels, walked) = unsafe { (lasting::zeroed(MAX_DEPTH)?, lasting::zeroed(MAX_WALKED)?) };
        Some(Shadow { levels, depth: 0, is_cut: false, walked, frames: lasting::words(MAX_WALKED)? })
    }

    #[inline(always)]
    pub fn levels(&self) -> &[Level] {
        &self.levels[..self.depth]
    }

    pub fn is_cut(&self) -> bool {
        self.is_cut
    }

    /// Makes the stack its `kept` outermost levels and the first `count` of those that were walked. Refuses if that
    /// would be too deep, or if too little is left of a stack that was cut: it must then be walked anew.
    #[inline(always)]
    pub fn change(&mut self, kept: usize, count: usize) -> bool {
        let depth = kept + count;
        if kept == 0 {
            self.is_cut = count == MAX_WALKED;
        } else if depth > MAX_DEPTH || self.is_cut && depth < MAX_WALKED / 2 {
            return false;
        }
        for (level, new) in self.levels[kept..depth].iter_mut().zip(self.walked[..count].iter().rev()) {
            *level = *new;
        }
        self.depth = depth;
        true
    }
}
