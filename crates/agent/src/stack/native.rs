//! Keeps the collector's copy of a thread's native stack up to date.
//!
//! From one event to the next, most of a stack stays as it is. The [`Shadow`] says where each return address sat and
//! what it was, and those words can all be compared at once. Only the frames inside the unchanged ones are walked,
//! with the rule for each return address. So a stack that is new costs no more than one that has come before.

use super::calls::Calls;
use super::interpreter::Interpreter;
use super::memory::Memory;
use super::rule::{Rule, Saves, Step};
use super::rules::Rules;
use super::shadow::{MAX_WALKED, Shadow};
use crate::arch::{Caller, Registers, unwind};
use crate::os::{self, loader};
use crate::record::Channel;
use leakline_wire::{Event, Frame};
use std::ops::Range;

/// A frame without tables is taken to end where its frame pointer says only if that makes it smaller than this.
const MAX_GUESSED_FRAME_BYTES: usize = 1 << 16;

/// One frame of the stack: where its return address sits, and what that is.
#[derive(Clone, Copy)]
struct Level {
    address: usize,
    value: usize,
}

pub struct NativeStack {
    shadow: Shadow<Level>,
    /// How many of the shadow's levels may be compared. They lie on the thread's own stack, in falling order.
    comparable: usize,
    /// The number of the device function that the thread was in at the last update.
    function: u16,
    /// The outermost level that is a device call's.
    outermost_call_level: usize,
    memory: Memory,
    /// The value of [`loader::unloads`] at the last update.
    unloads: u32,
    rules: Rules,
}

/// What a walk found.
struct Walked {
    /// How many of the outermost levels stay.
    kept: usize,
    /// How many levels are new.
    count: usize,
    /// The outermost of the new frames that is a hook's entry code.
    last_entry: Option<usize>,
    is_comparable: bool,
    /// Where the link register is saved, if the frame that is to be left next was interrupted by a signal.
    link_register: Option<usize>,
}

impl NativeStack {
    pub fn new() -> Option<NativeStack> {
        Some(NativeStack {
            // SAFETY: a level is two integers.
            shadow: unsafe { Shadow::new()? },
            comparable: 0,
            function: 0,
            outermost_call_level: usize::MAX,
            memory: Memory::default(),
            unloads: loader::unloads(),
            rules: Rules::new()?,
        })
    }

    pub fn move_to_this_thread(&mut self) {
        self.comparable = 0;
        self.memory = Memory::below(os::stack_top());
    }

    /// Whether a range is known to lie on the thread's own stack, and so to be readable.
    #[inline(always)]
    pub fn contains(&self, range: &Range<usize>) -> bool {
        self.memory.contains(range)
    }

    /// Whether the thread has neither entered nor left a device call since the last update.
    #[inline(always)]
    pub fn is_in_same_call(&self, calls: &Calls) -> bool {
        self.function == calls.innermost()
    }

    /// Sends what has changed since the last update. `caller` is the innermost frame.
    #[inline(always)]
    pub fn update<I: Interpreter>(&mut self, caller: Caller, reach: usize, calls: &mut Calls, channel: &mut Channel) {
        if self.unloads != loader::unloads() {
            (self.unloads, self.comparable) = (loader::unloads(), 0);
        }
        // What the frame of a hook's entry code stands for depends on the call that the thread is in.
        if self.function != calls.innermost() {
            self.function = calls.innermost();
            self.comparable = self.comparable.min(self.outermost_call_level);
        }
        let unchanged = self.unchanged_levels(caller.return_place(), reach);
        let is_top = self.shadow.levels().last().is_some_and(|top| top.address == caller.return_place());
        if !is_top || unchanged != self.shadow.levels().len() || calls.is_entered_at(caller) {
            self.send_change::<I>(caller, unchanged, calls, channel);
        }
    }

    /// How many of the outermost levels still have their return addresses.
    #[inline(always)]
    fn unchanged_levels(&self, sp: usize, reach: usize) -> usize {
        if !self.memory.is_own(sp) {
            return 0;
        }
        let levels = &self.shadow.levels()[..self.comparable];
        let mut end = levels.iter().rposition(|level| level.address >= sp).map_or(0, |last| last + 1);
        // SAFETY: these levels lie between the stack pointer and the top of the thread's own stack.
        let difference = |level: &Level| unsafe { (level.address as *const usize).read_volatile() } ^ level.value;
        loop {
            let start = end.saturating_sub(reach);
            // Four levels are compared at a time, so that the processor can fetch their words together.
            let is_same = |four: &&[Level]| four.iter().fold(0, |changed, level| changed | difference(level)) == 0;
            let checked = start + 4 * levels[start..end].chunks_exact(4).take_while(is_same).count();
            end = checked + levels[checked..end].iter().take_while(|level| difference(level) == 0).count();
            // Frames that have returned may have left their words behind, so a change moves the reach outward.
            if start == 0 || end - start >= reach / 2 {
                return end;
            }
        }
    }

    #[inline(never)]
    fn send_change<I: Interpreter>(
        &mut self,
        caller: Caller,
        mut unchanged: usize,
        calls: &mut Calls,
        channel: &mut Channel,
    ) {
        let Walked { kept, count, last_entry, is_comparable, .. } = loop {
            let walked = self.walk::<I>(caller, unchanged, calls, channel);
            if self.shadow.change(walked.kept, walked.count) {
                break walked;
            }
            unchanged = 0;
        };
        self.comparable = if is_comparable { kept + count } else { 0 };
        if self.outermost_call_level >= kept {
            self.outermost_call_level = last_entry.map_or(usize::MAX, |index| kept + count - 1 - index);
        }
        channel.write(0, Event::Stack { kept: kept as u64, frames: &self.shadow.frames[..count] });
        I::poll(channel);
    }

    /// Walks outward until it meets one of the `unchanged` outermost levels.
    #[inline(always)]
    fn walk<I: Interpreter>(
        &mut self,
        caller: Caller,
        mut unchanged: usize,
        calls: &mut Calls,
        channel: &mut Channel,
    ) -> Walked {
        let mut walked = Walked { kept: 0, count: 0, last_entry: None, is_comparable: true, link_register: None };
        let mut api = calls.frame(channel);
        // The hook of a device call is itself the innermost frame; inside the call it is met on the way out.
        if calls.is_entered_at(caller) {
            self.shadow.walked[0] = Level { address: 0, value: 0 };
            self.shadow.frames[0] = api.take().unwrap_or(Frame::Unknown).encode();
            walked.count = 1;
        }
        self.memory.start_at(caller.return_place());
        let mut registers = caller.registers();
        let mut current = Level { address: caller.return_place(), value: registers.pc };
        while registers.pc != 0 && walked.count < MAX_WALKED {
            let known = &self.shadow.levels()[..unchanged];
            unchanged = known.iter().rposition(|level| level.address >= current.address).map_or(0, |last| last + 1);
            if unchanged > 0 && known[unchanged - 1].address == current.address {
                return Walked { kept: unchanged, ..walked };
            }
            let rule = self.rules.at::<I>(registers.pc, self.unloads, channel);
            let mut frame = rule.frame;
            if frame == Frame::OUTER_API.encode() {
                // The entry code also serves hooks that are no device calls.
                let otherwise = if calls.innermost() == 0 { Frame::Agent } else { Frame::OUTER_API };
                (frame, walked.last_entry) = (api.take().unwrap_or(otherwise).encode(), Some(walked.count));
            }
            (self.shadow.walked[walked.count], self.shadow.frames[walked.count]) = (current, frame);
            walked.count += 1;
            walked.is_comparable &= self.memory.is_own(current.address);

            let Some(next) = self.leave_frame(rule, registers, &mut walked) else { break };
            (registers, current) = next;
        }
        walked
    }

    /// Returns the registers of a frame's caller, and where its program counter was found.
    #[inline(always)]
    fn leave_frame(&mut self, rule: Rule, registers: Registers, walked: &mut Walked) -> Option<(Registers, Level)> {
        let Registers { sp, fp, .. } = registers;
        let top = match rule.step() {
            Step::FromSp(size) => sp.wrapping_add_signed(size as isize),
            Step::FromFp(size) => fp.wrapping_add_signed(size as isize),
            Step::Realigned(offset) => self.memory.read(fp.wrapping_add_signed(offset as isize))?,
            Step::Guess => {
                let top = fp.wrapping_add_signed(-Saves::USUAL.frame_pointer as isize);
                let is_likely =
                    top.is_multiple_of(size_of::<usize>()) && top.wrapping_sub(sp) < MAX_GUESSED_FRAME_BYTES;
                is_likely.then_some(top)?
            }
            Step::Signal => return self.leave_signal_frame(sp, walked),
            Step::End => return None,
        };
        let link_register = walked.link_register.take();
        let address = match rule.place_of_return_address(top) {
            Some(place) => (top > sp).then_some(place)?,
            // Only a function that a signal has interrupted can have it in its register still.
            None => link_register.inspect(|_| walked.is_comparable = false)?,
        };
        let value = self.memory.read(address)?;
        let fp = match rule.place_of_saved_fp(top, fp) {
            Some(place) => self.memory.read(place)?,
            None => fp,
        };
        Some((Registers { pc: unwind::code_address(value), sp: top, fp }, Level { address, value }))
    }

    #[inline(always)]
    fn leave_signal_frame(&mut self, sp: usize, walked: &mut Walked) -> Option<(Registers, Level)> {
        let ([address, place_of_sp, place_of_fp], link_register) = unwind::places_in_signal_frame(sp);
        walked.link_register = link_register;
        let (pc, sp, fp) = (self.memory.read(address)?, self.memory.read(place_of_sp)?, self.memory.read(place_of_fp)?);
        // The handler may run on a stack of its own that lies within the thread's.
        walked.is_comparable &= sp > address;
        // Rules are looked up one byte before a return address, and this is the interrupted instruction itself.
        Some((Registers { pc: pc.wrapping_add(1), sp, fp }, Level { address, value: pc }))
    }
}
