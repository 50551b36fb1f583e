//! Which call of a device API a thread is in.

use crate::arch::Caller;
use crate::record::Channel;
use leakline_wire::{Event, Frame, pack_text};
use std::ffi::CStr;

/// The functions of all device APIs are numbered from 1 up to at most this.
pub const MAX_FUNCTION_NUMBER: usize = 4095;

/// A call in progress. The default stands for none.
#[derive(Clone, Copy, Default)]
pub struct Entered {
    /// It is a reference to a reference so that it takes one word, since this is copied at each call.
    pub name: Option<&'static &'static CStr>,
    pub number: usize,
    pub first_argument: usize,
    /// The function that it goes on to.
    pub real: usize,
    /// See [`Caller::return_place`].
    pub return_place: usize,
}

pub struct Calls {
    innermost: Entered,
    /// Whether a driver started this thread.
    of_driver: bool,
    /// One bit for each function whose name has been sent through this thread's ring.
    named: [u64; MAX_FUNCTION_NUMBER.div_ceil(64)],
}

impl Calls {
    pub fn new() -> Calls {
        Calls { innermost: Entered::default(), of_driver: false, named: [0; MAX_FUNCTION_NUMBER.div_ceil(64)] }
    }

    pub fn begin_thread(&mut self, of_driver: bool) {
        self.innermost = Entered::default();
        self.of_driver = of_driver;
    }

    /// The number of the function that the thread is in, or 0.
    #[inline(always)]
    pub fn innermost(&self) -> u16 {
        self.innermost.number as u16
    }

    /// Whether the code that runs now works for a driver.
    pub fn in_driver(&self) -> bool {
        self.of_driver || self.innermost() != 0
    }

    pub fn is_of_driver(&self) -> bool {
        self.of_driver
    }

    /// Whether `caller` is the hook of the innermost call.
    pub fn is_entered_at(&self, caller: Caller) -> bool {
        self.innermost.return_place == caller.return_place()
    }

    /// Returns the outer call, to give to `leave`. Nothing if this is the call in progress, passed on by a loader.
    pub fn enter(&mut self, call: Entered) -> Option<Entered> {
        let outer = self.innermost;
        let looks_the_same = (outer.number, outer.first_argument) == (call.number, call.first_argument);
        // A callback that calls the same function again reaches the same loader.
        if looks_the_same && outer.real != call.real && call.return_place < outer.return_place {
            return None;
        }
        self.innermost = call;
        Some(outer)
    }

    pub fn leave(&mut self, outer: Entered) {
        self.innermost = outer;
    }

    /// The frame that stands for the call in progress. The first time, the collector is told the function's name.
    #[inline(always)]
    pub(super) fn frame(&mut self, channel: &mut Channel) -> Option<Frame> {
        let number = Some(self.innermost()).filter(|&number| number != 0)?;
        let (word, bit) = (&mut self.named[usize::from(number) / 64], 1 << (number % 64));
        if *word & bit == 0 {
            *word |= bit;
            let mut room = [0; 16];
            let text = pack_text(&[self.innermost.name?.to_bytes()], &mut room);
            channel.write(0, Event::Function { number: number.into(), text });
        }
        Some(Frame::Api(number))
    }
}
