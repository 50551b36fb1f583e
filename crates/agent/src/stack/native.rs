//! Follows a thread's native stack, and tells the collector of it.
//!
//! From one event to the next, most of a stack stays as it is. The [`Shadow`] says where each return address sat and
//! what it was, and those words can all be compared at once. The frames inside the unchanged ones are checked against
//! the [`Routes`] that the thread has taken before, and only if none fits are they walked.

use super::calls::Calls;
use super::interpreter::Interpreter;
use super::memory::Memory;
use super::routes::{Mark, Route, Routes};
use super::rule::Step;
use super::shadow::Shadow;
use super::walk::{Slot, Walked, Walker};
use crate::arch::{Caller, unwind};
use crate::os::{self, lasting, loader};
use crate::record::Channel;
use leakline_wire::frame::{MAX_DEPTH, mix};
use leakline_wire::{Event, Frame};
use std::ops::Range;

/// So many routes are tried before the stack is walked.
const MAX_TRIES: usize = 6;

/// One frame of the stack.
#[derive(Clone, Copy)]
pub struct Level {
    pub slot: Slot,
    /// The hash of its return address and of those outside it.
    hash: u64,
}

pub struct NativeStack {
    shadow: Shadow<Level>,
    /// How many of the shadow's levels may be compared. They lie on the thread's own stack, in falling order.
    comparable: usize,
    /// The hash of all levels.
    hash: u64,
    /// The number of the device function that the thread was in at the last update, and when the collector was told.
    function: u16,
    told_function: u16,
    /// The hook of that function is itself the innermost frame. Inside the call, it is one of the levels.
    is_in_hook: bool,
    /// The outermost frame of the collector's copy that is a device call's.
    outermost_call: usize,
    /// The value of [`loader::unloads`] at the last update.
    unloads: u32,
    /// Only a busy thread has them.
    pub routes: Option<Routes>,
    walker: Walker,
    /// Room for the frames of one event.
    frames: &'static mut [u64],
}

impl Slot {
    /// # Safety
    /// The address must lie between the stack pointer and the top of the thread's own stack.
    #[inline(always)]
    unsafe fn at(address: usize) -> Slot {
        // SAFETY: the caller vouches for it.
        Slot { address, value: unsafe { (address as *const usize).read_volatile() } }
    }
}

/// Whether any of these levels has lost its return address.
///
/// # Safety
/// As for [`Slot::at`].
#[inline(always)]
unsafe fn has_changed(levels: &[Level]) -> bool {
    // SAFETY: the caller vouches for it.
    let difference = |level: &Level| unsafe { Slot::at(level.slot.address) }.value ^ level.slot.value;
    levels.iter().fold(0, |changed, level| changed | difference(level)) != 0
}

impl NativeStack {
    pub fn new() -> Option<NativeStack> {
        Some(NativeStack {
            // SAFETY: a level is three integers.
            shadow: unsafe { Shadow::new()? },
            comparable: 0,
            hash: 0,
            function: 0,
            told_function: 0,
            is_in_hook: false,
            outermost_call: usize::MAX,
            unloads: loader::unloads(),
            routes: None,
            walker: Walker::new()?,
            frames: lasting::words(MAX_DEPTH)?,
        })
    }

    pub fn move_to_this_thread(&mut self) {
        self.comparable = 0;
        self.shadow.change(0, 0);
        self.walker.memory = Memory::below(os::stack_top());
    }

    /// Whether a range is known to lie on the thread's own stack, and so to be readable.
    #[inline(always)]
    pub fn contains(&self, range: &Range<usize>) -> bool {
        self.walker.memory.contains(range)
    }

    /// Whether the thread has neither entered nor left a device call since the last update.
    #[inline(always)]
    pub fn is_in_same_call(&self, calls: &Calls) -> bool {
        self.function == calls.innermost()
    }

    /// Finds out what the stack is now, and returns its hash. `caller` is the innermost frame.
    #[inline(always)]
    pub fn update<I: Interpreter>(&mut self, caller: Caller, reach: usize, calls: &Calls, channel: &mut Channel) -> u64 {
        if self.unloads != loader::unloads() {
            (self.unloads, self.comparable) = (loader::unloads(), 0);
        }
        (self.function, self.is_in_hook) = (calls.innermost(), calls.is_entered_at(caller));
        let sp = caller.return_place();
        let key = mix(self.hash.wrapping_add(sp as u64), caller.return_address() as u64);
        let expected = self.routes.as_ref().and_then(|routes| routes.expected(key));
        if expected.is_none_or(|route| self.follow(route, sp, reach).is_err()) {
            self.search::<I>(key, caller, reach, channel);
        }
        self.hash.wrapping_add(u64::from(self.function) << 1 | u64::from(self.is_in_hook))
    }

    /// Makes the stack what a route says, if that is right. If not, returns a hash of the first thing that was wrong.
    #[inline(always)]
    fn follow(&mut self, route: Route, sp: usize, reach: usize) -> Result<(), u64> {
        let Some(routes) = &mut self.routes else { return Err(0) };
        let (kept, marks) = routes.read(route);
        let (Some(outer @ [.., junction]), [new @ .., last]) = (self.shadow.levels().get(..kept), marks) else {
            return Err(0);
        };
        if kept > self.comparable || junction.slot.address != sp + last.distance() || !self.walker.memory.is_own(sp) {
            return Err(0);
        }
        // SAFETY: the marks lie between the stack pointer and the junction, which is on the thread's own stack.
        let slot = |mark: &Mark| unsafe { Slot::at(sp + mark.distance()) };
        if let Some(wrong) = marks.iter().find(|mark| !mark.has(slot(mark).value)) {
            return Err(slot(wrong).value as u64);
        }
        // SAFETY: these levels lie outside the junction.
        if unsafe { has_changed(&outer[kept.saturating_sub(reach)..]) } {
            return Err(1);
        }
        let outer_hash = junction.hash;
        let levels = self.shadow.change(kept, new.len()).ok_or(0_u64)?;
        self.hash = fill(levels, (kept, outer_hash), new.iter().map(slot));
        self.comparable = kept + new.len();
        routes.take(route);
        Ok(())
    }

    /// Tries the routes that have begun like this. What is wrong with one leads to the next. If none fits, it walks.
    #[inline(never)]
    fn search<I: Interpreter>(&mut self, first_key: u64, caller: Caller, reach: usize, channel: &mut Channel) {
        let (mut key, sp) = (first_key, caller.return_place());
        for _ in 0..MAX_TRIES {
            let Some(route) = self.routes.as_ref().and_then(|routes| routes.find(key)) else {
                let walked = self.walk::<I>(caller, reach, channel);
                return self.remember((first_key, key), walked, sp);
            };
            match self.follow(route, sp, reach) {
                Ok(()) => return,
                Err(fault) => key = mix(key, fault),
            }
        }
        self.walk::<I>(caller, reach, channel);
    }

    #[inline(never)]
    fn walk<I: Interpreter>(&mut self, caller: Caller, reach: usize, channel: &mut Channel) -> Walked {
        let mut unchanged = self.unchanged_levels(caller.return_place(), reach);
        loop {
            let known = &self.shadow.levels()[..unchanged];
            let walked @ Walked { kept, count, .. } = self.walker.walk::<I>(caller, known, self.unloads, channel);
            // The same address may be other code after an unload.
            let outer_hash = known[..kept].last().map_or(mix(self.unloads.into(), 0), |level| level.hash);
            if let Some(levels) = self.shadow.change(kept, count) {
                self.hash = fill(levels, (kept, outer_hash), self.walker.slots[..count].iter().copied());
                self.comparable = if walked.is_comparable { kept + count } else { 0 };
                return walked;
            }
            unchanged = 0;
        }
    }

    fn remember(&mut self, keys: (u64, u64), Walked { kept, is_comparable, crosses_signal, .. }: Walked, sp: usize) {
        if let Some(routes) = self.routes.as_mut().filter(|_| kept > 0 && is_comparable && !crosses_signal) {
            let mark = |level: &Level| Mark::new(level.slot.address.wrapping_sub(sp), level.slot.value);
            routes.add(keys, kept, self.shadow.levels()[kept - 1..].iter().rev().map(mark));
        }
    }

    /// How many of the outermost levels still have their return addresses.
    #[inline(always)]
    fn unchanged_levels(&self, sp: usize, reach: usize) -> usize {
        if !self.walker.memory.is_own(sp) {
            return 0;
        }
        let levels = &self.shadow.levels()[..self.comparable];
        let mut end = levels.iter().rposition(|level| level.slot.address >= sp).map_or(0, |last| last + 1);
        // SAFETY: these levels lie between the stack pointer and the top of the thread's own stack.
        let are_same = |levels: &&[Level]| unsafe { !has_changed(levels) };
        loop {
            let start = end.saturating_sub(reach);
            // Four levels are compared at a time, so that the processor can fetch their words together.
            let checked = start + 4 * levels[start..end].chunks_exact(4).take_while(are_same).count();
            end = checked + levels[checked..end].chunks_exact(1).take_while(are_same).count();
            // Frames that have returned may have left their words behind, so a change moves the reach outward.
            if start == 0 || end - start >= reach / 2 {
                return end;
            }
        }
    }

    /// Brings the collector's copy up to the last update. The thread must still be in the same device call.
    pub fn tell<I: Interpreter>(&mut self, calls: &mut Calls, channel: &mut Channel) {
        // What the frame of a hook's entry code stands for depends on the call that the thread is in.
        if std::mem::replace(&mut self.told_function, self.function) != self.function {
            self.shadow.tell_again_from(self.outermost_call);
        }
        let (depth, hooks) = (self.shadow.levels().len(), usize::from(self.is_in_hook));
        let Some(kept) = self.shadow.begin_telling(depth + hooks) else { return };
        if self.outermost_call >= kept {
            self.outermost_call = if self.is_in_hook { depth } else { usize::MAX };
        }
        let mut api = calls.frame(channel);
        if self.is_in_hook {
            self.frames[0] = api.take().unwrap_or(Frame::Unknown).encode();
        }
        let mut is_interrupted = false;
        let levels = (kept..depth).zip(&self.shadow.levels()[kept..]).rev();
        for (frame, (index, Level { slot, .. })) in self.frames[hooks..].iter_mut().zip(levels) {
            let pc = if is_interrupted { slot.value.wrapping_add(1) } else { unwind::code_address(slot.value) };
            let rule = self.walker.rules.at::<I>(pc, self.unloads, channel);
            (*frame, is_interrupted) = (rule.frame, matches!(rule.step(), Step::Signal));
            if rule.frame == Frame::OUTER_API.encode() {
                // The entry code also serves hooks that are no device calls.
                let otherwise = if self.function == 0 { Frame::Agent } else { Frame::OUTER_API };
                *frame = api.take().unwrap_or(otherwise).encode();
                self.outermost_call = self.outermost_call.min(index);
            }
        }
        channel.write(0, Event::Stack { kept: kept as u64, frames: &self.frames[..depth + hooks - kept] });
    }
}

/// Fills new levels with slots that come innermost first, and returns the hash of the stack. So many levels lie outside
/// them, with this hash.
#[inline(always)]
fn fill(levels: &mut [Level], (outer, mut hash): (usize, u64), slots: impl DoubleEndedIterator<Item = Slot>) -> u64 {
    for (depth, (level, slot)) in (outer as u64..).zip(levels.iter_mut().zip(slots.rev())) {
        // A sum, so that no level has to wait for the one before.
        hash = hash.wrapping_add(mix(slot.value as u64, depth));
        *level = Level { slot, hash };
    }
    hash
}
