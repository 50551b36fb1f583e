//! What a thread does with small blocks while the collector says that it makes a storm of new stacks.
//!
//! Of each round of blocks, one has its stack taken, and the next is sent without one, which tells the collector where
//! the rest belong. The rest wait in the process's [`SharedNursery`].

use super::nursery::SharedNursery;
use super::session::Session;
use crate::os;
use leakline_wire::nursery::{self, ROUND, Young};

pub struct Skipping {
    session: &'static Session,
    nursery: &'static SharedNursery,
    pub thread_id: u64,
    /// Where the thread is in its round. Block 0 has its stack taken, and block 1 is sent without one.
    turn: u32,
}

impl Skipping {
    pub fn new(session: &'static Session) -> Skipping {
        Skipping { session, nursery: &session.current.nursery, thread_id: 0, turn: 0 }
    }

    /// Whether a block goes without a stack. A large one never does.
    #[inline(always)]
    pub fn skips(&mut self, bytes: usize) -> bool {
        let is_small = (bytes as u64) < nursery::MAX_BYTES;
        self.turn = (self.turn + u32::from(is_small)) % ROUND;
        is_small && self.turn != 0
    }

    /// Whether the block that was just skipped could be left in the nursery, and so needs no event.
    #[inline(always)]
    pub fn puts_in_nursery(&mut self, block: usize, bytes: usize) -> bool {
        let Some(nursery) = self.nursery.get() else {
            self.claim_nursery();
            return false;
        };
        self.turn != 1 && Young::new(block as u64, bytes as u64, self.thread_id).is_some_and(|one| nursery.admit(one))
    }

    /// Whether a block that is about to be freed was still waiting, and so needs no event.
    #[inline(always)]
    pub fn takes_from_nursery(&self, block: usize) -> bool {
        self.nursery.get().is_some_and(|nursery| nursery.forget(block as u64))
    }

    /// Without a nursery every block is sent.
    #[cold]
    fn claim_nursery(&self) {
        self.nursery.claim(|| os::keeping_errno(|| self.session.new_ring(self.session.image()?)));
    }
}
