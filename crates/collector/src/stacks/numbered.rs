//! The stacks that one thread has given numbers. An event at one of them needs neither a change of the shadows nor a hash.

use super::{Shadows, Stack};
use leakline_recording::SiteId;
use leakline_wire::frame::{MAX_NUMBERS, at};

const NO_SITE: SiteId = SiteId::MAX;

/// What a number stands for.
pub struct Numbered {
    /// As [`Shadows::hash`].
    pub hash: u64,
    pub stack: Stack,
    /// Which of the thread's stacks it has: a value of [`at`].
    pub stacks: u32,
}

/// Its methods take the value of [`at`] that an event carries.
#[derive(Default)]
pub struct Numbers {
    all: Vec<Numbered>,
    /// The heap site of each, if it is known.
    sites: Vec<SiteId>,
}

#[inline(always)]
fn index(stacks: u32) -> usize {
    stacks.wrapping_sub(at::FIRST_NUMBER) as usize
}

impl Numbers {
    /// Gives a number to these of a thread's `stacks`. Returns nothing if no agent would have done so.
    pub fn give(&mut self, number: u32, shadows: &mut Shadows, stacks: u32) -> Option<()> {
        if number == 0 {
            *self = Numbers::default();
        }
        (number as usize == self.all.len() && self.all.len() < MAX_NUMBERS).then(|| {
            self.all.push(Numbered { hash: shadows.hash(stacks), stack: shadows.save(stacks), stacks });
            self.sites.push(NO_SITE);
        })
    }

    #[inline(always)]
    pub fn get(&self, stacks: u32) -> Option<&Numbered> {
        self.all.get(index(stacks))
    }

    #[inline(always)]
    pub fn site(&self, stacks: u32) -> Option<SiteId> {
        self.sites.get(index(stacks)).copied().filter(|&site| site != NO_SITE)
    }

    pub fn note_site(&mut self, stacks: u32, site: SiteId) {
        self.sites.get_mut(index(stacks)).into_iter().for_each(|known| *known = site);
    }

    /// It is for when sites are folded, and when the thread's blocks get other traits.
    pub fn forget_sites(&mut self) {
        self.sites.fill(NO_SITE);
    }
}
