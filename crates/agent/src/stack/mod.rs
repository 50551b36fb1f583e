//! Keeps the collector's copy of a thread's native stack up to date.
//!
//! From one event to the next, most of a stack stays as it is. The [`shadow`] says where each return address sat and
//! what it was, and those words can all be compared at once. Only the frames inside the unchanged ones are walked,
//! with the [`rule`] for each return address. So a stack that is new costs no more than one that has come before.

pub mod cache;
mod memory;
mod rule;
pub mod shadow;

use crate::channel::Channel;
use crate::hook::{Caller, Calls};
use crate::os::{self, module};
use leakline_wire::{Event, Frame};
use memory::Memory;
use rule::{Rules, Step};
use shadow::{MAX_WALKED, Shadow};

/// How many frames in a row must be unchanged for those further out to count as unchanged too.
///
/// Usually that is all of them. But a compiler in Python is hundreds of frames deep, and the collector is folding its
/// stacks anyway. To get past this many, it would have to return from them all and make the very same calls again,
/// with no allocation on the way.
#[inline(always)]
pub fn reach(is_in_python_storm: bool) -> usize {
    const ENOUGH_IN_A_STORM: usize = 24;
    if is_in_python_storm { ENOUGH_IN_A_STORM } else { usize::MAX }
}

/// Where a return address sits, and what it is.
#[derive(Clone, Copy)]
struct Slot {
    address: usize,
    value: usize,
}

pub struct Stacks {
    shadow: Shadow<Slot>,
    /// How many of the shadow's levels may be compared. They lie on the thread's own stack, in falling order.
    comparable: usize,
    /// The device function that the thread was in, and the outermost level that is a device call's.
    call: (u16, usize),
    memory: Memory,
    unloads: u32,
    rules: Rules,
}

/// What a walk found.
struct Walked {
    kept: usize,
    count: usize,
    /// The outermost of the new frames that is a hook's entry code.
    last_entry: Option<usize>,
    is_comparable: bool,
}

impl Stacks {
    pub fn new() -> Option<Stacks> {
        Some(Stacks {
            // SAFETY: a slot is two integers.
            shadow: unsafe { Shadow::new()? },
            comparable: 0,
            call: (0, usize::MAX),
            memory: Memory::default(),
            unloads: module::unloads(),
            rules: Rules::new()?,
        })
    }

    pub fn move_to_this_thread(&mut self) {
        self.comparable = 0;
        self.memory = Memory::below(os::stack_top());
    }

    /// Whether the thread has neither entered nor left a device call since the last update.
    #[inline(always)]
    pub fn is_in_same_call(&self, calls: &Calls) -> bool {
        self.call.0 == calls.innermost()
    }

    /// `caller` is the top of the stack.
    #[inline(always)]
    pub fn update(&mut self, caller: Caller, reach: usize, calls: &mut Calls, channel: &mut Channel) {
        if self.unloads != module::unloads() {
            (self.unloads, self.comparable) = (module::unloads(), 0);
        }
        // What the frame of a hook's entry code stands for depends on the call that the thread is in.
        if self.call.0 != calls.innermost() {
            (self.call.0, self.comparable) = (calls.innermost(), self.comparable.min(self.call.1));
        }
        let unchanged = self.unchanged_levels(caller.sp, reach);
        let is_top = self.shadow.levels().last().is_some_and(|top| top.address == caller.sp);
        if !is_top || unchanged != self.shadow.levels().len() || calls.is_entered_at(caller) {
            self.send_change(caller, unchanged, calls, channel);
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
        let difference = |level: &Slot| unsafe { (level.address as *const usize).read_volatile() } ^ level.value;
        loop {
            let start = end.saturating_sub(reach);
            let is_same = |four: &&[Slot]| four.iter().fold(0, |changed, level| changed | difference(level)) == 0;
            let checked = start + 4 * levels[start..end].chunks_exact(4).take_while(is_same).count();
            end = checked + levels[checked..end].iter().take_while(|level| difference(level) == 0).count();
            // Frames that have returned may have left their words behind, so a change moves the reach outward.
            if start == 0 || end - start >= reach / 2 {
                return end;
            }
        }
    }

    #[inline(never)]
    fn send_change(&mut self, caller: Caller, mut unchanged: usize, calls: &mut Calls, channel: &mut Channel) {
        let Walked { kept, count, last_entry, is_comparable } = loop {
            let walked = self.walk(caller, unchanged, calls, channel);
            if self.shadow.change(walked.kept, walked.count) {
                break walked;
            }
            unchanged = 0;
        };
        self.comparable = if is_comparable { kept + count } else { 0 };
        if self.call.1 >= kept {
            self.call.1 = last_entry.map_or(usize::MAX, |index| kept + count - 1 - index);
        }
        channel.write(0, Event::Stack { kept: kept as u64, frames: &self.shadow.frames[..count] });
        crate::python::poll(channel);
    }

    /// Walks outward until it meets one of the `unchanged` outermost levels.
    #[inline(always)]
    fn walk(&mut self, caller: Caller, mut unchanged: usize, calls: &mut Calls, channel: &mut Channel) -> Walked {
        let mut walked = Walked { kept: 0, count: 0, last_entry: None, is_comparable: true };
        let mut api = calls.frame(channel);
        // The hook of a device call is itself the innermost frame; inside the call it is met on the way out.
        if calls.is_entered_at(caller) {
            self.shadow.walked[0] = Slot { address: 0, value: 0 };
            self.shadow.frames[0] = api.take().unwrap_or(Frame::Unknown).encode();
            walked.count = 1;
        }
        self.memory.start_at(caller.sp);
        let mut slot = Slot { address: caller.sp, value: caller.return_address() };
        let (mut pc, mut sp, mut bp) = (slot.value, caller.sp + 8, caller.bp);
        while pc != 0 && walked.count < MAX_WALKED {
            let known = &self.shadow.levels()[..unchanged];
            unchanged = known.iter().rposition(|level| level.address >= slot.address).map_or(0, |last| last + 1);
            if unchanged > 0 && known[unchanged - 1].address == slot.address {
                return Walked { kept: unchanged, ..walked };
            }
            let rule = self.rules.at(pc, self.unloads, channel);
            let mut frame = rule.frame;
            if frame == Frame::OUTER_API.encode() {
                // The entry code also serves hooks that are no device calls.
                let otherwise = if calls.innermost() == 0 { Frame::Agent } else { Frame::OUTER_API };
                (frame, walked.last_entry) = (api.take().unwrap_or(otherwise).encode(), Some(walked.count));
            }
            (self.shadow.walked[walked.count], self.shadow.frames[walked.count]) = (slot, frame);
            walked.count += 1;
            walked.is_comparable &= self.memory.is_own(slot.address);

            let at = |base: usize, offset: i32| base.wrapping_add_signed(offset as isize);
            let top = match rule.step() {
                Step::FromSp(size) => Some(at(sp, size)),
                Step::FromBp(size) => Some(at(bp, size)),
                Step::End => None,
                Step::Guess => Some(bp.wrapping_add(16)).filter(|&top| top % 8 == 0 && top.wrapping_sub(sp) < 1 << 16),
                Step::Realigned(offset) => self.memory.read(at(bp, offset)),
                Step::Signal => {
                    let places =
                        [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP].map(|index| sp + 40 + index as usize * 8);
                    let saved = places.map(|place| self.memory.read(place));
                    let [Some(saved_pc), Some(saved_sp), Some(saved_bp)] = saved else { break };
                    // The handler may run on a stack of its own that lies within the thread's.
                    walked.is_comparable &= saved_sp > places[0];
                    slot = Slot { address: places[0], value: saved_pc };
                    // One more, since rules are looked up just before a return address.
                    (pc, sp, bp) = (saved_pc.wrapping_add(1), saved_sp, saved_bp);
                    continue;
                }
            };
            let Some(top) = top.filter(|&top| top > sp) else { break };
            let Some(return_address) = self.memory.read(top - 8) else { break };
            if let Some(place) = rule.saved_bp(top, bp) {
                let Some(saved) = self.memory.read(place) else { break };
                bp = saved;
            }
            slot = Slot { address: top - 8, value: return_address };
            (pc, sp) = (return_address, top);
        }
        walked
    }
}
