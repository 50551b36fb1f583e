//! What each thread has to itself, and the guard that keeps hooks from recording inside one another.
//!
//! Hooks still fire after a thread's destructors have run, so a thread never gives its state back. A new thread
//! takes over that of one which the kernel says has ended.

use crate::channel::{Channel, ONE_ORDER};
use crate::hook::{Caller, Calls};
use crate::os::{self, lasting, tls};
use crate::process::{self, Current};
use crate::shield;
use crate::skipping::Skipping;
use crate::stack::Stacks;
use leakline_wire::frame::at;
use leakline_wire::ring::Storm;
use leakline_wire::sampling::Sampler;
use leakline_wire::session::Image;
use leakline_wire::{Event, Gap};
use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};

/// The thread's word is its seat's address, plus this while a guard is held.
const BUSY: usize = 1;
/// How many seats a new thread tries before it makes its own.
const SEATS_TRIED: usize = 8;

pub struct Thread {
    pub channel: Channel,
    pub stacks: Stacks,
    pub calls: Calls,
    pub sampler: Sampler,
    pub skipping: Skipping,
    python: crate::python::Frames,
    pub delayed_frees: crate::python::DelayedFrees,
    pub opencl: crate::opencl::Queues,
    pub cuda: crate::cuda::Streams,
    /// The environment of the last child that needed a changed one. A vfork child can't free it after exec.
    pub child_environment: Option<os::Pages<u64>>,
}

/// A thread's state, in a list that only grows.
pub struct Seat {
    image: u32,
    current: &'static Current,
    thread_id: AtomicU32,
    next: AtomicPtr<Seat>,
    /// In the list's first seat: where the last search for a free seat stopped.
    cursor: AtomicPtr<Seat>,
    thread: UnsafeCell<Thread>,
}

/// Proof that this thread is watched and is not recording already. While it is held, hooks pass calls straight on.
pub struct Guard(&'static Seat);

impl Guard {
    #[inline(always)]
    pub fn take() -> Option<Guard> {
        let word = tls::get();
        if word & BUSY != 0 {
            return None;
        }
        // SAFETY: the word is zero or the address of a seat, and seats are never freed.
        match unsafe { (word as *const Seat).as_ref() } {
            Some(seat) if seat.current.image.load(Relaxed) == seat.image => {
                tls::set(word | BUSY);
                Some(Guard(seat))
            }
            _ => Guard::take_seat(),
        }
    }

    /// The first hook of a thread, or the first after a fork.
    #[cold]
    fn take_seat() -> Option<Guard> {
        // SAFETY: as in `take`. After a fork, the parent's seat is a copy that nobody else uses.
        let of_driver =
            unsafe { (tls::get() as *const Seat).as_ref().is_some_and(|old| (*old.thread.get()).calls.in_driver()) };
        tls::set(BUSY);
        let Some(session) = shield::own(process::session).flatten() else {
            tls::set(0);
            return None;
        };
        let Some(seat) = shield::own(|| Seat::find(session)).flatten() else {
            // The word stays busy: this thread does not try again.
            process::report(Gap::LostEvents);
            return None;
        };
        tls::set(&raw const *seat as usize | BUSY);
        let mut guard = Guard(seat);
        guard.with(|thread| {
            thread.stacks.move_to_this_thread();
            thread.python.move_to_this_thread();
            thread.begin(of_driver);
            if std::ptr::eq(session.current.seats.load(Acquire), seat) {
                thread.name_program(session.image());
            }
        });
        Some(guard)
    }

    /// Runs `work` on the thread's state. A panic in it ends the watching, and not the program.
    #[inline(always)]
    pub fn with<T>(&mut self, work: impl FnOnce(&mut Thread) -> T) -> Option<T> {
        // SAFETY: only the seat's thread makes a guard for it, and only one at a time.
        let thread = unsafe { &mut *self.0.thread.get() };
        shield::own(|| work(thread))
    }
}

impl Drop for Guard {
    #[inline(always)]
    fn drop(&mut self) {
        tls::set(&raw const *self.0 as usize);
    }
}

/// Runs `work` on this thread's state, if it is watched and is not recording already.
#[inline(always)]
pub fn with<T>(work: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    Guard::take()?.with(work)
}

impl Thread {
    /// Tells the collector whose thread writes from here on.
    pub fn begin(&mut self, of_driver: bool) {
        self.calls.begin_thread(of_driver);
        let (id, stack_top, descriptor) = (os::thread_id().into(), os::stack_top() as u64, os::thread_pointer() as u64);
        self.skipping.thread_id = id;
        self.channel.send(ONE_ORDER, 0, Event::Thread { id, of_driver, stack_top, descriptor });
    }

    fn name_program(&mut self, image: Image) {
        /// A fork keeps them, and an exec does not.
        static LAST_IMAGE: AtomicU32 = AtomicU32::new(0);
        static LAST_PID: AtomicU32 = AtomicU32::new(0);
        let (forked_from, parent) =
            (LAST_IMAGE.swap(image.number, Relaxed).into(), LAST_PID.swap(image.pid, Relaxed).into());
        let Some(mut room) = os::Pages::bytes(2 * libc::PATH_MAX as usize) else { return };
        let path = os::module::program_path(&mut room);
        self.channel.write(
            0,
            Event::Program { forked_from, parent, text: leakline_wire::pack_text(&[path], self.calls.scratch) },
        );
        self.channel.write(0, Event::Allocators { addresses: crate::heap::allocators() });
        crate::python::announce(&mut self.channel);
    }

    /// Brings the collector's copies of this thread's stacks up to date. `caller` is the top of the native one.
    /// Returns which of them the next event happens [`at`].
    #[inline(always)]
    pub fn stack(&mut self, caller: Caller) -> u32 {
        self.update_stacks(caller, Storm::None, usize::MAX)
    }

    /// As [`Thread::stack`], for a heap block. Only those may have their stacks guessed, and only in a storm.
    #[inline(always)]
    pub fn stack_of_block(&mut self, bytes: usize, caller: Caller) -> u32 {
        self.update_stacks(caller, self.channel.storm(), bytes)
    }

    #[inline(always)]
    fn update_stacks(&mut self, caller: Caller, storm: Storm, bytes: usize) -> u32 {
        let reach = crate::stack::reach(storm != Storm::None && self.python.is_active());
        if self.python.update(reach, &mut self.channel) && !self.calls.in_driver() {
            return at::PYTHON_STACK;
        }
        // Inside a device call, the memory is another's.
        let may_skip =
            storm == Storm::InThread && self.python.is_far_from_python() && self.stacks.is_in_same_call(&self.calls);
        if may_skip && self.skipping.skips(bytes) {
            return at::SKIPPED_STACK;
        }
        self.stacks.update(caller, reach, &mut self.calls, &mut self.channel);
        at::BOTH_STACKS
    }
}

impl Seat {
    fn find(session: &'static process::Session) -> Option<&'static Seat> {
        let (image, thread_id, seats) = (session.image(), os::thread_id(), &session.current.seats);
        let follow = |link: &AtomicPtr<Seat>| {
            // SAFETY: links are null or lead to seats, which are never freed.
            unsafe { link.load(Acquire).as_ref() }
        };
        if let Some(first) = follow(seats) {
            let mut seat = follow(&first.cursor).unwrap_or(first);
            for _ in 0..SEATS_TRIED {
                let last = seat.thread_id.load(Acquire);
                if os::thread_has_ended(image.pid, last)
                    && seat.thread_id.compare_exchange(last, thread_id, AcqRel, Relaxed).is_ok()
                {
                    return Some(seat);
                }
                seat = follow(&seat.next).unwrap_or(first);
                first.cursor.store((&raw const *seat).cast_mut(), Release);
            }
        }
        let (stacks, calls, python) = (Stacks::new()?, Calls::new()?, crate::python::Frames::new()?);
        let channel = Channel::new(session, session.new_ring(image)?);
        let seat: &Seat = lasting::keep(Seat {
            image: image.number,
            current: session.current,
            thread_id: thread_id.into(),
            next: AtomicPtr::default(),
            cursor: AtomicPtr::default(),
            thread: Thread {
                channel,
                stacks,
                calls,
                sampler: Sampler::new(session.new_seed(image)),
                skipping: Skipping::new(session),
                python,
                delayed_frees: Default::default(),
                opencl: Default::default(),
                cuda: Default::default(),
                child_environment: None,
            }
            .into(),
        })?;
        // The first seat stays first, and later ones go right behind it.
        let address = (&raw const *seat).cast_mut();
        if seats.compare_exchange(std::ptr::null_mut(), address, AcqRel, Acquire).is_err() {
            let _ = follow(seats)?.next.fetch_update(AcqRel, Acquire, |second| {
                seat.next.store(second, Release);
                Some(address)
            });
        }
        Some(seat)
    }
}
