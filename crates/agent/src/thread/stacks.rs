//! Takes a thread's stacks for an event, in the cheapest way that will do: by a number, at a glance, or in a storm not at all.

use super::parts::Interpreted;
use super::state::Thread;
use crate::arch::Caller;
use crate::stack::{Interpreter, Numbers, Reach, Routes};
use leakline_wire::Event;
use leakline_wire::frame::{at, mix};
use leakline_wire::ring::Storm;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

/// A thread is *busy* once it has taken so many stacks. It then gets [`Routes`] and [`Numbers`].
const STACKS_OF_A_BUSY_THREAD: u32 = 512;
/// Those take up to 4.3 MiB, so no more threads of a process get them.
const MAX_BUSY_THREADS: u32 = 64;
/// About once in so many stacks, the interpreter is polled and no frame is taken on trust. The interval varies, so as not
/// to keep step with a loop.
const STACKS_BETWEEN_CHECKS: u32 = 32;
/// At a native stack with fewer frames than this, a glance saves less than it costs.
const LEAST_GLANCED_DEPTH: usize = 24;

impl Thread {
    /// Takes this thread's stacks, and returns what tells the collector that an event happens [`at`] them. `caller` is
    /// the top of the native one.
    #[inline(never)]
    pub fn stack(&mut self, caller: Caller) -> u32 {
        self.take_whole_stacks(caller)
    }

    /// As [`Thread::stack`], for a heap block. Only those may have their stacks guessed.
    #[inline(always)]
    pub fn stack_of_block(&mut self, bytes: usize, caller: Caller) -> u32 {
        let (storm, glances) = (self.channel.storm(), self.is_worth_a_glance(bytes));
        if storm == Storm::None && !glances {
            return self.take_whole_stacks(caller);
        }
        self.guess_stacks(caller, (storm, glances), bytes)
    }

    #[inline(always)]
    fn is_worth_a_glance(&mut self, bytes: usize) -> bool {
        self.native_stack.depth() >= LEAST_GLANCED_DEPTH
            && bytes < self.short_cuts.glanced_bytes
            && self.short_cuts.numbers.as_mut().is_some_and(|all| all.sequence.is_worth_a_glance())
    }

    #[inline(always)]
    fn take_whole_stacks(&mut self, caller: Caller) -> u32 {
        self.count_stack();
        let (stacks, hash) = self.look(caller, Reach::All);
        self.number_or_tell(stacks, hash)
    }

    /// Takes the stacks in a storm, or at a glance.
    #[inline(never)]
    fn guess_stacks(&mut self, caller: Caller, (storm, mut glances): (Storm, bool), bytes: usize) -> u32 {
        let reach = if storm != Storm::None && self.interpreted.is_active() { Reach::InStorm } else { Reach::All };
        if storm == Storm::InThread {
            return self.skip_or_tell(caller, reach, bytes);
        }
        let is_check_due = self.count_stack();
        let mut glanced = None;
        // After a glance that is not trusted, this goes round once more for a full look.
        let (stacks, hash) = loop {
            let (stacks, hash) = self.look(caller, if glances { Reach::Glance } else { reach });
            let Some(Numbers { sequence, .. }) = &mut self.short_cuts.numbers else { break (stacks, hash) };
            if !glances {
                glanced.into_iter().for_each(|glanced| sequence.check_glance(glanced == hash));
                break (stacks, hash);
            }
            if !is_check_due && let Some(number) = sequence.step_on_trust(hash) {
                return at::FIRST_NUMBER + u32::from(number);
            }
            (glances, glanced) = (false, Some(hash));
        };
        self.number_or_tell(stacks, hash)
    }

    #[inline(always)]
    fn number_or_tell(&mut self, stacks: u32, hash: u64) -> u32 {
        match self.number_of(hash) {
            Some(number) => number,
            None => self.new_stack(stacks, hash),
        }
    }

    /// Finds out where the thread is. Returns which of its stacks count, and their hash.
    #[inline(always)]
    fn look(&mut self, caller: Caller, reach: Reach) -> (u32, u64) {
        if self.interpreted.update(reach, &mut self.channel) && !self.calls.in_driver() {
            return (at::PYTHON_STACK, self.hash_of_import());
        }
        let native = self.native_stack.update::<Interpreted>(caller, reach, &self.calls, &mut self.channel);
        (at::BOTH_STACKS, mix(native, self.interpreted.hash()))
    }

    #[inline(always)]
    fn hash_of_import(&self) -> u64 {
        mix(self.interpreted.hash(), 0)
    }

    #[inline(never)]
    fn new_stack(&mut self, stacks: u32, hash: u64) -> u32 {
        if stacks == at::BOTH_STACKS && self.turns_out_to_import() {
            return self.stack_of_import();
        }
        self.tell_and_number(stacks, hash)
    }

    fn stack_of_import(&mut self) -> u32 {
        let hash = self.hash_of_import();
        self.number_of(hash).unwrap_or_else(|| self.tell_and_number(at::PYTHON_STACK, hash))
    }

    /// An import that has just begun shows only in the names of the frames.
    fn turns_out_to_import(&mut self) -> bool {
        self.interpreted.name(&mut self.channel) && !self.calls.in_driver()
    }

    /// A skipped stack is taken to be near the collector's copy, so that is kept up to date, and no numbers are used.
    #[inline(never)]
    fn skip_or_tell(&mut self, caller: Caller, reach: Reach, bytes: usize) -> u32 {
        self.interpreted.update(reach, &mut self.channel);
        if self.turns_out_to_import() {
            return self.stack_of_import();
        }
        // A block made inside a device call is the driver's, so a skipped stack must not cross into one or out of it.
        let is_skipped = self.interpreted.is_long_in_native_code()
            && self.native_stack.is_told_in_same_call(&self.calls)
            && self.skipping.skips(bytes);
        if !is_skipped {
            self.native_stack.update::<Interpreted>(caller, reach, &self.calls, &mut self.channel);
        }
        self.tell(at::BOTH_STACKS);
        if is_skipped { at::SKIPPED_STACK } else { at::BOTH_STACKS }
    }

    /// The value of [`at`] for the stacks with this hash, if they have a number.
    #[inline(always)]
    fn number_of(&mut self, hash: u64) -> Option<u32> {
        Some(at::FIRST_NUMBER + u32::from(self.short_cuts.numbers.as_mut()?.arrive_at(hash)?))
    }

    fn tell_and_number(&mut self, stacks: u32, hash: u64) -> u32 {
        self.tell(stacks);
        if let Some(number) = self.short_cuts.numbers.as_mut().and_then(|numbers| numbers.visit(hash)) {
            self.channel.write(stacks, Event::Numbered { number: number.into() });
        }
        stacks
    }

    #[inline(always)]
    fn tell(&mut self, stacks: u32) {
        self.interpreted.tell(&mut self.channel);
        if stacks == at::BOTH_STACKS {
            self.native_stack.tell::<Interpreted>(&mut self.calls, &mut self.channel);
            Interpreted::poll(&mut self.channel);
        }
    }

    /// Returns whether it is time for a check.
    #[inline(always)]
    fn count_stack(&mut self) -> bool {
        let is_due = self.short_cuts.stacks_to_check == 0;
        if is_due {
            self.check();
        }
        self.short_cuts.stacks_to_check -= 1;
        is_due
    }

    #[inline(never)]
    fn check(&mut self) {
        static BUSY_THREADS: AtomicU32 = AtomicU32::new(0);
        Interpreted::poll(&mut self.channel);
        self.short_cuts.checks = self.short_cuts.checks.wrapping_add(1);
        self.short_cuts.stacks_to_check =
            STACKS_BETWEEN_CHECKS / 2 + mix(self.short_cuts.checks.into(), 0) as u32 % STACKS_BETWEEN_CHECKS;
        let has_become_busy = self.short_cuts.checks == STACKS_OF_A_BUSY_THREAD / STACKS_BETWEEN_CHECKS;
        if has_become_busy && self.short_cuts.numbers.is_none() && BUSY_THREADS.fetch_add(1, Relaxed) < MAX_BUSY_THREADS
        {
            (self.native_stack.routes, self.short_cuts.numbers) = (Routes::new(), Numbers::new());
        }
    }
}
