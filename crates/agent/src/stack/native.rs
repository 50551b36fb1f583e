//! Follows a thread's native stack, and tells the collector of it.
//!
//! From one event to the next, most of a stack stays as it is. The [`Shadow`] says where each return address sat and
//! what it was, and those words can all be compared at once. The frames inside the unchanged ones are checked against
//! the [`Routes`] that the thread has taken before, and only if none fits are they walked.

use super::Reach;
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

/// For each depth, the hash of the return addresses up to it. A power of two as its length spares the checks of indices.
type Hashes = [u64; MAX_DEPTH.next_power_of_two()];

pub struct NativeStack {
    shadow: Shadow<Slot>,
    /// The levels lie on the thread's own stack, in falling order, and so may be compared with it.
    is_comparable: bool,
    hashes: &'static mut Hashes,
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

/// Whether all of these levels still have their return addresses.
///
/// # Safety
/// As for [`Slot::at`].
#[inline(always)]
unsafe fn are_unchanged(levels: &[Slot]) -> bool {
    // SAFETY: the caller vouches for it.
    let is_unchanged = |level: &Slot| unsafe { Slot::at(level.address) }.value == level.value;
    // The inner ones are the likeliest to have changed. Four at a time take fewer instructions.
    let (outermost, fours) = levels.as_rchunks::<4>();
    for four in fours.iter().rev() {
        if !four.iter().all(is_unchanged) {
            return false;
        }
    }
    outermost.iter().all(is_unchanged)
}

impl NativeStack {
    pub fn new() -> Option<NativeStack> {
        Some(NativeStack {
            // SAFETY: a slot is two integers.
            shadow: unsafe { Shadow::new()? },
            is_comparable: false,
            hashes: lasting::words(size_of::<Hashes>() / size_of::<u64>())?.try_into().ok()?,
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
        self.is_comparable = false;
        self.shadow.change(0, 0);
        self.walker.memory = Memory::below(os::stack_top());
    }

    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.shadow.depth()
    }

    /// Whether a range is known to lie on the thread's own stack, and so to be readable.
    #[inline(always)]
    pub fn contains(&self, range: &Range<usize>) -> bool {
        self.walker.memory.contains(range)
    }

    /// Whether the collector has the stack of the last update, and the thread has neither entered nor left a device call
    /// since.
    #[inline(always)]
    pub fn is_told_in_same_call(&self, calls: &Calls) -> bool {
        let frames = self.shadow.levels().len() + usize::from(self.is_in_hook);
        self.shadow.is_told(frames) && [self.function, self.told_function] == [calls.innermost(); 2]
    }

    /// Finds out what the stack is now, and returns its hash. `caller` is the innermost frame.
    #[inline(always)]
    pub fn update<I: Interpreter>(
        &mut self,
        caller: Caller,
        reach: Reach,
        calls: &Calls,
        channel: &mut Channel,
    ) -> u64 {
        if self.unloads != loader::unloads() {
            // The same address may be other code from now on.
            (self.unloads, self.is_comparable, self.hashes[0]) = (loader::unloads(), false, mix(self.hashes[0], 0));
        }
        (self.function, self.is_in_hook) = (calls.innermost(), calls.is_entered_at(caller));
        let top = Slot { address: caller.return_place(), value: caller.return_address() };
        if !self.is_still_at(top, reach) {
            let key = mix(self.hash.wrapping_add(top.address as u64), top.value as u64);
            match self.routes.as_ref().and_then(|routes| routes.expected(key)) {
                Some(route) if self.follow(route, top.address, reach).is_ok() => {}
                _ => self.search::<I>(key, caller, reach, channel),
            }
        }
        self.hash.wrapping_add(u64::from(self.function) << 1 | u64::from(self.is_in_hook))
    }

    /// Whether nothing has changed since the last update.
    #[inline(always)]
    fn is_still_at(&self, top: Slot, reach: Reach) -> bool {
        let [outer @ .., last] = self.shadow.levels() else { return false };
        // SAFETY: comparable levels lie on the thread's own stack, and these are above its pointer.
        *last == top && self.is_comparable && unsafe { are_unchanged(&outer[reach.start(outer.len())..]) }
    }

    /// Makes the stack what a route says, if that is right. If not, returns a hash of the first thing that was wrong.
    #[inline(always)]
    fn follow(&mut self, route: Route, sp: usize, reach: Reach) -> Result<(), u64> {
        let Some(routes) = &mut self.routes else { return Err(0) };
        let (kept, marks) = routes.read(route);
        let (Some(outer @ [.., junction]), [new @ .., last]) = (self.shadow.levels().get(..kept), marks) else {
            return Err(0);
        };
        if !self.is_comparable || junction.address != sp + last.distance() || !self.walker.memory.is_own(sp) {
            return Err(0);
        }
        // SAFETY: the marks lie between the stack pointer and the junction, which is on the thread's own stack.
        let slot = |mark: &Mark| unsafe { Slot::at(sp + mark.distance()) };
        if !last.has(junction.value) {
            return Err(0);
        }
        if let Some(wrong) = marks.iter().find(|mark| !mark.has(slot(mark).value)) {
            return Err(slot(wrong).value as u64);
        }
        // SAFETY: these levels lie outside the junction.
        if unsafe { !are_unchanged(&outer[reach.start(kept)..kept - 1]) } {
            return Err(1);
        }
        let levels = self.shadow.change(kept, new.len()).ok_or(0_u64)?;
        self.hash = fill(levels, self.hashes, kept, new.iter().map(slot));
        routes.take(route);
        Ok(())
    }

    /// Tries the routes that have begun like this. What is wrong with one leads to the next. If none fits, it walks.
    #[inline(never)]
    fn search<I: Interpreter>(&mut self, first_key: u64, caller: Caller, reach: Reach, channel: &mut Channel) {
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
    fn walk<I: Interpreter>(&mut self, caller: Caller, reach: Reach, channel: &mut Channel) -> Walked {
        let mut unchanged = self.unchanged_levels(caller.return_place(), reach);
        loop {
            let known = &self.shadow.levels()[..unchanged];
            let walked @ Walked { kept, count, .. } = self.walker.walk::<I>(caller, known, self.unloads, channel);
            if let Some(levels) = self.shadow.change(kept, count) {
                self.hash = fill(levels, self.hashes, kept, self.walker.slots[..count].iter().copied());
                self.is_comparable = walked.is_comparable;
                return walked;
            }
            unchanged = 0;
        }
    }

    fn remember(&mut self, keys: (u64, u64), Walked { kept, is_comparable, crosses_signal, .. }: Walked, sp: usize) {
        if let Some(routes) = self.routes.as_mut().filter(|_| kept > 0 && is_comparable && !crosses_signal) {
            let mark = |level: &Slot| Mark::new(level.address.wrapping_sub(sp), level.value);
            routes.add(keys, kept, self.shadow.levels()[kept - 1..].iter().rev().map(mark));
        }
    }

    /// How many of the outermost levels still have their return addresses.
    #[inline(always)]
    fn unchanged_levels(&self, sp: usize, reach: Reach) -> usize {
        if !self.is_comparable || !self.walker.memory.is_own(sp) {
            return 0;
        }
        let levels = self.shadow.levels();
        let mut end = levels.iter().rposition(|level| level.address >= sp).map_or(0, |last| last + 1);
        // SAFETY: these levels lie between the stack pointer and the top of the thread's own stack.
        let are_same = |levels: &&[Slot]| unsafe { are_unchanged(levels) };
        loop {
            let start = reach.start(end);
            let checked = start + 4 * levels[start..end].chunks_exact(4).take_while(are_same).count();
            end = checked + levels[checked..end].chunks_exact(1).take_while(are_same).count();
            // Frames that have returned may have left their words behind, so a change moves the reach outward.
            if start == 0 || end - start >= reach as usize / 2 {
                return end;
            }
        }
    }

    /// Brings the collector's copy up to the last update. If that changes it, the update must be of this hook: the
    /// modules of frames that have returned may be gone.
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
        for (frame, (index, slot)) in self.frames[hooks..].iter_mut().zip(levels) {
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

/// Fills new levels with slots that come innermost first, and returns the hash of the stack. `kept` levels lie outside them.
#[inline(always)]
fn fill(levels: &mut [Slot], hashes: &mut Hashes, kept: usize, slots: impl DoubleEndedIterator<Item = Slot>) -> u64 {
    let mut hash = hashes[kept % hashes.len()];
    for (depth, (level, slot)) in (kept + 1..).zip(levels.iter_mut().zip(slots.rev())) {
        // A sum, so that no level has to wait for the one before.
        hash = hash.wrapping_add(mix(slot.value as u64, depth as u64));
        (*level, hashes[depth % hashes.len()]) = (slot, hash);
    }
    hash
}
