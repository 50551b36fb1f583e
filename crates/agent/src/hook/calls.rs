//! Which device call a thread is in.

use super::{Call, Caller, Function, deep, resolve};
use crate::channel::Channel;
use crate::os::lasting;
use leakline_wire::{Event, Frame, pack_text};

/// The innermost device call in progress.
#[derive(Clone, Copy, Default)]
pub struct Entered {
    function: Option<&'static Function>,
    first_argument: usize,
    real: usize,
    sp: usize,
}

impl Entered {
    pub fn is_some(&self) -> bool {
        self.function.is_some()
    }
}

pub struct Calls {
    entered: Entered,
    number: u16,
    /// Whether a driver started this thread.
    of_driver: bool,
    /// One bit for each function whose name this ring has sent.
    named: [u64; 16],
    pub(super) resolved: resolve::Cache,
    pub(super) deep_request: Option<deep::Request>,
    /// Room for a list of handles or a text.
    pub scratch: &'static mut [u64],
}

impl Calls {
    pub fn new() -> Option<Calls> {
        let (resolved, scratch) = (resolve::Cache::new()?, lasting::words(1024)?);
        Some(Calls {
            entered: Entered::default(),
            number: 0,
            of_driver: false,
            named: [0; 16],
            resolved,
            deep_request: None,
            scratch,
        })
    }

    pub fn begin_thread(&mut self, of_driver: bool) {
        self.leave(Entered::default());
        self.of_driver = of_driver;
    }

    /// The number of the function that the thread is in, or 0.
    #[inline(always)]
    pub fn innermost(&self) -> u16 {
        self.number
    }

    /// Whether the code that runs now works for a driver.
    pub fn in_driver(&self) -> bool {
        self.of_driver || self.number != 0
    }

    pub fn is_of_driver(&self) -> bool {
        self.of_driver
    }

    pub fn is_entered_at(&self, caller: Caller) -> bool {
        self.entered.sp == caller.sp
    }

    /// Returns what to give to `leave`, or nothing if this is the call in progress, passed on by a loader.
    pub(super) fn enter(&mut self, call: &Call) -> Option<Entered> {
        let (outer, sp) = (self.entered, call.caller.sp);
        let first_argument = call.arguments.0[0];
        let is_same = self.number == call.function.number && outer.first_argument == first_argument;
        // A callback that calls the same function again reaches the same loader.
        if is_same && outer.real != call.real && sp < outer.sp {
            return None;
        }
        self.leave(Entered { function: Some(call.function), first_argument, real: call.real, sp });
        Some(outer)
    }

    pub(super) fn leave(&mut self, outer: Entered) {
        self.entered = outer;
        self.number = outer.function.map_or(0, |function| function.number);
    }

    /// The frame that stands for the call in progress.
    #[inline(always)]
    pub fn frame(&mut self, channel: &mut Channel) -> Option<Frame> {
        let function = self.entered.function?;
        let (word, bit) = (&mut self.named[usize::from(function.number) / 64], 1 << (function.number % 64));
        if *word & bit == 0 {
            *word |= bit;
            let mut text = [0; 8];
            let text = pack_text(&[function.name.to_bytes()], &mut text);
            channel.write(0, Event::Function { number: function.number.into(), text });
        }
        Some(Frame::Api(function.number))
    }
}
