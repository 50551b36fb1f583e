//! Calls that give something back, from their start to their outcome.
//!
//! Such a call may fail, so nothing is counted as gone when it starts. But its handle or its addresses can be given out
//! again before it returns. When that is seen, the call must have succeeded, and is settled at once.

use super::Process;
use super::mappings::Cut;
use crate::stacks::StackId;
use leakline_wire::Handle;
use std::ops::Range;

/// More calls than there can be threads in the middle of. Only a thread that jumps out of one leaves it open.
const MAX_OPEN: usize = 1024;

pub enum Attempt {
    Release(Handle, StackId),
    Unmap(Range<u64>),
    /// The range that `mremap` may leave, and what lay there, once another mapping has taken its place.
    Move(Range<u64>, Option<Cut>),
}

/// Each with its thread, oldest first.
#[derive(Default)]
pub struct Attempts(Vec<(u64, Attempt)>);

impl Attempt {
    fn key(&self) -> u64 {
        match self {
            Attempt::Release(handle, _) => handle.word(),
            Attempt::Unmap(range) | Attempt::Move(range, _) => range.start,
        }
    }
}

impl Attempts {
    /// The thread's latest open call about this handle or address.
    pub fn take(&mut self, thread: u64, key: u64) -> Option<Attempt> {
        let index = self.0.iter().rposition(|(by, attempt)| *by == thread && attempt.key() == key)?;
        Some(self.0.remove(index).1)
    }
}

impl Process {
    pub(super) fn attempt(&mut self, thread: u64, attempt: Attempt) {
        if self.attempts.0.len() >= MAX_OPEN {
            let (_, oldest) = self.attempts.0.remove(0);
            self.carry_out(oldest);
        }
        self.attempts.0.push((thread, attempt));
    }

    /// A release of what the program does not hold is misuse whatever comes of it, and may crash the driver.
    pub(super) fn attempt_release(&mut self, thread: u64, handle: Handle, stack: StackId) {
        match self.devices.objects.is_held(handle) {
            true => self.attempt(thread, Attempt::Release(handle, stack)),
            false => self.devices.release(handle, stack, &mut self.sites),
        }
    }

    pub(super) fn settle(&mut self, thread: u64, key: u64, succeeded: bool) {
        if let Some(attempt) = self.attempts.take(thread, key).filter(|_| succeeded) {
            self.carry_out(attempt);
        }
    }

    fn carry_out(&mut self, attempt: Attempt) {
        match attempt {
            Attempt::Release(handle, stack) => self.devices.release(handle, stack, &mut self.sites),
            Attempt::Unmap(range) => self.unmap(range.start, range.end - range.start),
            Attempt::Move(..) => {}
        }
    }

    /// The driver has given this handle to a new object.
    pub(super) fn reuse_handle(&mut self, handle: Handle) {
        let is_of_it = |(_, attempt): &(u64, Attempt)| matches!(attempt, Attempt::Release(old, _) if *old == handle);
        while let Some(index) = self.attempts.0.iter().position(is_of_it) {
            let (_, attempt) = self.attempts.0.remove(index);
            self.carry_out(attempt);
        }
    }

    /// The kernel has given these addresses to a new mapping.
    pub(super) fn reuse_addresses(&mut self, address: u64, bytes: u64) {
        let new = address..address.saturating_add(bytes);
        let overlaps = |old: &Range<u64>| old.start < new.end && new.start < old.end;
        self.blocks.extent.give_up(new.clone());
        for (thread, attempt) in std::mem::take(&mut self.attempts.0) {
            let still_open = match attempt {
                Attempt::Unmap(old) if overlaps(&old) => {
                    self.carry_out(Attempt::Unmap(old));
                    continue;
                }
                Attempt::Move(old, None) if overlaps(&old) => {
                    let cut = self.mappings.cut(old.start, old.end - old.start);
                    Attempt::Move(old, Some(cut))
                }
                other => other,
            };
            self.attempts.0.push((thread, still_open));
        }
    }

    pub(super) fn unmap(&mut self, address: u64, bytes: u64) {
        self.mappings.unmap(address, bytes, &mut self.sites);
        self.segments.unmap(address, bytes, &mut self.sites);
    }
}
