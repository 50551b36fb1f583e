//! The state of one thread.

use super::parts::{AllParts, Holds, Interpreted, Part};
use super::short_cuts::ShortCuts;
use crate::os::{self, lasting};
use crate::record::session::{self, Session};
use crate::record::{Channel, ONE_ORDER, Skipping};
use crate::stack::{Calls, Interpreter, NativeStack};
use leakline_wire::sampling::Sampler;
use leakline_wire::session::Image;
use leakline_wire::{Event, pack_text};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

/// A longer list or text is cut short, so that any event fits into a ring.
const SCRATCH_WORDS: usize = 1024;

pub struct Thread {
    pub channel: Channel,
    pub native_stack: NativeStack,
    pub(super) interpreted: Interpreted,
    pub(super) short_cuts: ShortCuts,
    pub calls: Calls,
    pub sampler: Sampler,
    pub skipping: Skipping,
    /// Room for the list of handles or the text of one event.
    pub scratch: &'static mut [u64],
    parts: AllParts,
}

impl Thread {
    pub(super) fn new(session: &'static Session, image: Image) -> Option<Thread> {
        // The ring comes last, since one that has been claimed can't be given back.
        Some(Thread {
            native_stack: NativeStack::new()?,
            interpreted: Interpreted::new()?,
            short_cuts: ShortCuts::new(session),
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
        self.short_cuts.move_to_session(session);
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
}
