//! Sends the events of a device call, and shows them to the limits.

use super::api::apis;
use super::call::Call;
use crate::arch::Caller;
use crate::limits::budget::{self, Reserved, Rule};
use crate::record::ONE_ORDER;
use crate::thread::{self, Thread};
use leakline_wire::{Event, Handle, Resource};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

impl Call<'_> {
    /// Sends events that happen at this call's stack.
    pub fn record(&self, work: impl FnOnce(&mut Recorder)) {
        Recorder::at(self.caller(), work);
    }

    /// Sends one event that happens at this call's stack.
    #[inline(always)]
    pub fn send(&self, event: Event) {
        self.record(|recorder| recorder.send(event));
    }

    /// Makes a call that gives up a reference to `handle`. `is_done` says from its status whether it did.
    pub fn releasing(&self, handle: Handle, is_done: impl FnOnce(i32) -> bool) -> usize {
        let release = Release::begin(self, handle);
        let status = self.forward();
        release.end(is_done(status as i32));
        status
    }

    /// Sets device memory aside for this call, as [`budget::reserve`] does. If there is no room the collector is told,
    /// and the handler must fail the call as a full device would.
    pub fn reserve(&self, bytes: u64, patience_ms: u32) -> Option<Reserved> {
        let reserved = budget::reserve(bytes, patience_ms);
        if reserved.is_none() {
            self.send(Event::OverBudget {});
        }
        reserved
    }

    /// Tells the collector of the first call that `--max-in-flight` holds up.
    pub fn note_throttled(&self) {
        static HAS_TOLD: AtomicBool = AtomicBool::new(false);
        if !HAS_TOLD.swap(true, Relaxed) {
            self.send(Event::Throttled {});
        }
    }
}

/// A reference that a call is giving up. It is told of first, since the handle can be given out again before the call
/// returns, and counts as gone only if the call succeeds.
#[must_use]
pub struct Release {
    handle: Handle,
    in_budget: Option<budget::Serial>,
}

impl Release {
    pub fn begin(call: &Call, handle: Handle) -> Release {
        call.send(Event::Releasing { handle });
        Release { handle, in_budget: budget::is_set().then(|| budget::serial_of(handle)).flatten() }
    }

    pub fn end(self, succeeded: bool) {
        if let Some(serial) = self.in_budget.filter(|_| succeeded) {
            budget::released(self.handle, serial);
        }
        thread::send(Event::Outcome { key: self.handle.word(), succeeded });
    }
}

/// Sends the events of one device call.
pub struct Recorder<'a> {
    thread: &'a mut Thread,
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
            budget::follow(event, budget_rule);
        }
        self.thread.channel.send(ONE_ORDER, self.stack, event);
    }

    /// Sends an event with as many of `handles` as it can carry.
    #[inline(always)]
    pub fn send_with_list(&mut self, handles: impl Iterator<Item = Handle>, event: impl FnOnce(&[u64]) -> Event) {
        let mut count = 0;
        for (place, handle) in self.thread.scratch.iter_mut().zip(handles) {
            *place = handle.word();
            count += 1;
        }
        self.thread.channel.send(ONE_ORDER, self.stack, event(&self.thread.scratch[..count]));
    }
}

fn budget_rule(resource: Resource) -> Rule {
    apis().find_map(|api| api.budget_rule(resource)).unwrap_or(Rule::usual(resource))
}
