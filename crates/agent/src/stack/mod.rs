//! Gives each call stack a number, and tells the collector once what the number stands for.
//!
//! A stack is looked for among the [`remembered`] ones first. Only a new one is walked, frame by frame, with the
//! [`rule`] for each return address.

mod memory;
mod remembered;
mod rule;

use crate::channel::Channel;
use crate::hook::{Caller, Calls};
use crate::os::{self, Pages, module};
use leakline_wire::{Event, Frame};
use memory::Memory;
use remembered::{Miss, Remembered};
pub use remembered::{Slot, mix};
use rule::{Rules, Step};

/// Deeper stacks lose their outermost frames.
const MAX_FRAMES: usize = 512;
/// The number of a stack that can't be remembered. It is defined anew each time.
const PASSING: u32 = 1;
/// The number of a stack without native frames. It is never defined.
pub const EMPTY: u32 = 2;

pub struct Stacks {
    remembered: Remembered,
    memory: Memory,
    unloads: u32,
    /// The frame pointer of the current call, kept where a [`Slot`] can point at it.
    frame_pointer: usize,
    rules: Rules,
    frames: Pages<u64>,
    slots: Pages<Slot>,
}

/// What a walk left in `frames` and `slots`.
#[derive(Default)]
struct Walked {
    frames: usize,
    slots: usize,
    left_own_stack: bool,
}

impl Stacks {
    pub fn new() -> Option<Stacks> {
        Some(Stacks {
            remembered: Remembered::new()?,
            memory: Memory::default(),
            unloads: module::unloads(),
            frame_pointer: 0,
            rules: Rules::new()?,
            frames: Pages::words(MAX_FRAMES)?,
            // SAFETY: a slot is two integers.
            slots: unsafe { Pages::zeroed(MAX_FRAMES * 3 + 1)? },
        })
    }

    pub fn move_to_this_thread(&mut self) {
        let top = os::stack_top();
        if ![0, top].contains(&self.memory.top()) {
            self.remembered.forget();
        }
        self.memory = Memory::below(top);
    }

    #[inline(always)]
    pub fn number(&mut self, caller: Caller, calls: &mut Calls, channel: &mut Channel) -> u32 {
        if self.unloads != module::unloads() {
            self.forget();
        }
        if !self.memory.is_own(caller.sp) {
            return self.define(caller, None, calls, channel);
        }
        // SAFETY: a plain store, which `find` reads back through an address.
        unsafe { (&raw mut self.frame_pointer).write_volatile(caller.bp) };
        // SAFETY: remembered slots lie between the stack pointer and the stack's top, and are forgotten
        // when that changes.
        match unsafe { self.remembered.find(caller, calls.innermost()) } {
            Ok(number) => number,
            Err(miss) => self.define(caller, Some(miss), calls, channel),
        }
    }

    #[cold]
    fn forget(&mut self) {
        self.unloads = module::unloads();
        self.remembered.forget();
        self.rules.forget();
    }

    #[inline(never)]
    fn define(&mut self, caller: Caller, miss: Option<Miss>, calls: &mut Calls, channel: &mut Channel) -> u32 {
        let walked = self.walk(caller, calls, channel);
        crate::python::poll();
        let miss = miss.filter(|_| !walked.left_own_stack);
        let number = miss.and_then(|miss| self.remembered.insert(miss, &self.slots[..walked.slots])).unwrap_or(PASSING);
        channel.write(number, Event::Stack { frames: &self.frames[..walked.frames] });
        number
    }

    /// Notes the frames, and every word that the walk depended on: if those are unchanged, so is the stack.
    fn walk(&mut self, caller: Caller, calls: &mut Calls, channel: &mut Channel) -> Walked {
        let mut walked = Walked::default();
        let mut api = calls.frame(channel);
        let mut sp = caller.sp + 8;
        let mut pc = caller.return_address();
        // The frame pointer matters only once a frame's size depends on it.
        let mut bp = Slot { address: &raw const self.frame_pointer as usize, value: caller.bp };
        // The hook of a device call is itself the innermost frame; inside the call it is met on the way out.
        if calls.is_entered_at(caller) {
            self.frames[0] = api.take().unwrap_or(Frame::Unknown).encode();
            walked.frames = 1;
        }
        self.memory.start_at(caller.sp);
        while pc != 0 && walked.frames < MAX_FRAMES && walked.slots + 3 <= self.slots.len() {
            let rule = self.rules.at(pc, channel);
            // The entry code also serves hooks that are no device calls.
            if let Some(frame) = rule.frame().filter(|&frame| frame != Frame::OUTER_API || calls.innermost() != 0) {
                let frame = if frame == Frame::OUTER_API { api.take().unwrap_or(frame) } else { frame };
                self.frames[walked.frames] = frame.encode();
                walked.frames += 1;
            }
            let (memory, slots) = (&mut self.memory, &mut self.slots);
            let mut note = |slot: Slot| {
                slots[walked.slots] = slot;
                walked.slots += 1;
                slot.value
            };
            let mut read = |address: usize| {
                walked.left_own_stack |= !memory.is_own(address) || address < caller.sp;
                Some(Slot { address, value: memory.read(address)? })
            };
            let at = |base: usize, offset: i32| base.wrapping_add_signed(offset as isize);
            let top = match rule.step() {
                Step::End => None,
                Step::FromSp(size) => Some(at(sp, size)),
                Step::FromBp(size) => Some(at(note(bp), size)),
                Step::Guess => {
                    Some(note(bp).wrapping_add(16)).filter(|&top| top % 8 == 0 && top.wrapping_sub(sp) < 1 << 16)
                }
                Step::Realigned(offset) => read(at(note(bp), offset)).map(&mut note),
                Step::Signal => {
                    let register = |index: libc::c_int| sp + 40 + index as usize * 8;
                    let saved = [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP].map(|index| read(register(index)));
                    let [Some(saved_pc), Some(saved_sp), Some(saved_bp)] = saved else { break };
                    // One more, since rules are looked up just before a return address.
                    (pc, sp, bp) = (note(saved_pc).wrapping_add(1), note(saved_sp), saved_bp);
                    continue;
                }
            };
            let Some(top) = top.filter(|&top| top > sp) else { break };
            let Some(return_address) = read(top - 8) else { break };
            if let Some(place) = rule.saved_bp(top, bp.value) {
                let Some(saved) = read(place) else { break };
                bp = saved;
            }
            (pc, sp) = (note(return_address), top);
        }
        walked
    }
}
