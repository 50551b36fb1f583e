//! Which numbered stack follows which. Numbers are given in the order in which stacks come, so a loop reads this table
//! from start to end, which is far quicker than looking each stack up.
//!
//! It also says when a *glance* will do: a look that takes the frames far outside those that changed on trust. Those
//! could differ only if the thread had returned from many frames and made the very same calls again, with no event on
//! the way. A step from one stack to the next is trusted only if
//!
//! - a full look has agreed with the glance several times, and has never disagreed;
//! - it leads to a higher number. Every cycle of stacks has a step that does not, so a function that is called again,
//!   perhaps from elsewhere, gets a full look as it starts over;
//! - it is still the step that the thread takes.

use crate::os::lasting;
use leakline_wire::frame::MAX_NUMBERS;

/// A step is trusted after so many agreements in a row.
const TRUSTED: u8 = 6;
/// In place of that count: the step from this stack is never trusted.
const NEVER: u8 = u8::MAX;
/// An entry with this number is no stack's. The thread is there when its stack has no number.
const NOWHERE: u16 = u16::MAX;

#[derive(Clone, Copy, Default)]
#[repr(C, align(16))]
struct Entry {
    hash: u64,
    /// The stack that came after it the last time.
    next: u16,
    agreements: u8,
}

pub struct Sequence {
    /// By number.
    entries: &'static mut [Entry; MAX_NUMBERS],
    length: u16,
    /// The number of the stack that the thread was at last.
    current: u16,
}

impl Sequence {
    pub fn new() -> Option<Sequence> {
        // SAFETY: an entry is all integers.
        Some(Sequence { entries: unsafe { lasting::zeroed(1) }?.first_mut()?, length: 0, current: NOWHERE })
    }

    #[inline(always)]
    fn current(&mut self) -> &mut Entry {
        &mut self.entries[usize::from(self.current)]
    }

    /// Goes to the stack with this hash and returns its number, if it is the current one or the one that is expected.
    #[inline(always)]
    pub fn step_to(&mut self, hash: u64) -> Option<u16> {
        if self.current().hash == hash {
            self.current().agreements = NEVER;
            return Some(self.current);
        }
        self.step_on(hash)
    }

    #[inline(always)]
    fn step_on(&mut self, hash: u64) -> Option<u16> {
        let next = self.current().next;
        (self.entries[usize::from(next)].hash == hash).then(|| self.current = next)?;
        Some(next)
    }

    /// Goes to a stack that was not expected, and that may have no number.
    #[inline(always)]
    pub fn jump_to(&mut self, number: Option<u16>) {
        let (from, number) = (self.current(), number.unwrap_or(NOWHERE));
        (from.next, from.agreements) = (number, if from.agreements == NEVER { NEVER } else { 0 });
        self.current = number;
    }

    /// Gives the next number to the stack that the thread is at.
    pub fn add(&mut self, hash: u64) -> u16 {
        (self.current, self.length) = (self.length, self.length + 1);
        *self.current() = Entry { hash, ..Entry::default() };
        self.current
    }

    pub fn clear(&mut self) {
        self.entries[..usize::from(self.length)].fill(Entry::default());
        (self.length, self.current) = (0, NOWHERE);
    }

    /// Whether the next step is trusted, or may come to be.
    #[inline(always)]
    pub fn is_worth_a_glance(&mut self) -> bool {
        let Entry { next, agreements, .. } = *self.current();
        next > self.current && agreements != NEVER
    }

    /// Takes the expected step if it is trusted, and a glance has found this hash. Returns the number.
    #[inline(always)]
    pub fn step_on_trust(&mut self, hash: u64) -> Option<u16> {
        if self.current().agreements == TRUSTED { self.step_on(hash) } else { None }
    }

    /// Notes whether a full look has found what the glance before it had.
    #[inline(always)]
    pub fn check_glance(&mut self, was_right: bool) {
        let agreements = &mut self.current().agreements;
        *agreements = if was_right { TRUSTED.min(*agreements + 1) } else { NEVER };
    }
}
