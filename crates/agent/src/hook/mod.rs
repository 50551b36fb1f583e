//! How calls reach the agent, and how they go on from there.
//!
//! Device APIs are described by tables of [`Function`]s. A call arrives through an exported name, whose target is
//! found by [`resolve`], or through a [`stub`] that [`lookup`] handed out in place of a function pointer.
//! Plugins that the loader binds past the agent are dealt with in [`deep`].

mod calls;
pub mod deep;
mod entry;
mod lookup;
mod resolve;
pub mod stub;
mod table;

pub use calls::Calls;
pub use entry::{Arguments, Caller, Jump, Saved, is_in_entry_code, save_and_call};
pub(crate) use entry::{before, enter_with_caller, enter_with_saved};
pub use resolve::real;
pub(crate) use table::function_table;

use crate::channel::ONE_ORDER;
use crate::limits::budget;
use crate::{shield, thread};
use leakline_wire::{Event, Handle};
use std::cell::Cell;
use std::ffi::CStr;

/// One function of a device API.
pub struct Function {
    pub name: &'static CStr,
    pub arity: usize,
    /// Its place in the table of all functions, plus one.
    pub number: u16,
    /// Records the call and makes it.
    pub watch: fn(&mut Call) -> usize,
}

/// A call of a device API, on its way through the agent.
pub struct Call {
    pub function: &'static Function,
    pub arguments: Arguments,
    /// The function that the program meant to call.
    pub real: usize,
    /// Whether it was made inside another device call.
    pub nested: bool,
    caller: Caller,
    /// What the real function returned, once it has.
    result: Cell<Option<usize>>,
}

impl Call {
    /// Makes the real call. The thread's guard is not held, so what the driver allocates is recorded.
    pub fn forward(&self) -> usize {
        // SAFETY: `real` is the function that these arguments were meant for.
        let result = unsafe { self.arguments.call(self.real) };
        self.result.set(Some(result));
        result
    }

    /// Makes a call that gives up a reference to `handle`. `is_done` says from its status whether it did.
    pub fn releasing(&self, handle: Handle, is_done: impl FnOnce(i32) -> bool) -> usize {
        let release = Release::begin(self, handle);
        let status = self.forward();
        release.end(is_done(status as i32));
        status
    }

    /// Whether it is a callback's, which a driver is waiting for, and so must not be made to wait for the driver.
    pub fn is_in_callback(&self) -> bool {
        self.nested || thread::with(|thread| thread.calls.is_of_driver()) != Some(false)
    }

    /// Sends events that happen at this call's stack.
    pub fn record(&self, work: impl FnOnce(&mut Recorder)) {
        Recorder::at(self.caller, work);
    }

    pub fn caller(&self) -> Caller {
        self.caller
    }
}

/// A reference that a call is giving up. It is told of first, since the handle can be given out again before the call
/// returns, and counts as gone only if the call succeeds.
#[must_use]
pub struct Release {
    handle: Handle,
    in_budget: Option<budget::Birth>,
}

impl Release {
    pub fn begin(call: &Call, handle: Handle) -> Release {
        call.record(|recorder| recorder.send(Event::Releasing { handle }));
        Release { handle, in_budget: budget::is_set().then(|| budget::birth_of(handle)).flatten() }
    }

    pub fn end(self, succeeded: bool) {
        if let Some(birth) = self.in_budget.filter(|_| succeeded) {
            budget::released(self.handle, birth);
        }
        thread::with(|thread| thread.channel.send(ONE_ORDER, 0, Event::Outcome { key: self.handle.word(), succeeded }));
    }
}

/// Sends the events of one device call.
pub struct Recorder<'a> {
    pub thread: &'a mut thread::Thread,
    stack: u32,
}

impl Recorder<'_> {
    /// Sends events that happen at the stack of `caller`, which must be a hook that this thread is in.
    #[inline(always)]
    pub fn at(caller: Caller, work: impl FnOnce(&mut Recorder)) {
        thread::with(|thread| {
            let stack = thread.stack(caller);
            work(&mut Recorder { thread, stack });
        });
    }

    #[inline(always)]
    pub fn send(&mut self, event: Event) {
        if budget::is_set() {
            budget::follow(event);
        }
        self.thread.channel.send(ONE_ORDER, self.stack, event);
    }

    /// Sends an event whose list is the first `count` words of the thread's scratch room.
    pub fn send_from_scratch(&mut self, count: usize, event: impl FnOnce(&[u64]) -> Event) {
        self.thread.channel.send(ONE_ORDER, self.stack, event(&self.thread.calls.scratch[..count]));
    }
}

/// The function of this name in any device API.
fn function_named(name: &CStr) -> Option<&'static Function> {
    let apis = [crate::opencl::function_named, crate::cuda::function_named, crate::unwatched::function_named];
    apis.iter().find_map(|function_named| function_named(name))
}

/// Handles a call that came in through an exported name.
pub extern "C-unwind" fn exported(saved: &Saved, function: &'static Function) -> usize {
    match resolve::real(function, saved.caller()) {
        Some(real) => pass(saved, function, real),
        None => resolve::missing(function),
    }
}

fn pass(saved: &Saved, function: &'static Function, real: usize) -> usize {
    // All six registers go on, in case a later version of the function takes more than its row knows of.
    let arguments = saved.arguments(function.arity.max(6));
    let mut call = Call { function, arguments, real, nested: false, caller: saved.caller(), result: Cell::new(None) };
    // A loader that passes a call to another loader must not have it counted twice.
    let Some(outer) = thread::with(|thread| thread.calls.enter(&call)).flatten() else { return call.forward() };
    // Also runs when a callback throws through the driver.
    struct Leave(calls::Entered);
    impl Drop for Leave {
        fn drop(&mut self) {
            thread::with(|thread| thread.calls.leave(self.0));
        }
    }
    call.nested = outer.is_some();
    let _leave = Leave(outer);
    let result = shield::around_call(|| (function.watch)(&mut call));
    // After a panic, the program gets the result of its call, which is made now if it has not been.
    // SAFETY: `real` is the function that these arguments were meant for.
    result.or(call.result.get()).unwrap_or_else(|| unsafe { arguments.call(real) })
}
