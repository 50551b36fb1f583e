//! What a thread keeps in order to take its stacks cheaply.

use crate::record::session::Session;
use crate::stack::Numbers;
use std::sync::atomic::Ordering::Relaxed;

/// The stack of a block of this size or more is never taken at a glance.
const LARGE_BYTES: usize = 4096;

pub struct ShortCuts {
    /// Only a busy thread has them.
    pub numbers: Option<Numbers>,
    /// How many stacks it will take before the next check, and how many checks it has had.
    pub stacks_to_check: u32,
    pub checks: u32,
    /// Blocks below this size may have their stacks taken at a glance.
    pub glanced_bytes: usize,
}

impl ShortCuts {
    pub fn new(session: &Session) -> ShortCuts {
        let mut short_cuts = ShortCuts { numbers: None, stacks_to_check: 0, checks: 0, glanced_bytes: 0 };
        short_cuts.move_to_session(session);
        short_cuts
    }

    pub fn move_to_session(&mut self, session: &Session) {
        self.numbers.iter_mut().for_each(Numbers::forget);
        self.glanced_bytes = if session.header.exact_stacks.load(Relaxed) == 0 { LARGE_BYTES } else { 0 };
    }
}
