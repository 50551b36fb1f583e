//! The state of one thread.

use super::parts::{AllParts, Holds, Interpreted, Part};
use crate::arch::Caller;
use crate::os::{self, lasting};
use crate::record::session::{self, Session};
use crate::record::{Channel, ONE_ORDER, Skipping};
use crate::stack::{Calls, Interpreter, NativeStack, Numbers, Reach, Routes};
use leakline_wire::frame::{at, mix};
use leakline_wire::ring::Storm;
use leakline_wire::sampling::Sampler;
use leakline_wire::session::Image;
use leakline_wire::{Event, pack_text};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

/// A longer list or text is cut short, so that any event fits into a ring.
const SCRATCH_WORDS: usize = 1024;
/// A thread is *busy* once it has taken so many stacks. It then gets [`Routes`] and [`Numbers`].
const STACKS_OF_A_BUSY_THREAD: u32 = 512;
/// Those take up to 4.3 MiB, so no more threads of a process get them.
const MAX_BUSY_THREADS: u32 = 64;
/// About once in so many stacks, the interpreter is polled and no frame is taken on trust. The interval varies, so as not
/// to keep step with a loop.
const STACKS_BETWEEN_CHECKS: u32 = 32;
/// The stack of a block of this size or more is never taken at a glance.
const LARGE_BYTES: usize = 4096;

pub struct Thread {
    pub channel: Channel,
    pub native_stack: NativeStack,
    interpreted: Interpreted,
    numbers: Option<Numbers>,
    /// How many stacks it will take before the next check, and how many checks it has had.
    stacks_to_check: u32,
    checks: u32,
    /// Blocks below this size may have their stacks taken at a glance.
    glanced_bytes: usize,
    pub calls: Calls,
    pub sampler: Sampler,
    pub skipping: Skipping,
    /// Room for the list of handles or the text of one event.
    pub scratch: &'static mut [u64],
    parts: AllParts,
}

fn glanced_bytes(session: &Session) -> usize {
    if session.header.exact_stacks.load(Relaxed) == 0 { LARGE_BYTES } else { 0 }
}

impl Thread {
    pub(super) fn new(session: &'static Session, image: Image) -> Option<Thread> {
        // The ring comes last, since one that has been claimed can't be given back.
        Some(Thread {
            native_stack: NativeStack::new()?,
            interpreted: Interpreted::new()?,
            numbers: None,
            stacks_to_check: 0,
            checks: 0,
            glanced_bytes: glanced_bytes(session),
            scratch: lasting::words(SCRATCH_WORDS)?,
            parts: Part::new()?,
            channel: Channel::new(session, session.new_ring(image)?),
            calls: Calls::new(),
            sampler: Sampler::new(session.new_seed(image)),
            skipping: Skipping::new(session),
        })
    }

    /// The buffers stay, so that a program which is attached to again and again does not grow.
    pub(super) fn move_to_session(&mut self, session: &'static Session, image: Image) -> Option<()> {
        self.channel = Channel::new(session, session.new_ring(image)?);
        (self.calls, self.skipping) = (Calls::new(), Skipping::new(session));
        self.numbers.iter_mut().for_each(Numbers::forget);
        self.glanced_bytes = glanced_bytes(session);
        self.interpreted.move_to_new_session();
        self.parts.move_to_new_session();
        Some(())
    }

    pub(super) fn move_to_this_thread(&mut self) {
        self.native_stack.move_to_this_thread();
        self.interpreted.move_to_this_thread();
        self.parts.move_to_this_thread();
    }

    /// The thread's [`Part`] of this type.
    #[inline(always)]
    pub fn part<P>(&mut self) -> &mut P
    where
        AllParts: Holds<P>,
    {
        self.parts.part()
    }

    /// Tells the collector whose thread writes from here on.
    pub fn begin(&mut self, of_driver: bool) {
        self.calls.begin_thread(of_driver);
        let (id, stack_top, descriptor) = (os::thread_id().into(), os::stack_top() as u64, os::thread_pointer() as u64);
        self.skipping.thread_id = id;
        self.channel.send(ONE_ORDER, 0, Event::Thread { id, of_driver, stack_top, descriptor });
    }

    /// Tells the collector which program this image runs, and which image it was forked from.
    pub(super) fn describe_program(&mut self, image: Image, is_late: bool) {
        // A forked child inherits its parent's values, and an exec starts them at zero.
        static LAST_IMAGE: AtomicU32 = AtomicU32::new(0);
        static LAST_PID: AtomicU32 = AtomicU32::new(0);
        static LAST_SESSION: AtomicUsize = AtomicUsize::new(0);
        let session = session::joined().map_or(0, |session| &raw const *session as usize);
        let (last_image, parent) = (LAST_IMAGE.swap(image.number, Relaxed), LAST_PID.swap(image.pid, Relaxed).into());
        let forked_from = if LAST_SESSION.swap(session, Relaxed) == session { last_image.into() } else { 0 };
        if is_late {
            self.channel.write(0, Event::Late {});
        }
        let Some(mut room) = os::Pages::bytes(2 * os::MAX_PATH_BYTES) else { return };
        let text = pack_text(&[os::program_path(&mut room)], self.scratch);
        self.channel.write(0, Event::Program { forked_from, parent, text });
        self.channel.write(0, Event::Allocators { addresses: os::allocators::addresses() });
        Interpreted::announce(&mut self.channel);
    }

    /// Takes this thread's stacks, and returns what tells the collector that an event happens [`at`] them. `caller` is
    /// the top of the native one.
    #[inline(always)]
    pub fn stack(&mut self, caller: Caller) -> u32 {
        self.take_stacks(caller, Reach::All, false)
    }

    /// As [`Thread::stack`], for a heap block. Only those may have their stacks guessed.
    #[inline(always)]
    pub fn stack_of_block(&mut self, bytes: usize, caller: Caller) -> u32 {
        let storm = self.channel.storm();
        let reach = if storm != Storm::None && self.interpreted.is_active() { Reach::InStorm } else { Reach::All };
        if storm == Storm::InThread {
            return self.skip_or_tell(caller, reach, bytes);
        }
        self.take_stacks(caller, reach, bytes < self.glanced_bytes)
    }

    #[inline(never)]
    fn take_stacks(&mut self, caller: Caller, reach: Reach, may_glance: bool) -> u32 {
        let is_check_due = self.count_stack();
        let mut glances = may_glance && self.numbers.as_mut().is_some_and(|all| all.sequence.is_worth_a_glance());
        let mut glanced = None;
        // After a glance that is not trusted, this goes round once more for a full look.
        let (stacks, hash) = loop {
            let (stacks, hash) = self.look(caller, if glances { Reach::Glance } else { reach });
            let Some(Numbers { sequence, .. }) = &mut self.numbers else { break (stacks, hash) };
            if !glances {
                glanced.into_iter().for_each(|glanced| sequence.check_glance(glanced == hash));
                break (stacks, hash);
            }
            if !is_check_due && let Some(number) = sequence.step_on_trust(hash) {
                return at::FIRST_NUMBER + u32::from(number);
            }
            (glances, glanced) = (false, Some(hash));
        };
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
        Some(at::FIRST_NUMBER + u32::from(self.numbers.as_mut()?.arrive_at(hash)?))
    }

    fn tell_and_number(&mut self, stacks: u32, hash: u64) -> u32 {
        self.tell(stacks);
        if let Some(number) = self.numbers.as_mut().and_then(|numbers| numbers.visit(hash)) {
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
        let is_due = self.stacks_to_check == 0;
        if is_due {
            self.check();
        }
        self.stacks_to_check -= 1;
        is_due
    }

    #[inline(never)]
    fn check(&mut self) {
        static BUSY_THREADS: AtomicU32 = AtomicU32::new(0);
        Interpreted::poll(&mut self.channel);
        self.checks = self.checks.wrapping_add(1);
        self.stacks_to_check = STACKS_BETWEEN_CHECKS / 2 + mix(self.checks.into(), 0) as u32 % STACKS_BETWEEN_CHECKS;
        let has_become_busy = self.checks == STACKS_OF_A_BUSY_THREAD / STACKS_BETWEEN_CHECKS;
        if has_become_busy && self.numbers.is_none() && BUSY_THREADS.fetch_add(1, Relaxed) < MAX_BUSY_THREADS {
            (self.native_stack.routes, self.numbers) = (Routes::new(), Numbers::new());
        }
    }
}
