//! Walks a native stack outward, with the [`Rule`] for each return address, until it meets a frame that is known.

use super::interpreter::Interpreter;
use super::memory::Memory;
use super::rule::{Rule, Saves, Step};
use super::rules::Rules;
use super::shadow::MAX_WALKED;
use crate::arch::{Caller, Registers, unwind};
use crate::os::lasting;
use crate::record::Channel;

/// A frame without tables is taken to end where its frame pointer says only if that makes it smaller than this.
const MAX_GUESSED_FRAME_BYTES: usize = 1 << 16;

/// Where a frame's return address sits, and what that is.
#[derive(Clone, Copy, PartialEq)]
pub struct Slot {
    pub address: usize,
    pub value: usize,
}

/// What a walk found.
pub struct Walked {
    /// How many of the outermost levels stay.
    pub kept: usize,
    /// How many levels are new.
    pub count: usize,
    /// They lie on the thread's own stack, in order.
    pub is_comparable: bool,
    pub crosses_signal: bool,
    /// Where the link register is saved, if the frame that is to be left next was interrupted by a signal.
    link_register: Option<usize>,
}

pub struct Walker {
    pub memory: Memory,
    pub rules: Rules,
    /// What the last walk met that was new, innermost first.
    pub slots: &'static mut [Slot],
}

impl Walker {
    pub fn new() -> Option<Walker> {
        // SAFETY: a slot is two integers.
        Some(Walker { memory: Memory::default(), rules: Rules::new()?, slots: unsafe { lasting::zeroed(MAX_WALKED)? } })
    }

    /// Walks outward until it meets one of the `unchanged` levels.
    #[inline(always)]
    pub fn walk<I: Interpreter>(
        &mut self,
        caller: Caller,
        mut unchanged: &[Slot],
        unloads: u32,
        channel: &mut Channel,
    ) -> Walked {
        let mut walked = Walked { kept: 0, count: 0, is_comparable: true, crosses_signal: false, link_register: None };
        self.memory.start_at(caller.return_place());
        let mut registers = caller.registers();
        let mut current = Slot { address: caller.return_place(), value: registers.pc };
        while registers.pc != 0 && walked.count < MAX_WALKED {
            while let [outer @ .., innermost] = unchanged
                && innermost.address <= current.address
            {
                if innermost.address == current.address {
                    return Walked { kept: unchanged.len(), ..walked };
                }
                unchanged = outer;
            }
            let rule = self.rules.at::<I>(registers.pc, unloads, channel);
            self.slots[walked.count] = current;
            walked.count += 1;
            walked.is_comparable &= self.memory.is_own(current.address);

            let Some(next) = self.leave_frame(rule, registers, &mut walked) else { break };
            (registers, current) = next;
        }
        walked
    }

    /// Returns the registers of a frame's caller, and where its program counter was found.
    #[inline(always)]
    fn leave_frame(&mut self, rule: Rule, registers: Registers, walked: &mut Walked) -> Option<(Registers, Slot)> {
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
        Some((Registers { pc: unwind::code_address(value), sp: top, fp }, Slot { address, value }))
    }

    #[inline(always)]
    fn leave_signal_frame(&mut self, sp: usize, walked: &mut Walked) -> Option<(Registers, Slot)> {
        let ([address, place_of_sp, place_of_fp], link_register) = unwind::places_in_signal_frame(sp);
        (walked.link_register, walked.crosses_signal) = (link_register, true);
        let (pc, sp, fp) = (self.memory.read(address)?, self.memory.read(place_of_sp)?, self.memory.read(place_of_fp)?);
        // The handler may run on a stack of its own that lies within the thread's.
        walked.is_comparable &= sp > address;
        // Rules are looked up one byte before a return address, and this is the interrupted instruction itself.
        Some((Registers { pc: pc.wrapping_add(1), sp, fp }, Slot { address, value: pc }))
    }
}
