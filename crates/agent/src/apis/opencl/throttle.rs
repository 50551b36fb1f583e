//! `--max-in-flight` for OpenCL's queues.
//!
//! A queue is *gated* while it waits for a user event that has not been set, itself or through another queue. The
//! thread that would set the event may be the one that enqueues, so a gated queue that stalls is let past the cap.

use super::calls::{handle, plain};
use super::size::Size;
use super::{dispatch, objects};
use crate::intercept::{Call, checked_read};
use crate::limits::lanes::{DOUBTFUL_STALL, LONG_STALL, Lane, SHORT_STALL};
use crate::limits::locked::{Map, empty, lock};
use crate::record::settings;
use crate::{hash, os};
use leakline_wire::{Event, Resource};
use std::mem::replace;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

#[derive(Default)]
struct Queue {
    lane: Lane,
    /// A bit for each other queue whose events it has waited for since it was last finished.
    waits_for: u64,
    /// It has waited at a gate once in vain, and is not made to again.
    has_stalled: bool,
    /// [`State::events_set`] when it was last let past the cap at a gate.
    let_through_at: Option<u64>,
    /// It has been used since it was last released, so its handle is good.
    is_held: bool,
}

struct State {
    queues: Map<usize, Queue>,
    /// The queue of each probe, and how many commands it stands for.
    probes: Map<u64, (usize, u32)>,
    /// The user events that have not been set, with a bit for each queue that waits for them.
    unset: Map<u64, u64>,
    /// For each bit, how many of those have it.
    gates: [u64; 64],
    /// How many user events have been set.
    events_set: u64,
    /// How many threads are waiting for [`PROGRESS`].
    waiters: u32,
}

static STATE: Mutex<State> =
    Mutex::new(State { queues: empty(), probes: empty(), unset: empty(), gates: [0; 64], events_set: 0, waiters: 0 });
static PROGRESS: Condvar = Condvar::new();

/// A queue's bit in the sets of queues.
/// Queues that share a bit are taken to be gated together, which can only let more through.
fn bit(queue: usize) -> usize {
    hash::place(queue, u64::BITS as usize)
}

impl State {
    fn queue(&mut self, queue: usize) -> &mut Queue {
        self.queues.entry(queue).or_default()
    }

    fn is_gated(&mut self, queue: usize) -> bool {
        let bits = self.queue(queue).waits_for | 1 << bit(queue);
        (0..64).any(|bit| bits >> bit & 1 == 1 && self.gates[bit] > 0)
    }

    fn ended(&mut self, queue: usize, count: u32) {
        let Some(state) = self.queues.get_mut(&queue) else { return };
        state.lane.ended(count);
        if state.lane.is_idle() && !state.is_held {
            self.queues.remove(&queue);
        }
        if self.waiters > 0 {
            os::keeping_errno(|| PROGRESS.notify_all());
        }
    }
}

/// A command that has been counted.
pub struct Admitted {
    queue: usize,
    /// How many commands its end stands for, or 0 if it is no probe.
    stands_for: u32,
}

/// Waits until the call's queue has room.
pub fn admit(call: &Call, cap: u32, must_probe: bool, waits: impl Iterator<Item = u64>) -> Admitted {
    let queue = call.arguments[0];
    let mut state = lock(&STATE);
    if !state.queue(queue).lane.has_room(cap) {
        drop(state);
        flush(call, queue);
        state = if call.is_in_callback() { lock(&STATE) } else { await_room(call, queue, cap) };
    }
    state.queue(queue).is_held = true;
    let stands_for = state.queue(queue).lane.admit(cap, must_probe);
    drop(state);
    for event in waits {
        note_wait(call, queue, event);
    }
    Admitted { queue, stands_for }
}

fn await_room(call: &Call, queue: usize, cap: u32) -> MutexGuard<'static, State> {
    call.note_throttled();
    let (mut state, started) = (lock(&STATE), Instant::now());
    while !state.queue(queue).lane.has_room(cap) {
        let gated = state.is_gated(queue);
        let patience = match (gated, state.queue(queue).has_stalled) {
            (true, true) => Duration::ZERO,
            (true, false) => SHORT_STALL,
            // Some drivers order the commands of different queues that share a buffer.
            _ if state.gates.iter().any(|&count| count > 0) => DOUBTFUL_STALL,
            _ => LONG_STALL,
        };
        let Some(left) = patience.checked_sub(started.elapsed()) else {
            state.queue(queue).has_stalled |= gated;
            state.queue(queue).lane.is_open = true;
            // The driver may tell late of a command from before the gate. That closes the lane, but the wait is the
            // same.
            let events_set = Some(state.events_set);
            let is_same_wait = gated && replace(&mut state.queue(queue).let_through_at, events_set) == events_set;
            if !is_same_wait {
                call.send(Event::LetThrough { gated });
            }
            break;
        };
        state.waiters += 1;
        let woken = os::keeping_errno(|| PROGRESS.wait_timeout(state, left.min(SHORT_STALL)));
        state = woken.unwrap_or_else(PoisonError::into_inner).0;
        state.waiters -= 1;
    }
    state
}

/// Until it is flushed, a queue need not run anything.
fn flush(call: &Call, queue: usize) {
    if let Some(function) = dispatch::sibling(call, queue, c"clFlush") {
        // SAFETY: this is the signature of `clFlush`. The queue is the call's own, or one that the program still holds.
        unsafe { std::mem::transmute::<usize, extern "C" fn(usize) -> i32>(function)(queue) };
    }
}

/// Notes that a queue waits for an event: a user event that gates it, or a command of another queue.
fn note_wait(call: &Call, queue: usize, event: u64) {
    let mut state = lock(&STATE);
    if let Some(waiting) = state.unset.get_mut(&event) {
        let is_new = *waiting & 1 << bit(queue) == 0;
        *waiting |= 1 << bit(queue);
        state.gates[bit(queue)] += u64::from(is_new);
        return;
    }
    drop(state);
    let Some(other) = queue_of(call, event as usize).filter(|&other| other != queue) else { return };
    let mut state = lock(&STATE);
    let Some(&Queue { waits_for, is_held, .. }) = state.queues.get(&other) else { return };
    state.queue(queue).waits_for |= waits_for | 1 << bit(other);
    drop(state);
    if is_held {
        flush(call, other);
    }
}

fn queue_of(call: &Call, event: usize) -> Option<usize> {
    const CL_EVENT_COMMAND_QUEUE: u32 = 0x11d0;
    // No driver has accepted the event yet, and a loader would follow it without a check.
    checked_read::<usize>(event)?;
    let [queue] = objects::info(call, c"clGetEventInfo", event, CL_EVENT_COMMAND_QUEUE)?;
    Some(queue as usize)
}

impl Admitted {
    pub fn is_probe(&self) -> bool {
        self.stands_for > 0
    }

    /// The command is in the driver. If it is a probe, [`completed`] will be called with its number.
    pub fn enqueued(self, command: u64) {
        let mut state = lock(&STATE);
        match self.stands_for {
            0 => state.queue(self.queue).lane.enqueued(),
            count => _ = state.probes.insert(command, (self.queue, count)),
        }
    }

    /// The command has ended, has failed, or can't be followed.
    pub fn ended(self) {
        lock(&STATE).ended(self.queue, self.stands_for.max(1));
    }
}

/// A command that has had a callback has ended.
pub fn completed(command: u64) {
    if settings::max_in_flight().is_none() {
        return;
    }
    let mut state = lock(&STATE);
    if let Some((queue, count)) = state.probes.remove(&command) {
        state.ended(queue, count);
    }
}

/// Runs a call that waits for all of a queue.
pub fn finishing(queue: usize, finish: impl FnOnce() -> usize) -> usize {
    if settings::max_in_flight().is_none() {
        return finish();
    }
    let count = lock(&STATE).queue(queue).lane.take_unprobed();
    let status = finish();
    let mut state = lock(&STATE);
    state.queue(queue).waits_for = 0;
    state.ended(queue, count);
    status
}

pub fn release_queue(call: &mut Call) -> usize {
    if settings::max_in_flight().is_some() {
        let (mut state, queue) = (lock(&STATE), call.arguments[0]);
        state.queue(queue).is_held = false;
        state.ended(queue, 0);
    }
    objects::release(call, (0, Resource::ClCommandQueue))
}

pub fn create_user_event(call: &mut Call) -> usize {
    let event = objects::create(call, Resource::ClEvent, &[(0, Resource::ClContext)], Size::None);
    if settings::max_in_flight().is_some() && event != 0 {
        forget(event);
        lock(&STATE).unset.insert(event as u64, 0);
    }
    event
}

pub fn set_user_event(call: &mut Call) -> usize {
    let (event, is_error) = (call.arguments[0], (call.arguments[1] as i32) < 0);
    if settings::max_in_flight().is_some() {
        if is_error {
            give_up_behind(event);
        }
        forget(event);
    }
    let status = plain(call, &[(0, Resource::ClEvent)]);
    if is_error && status as i32 == 0 {
        call.send(Event::Aborted { event: handle(call, (0, Resource::ClEvent)) });
    }
    status
}

/// Stops counting the commands of the queues that wait for a user event which fails, since no callback may come.
fn give_up_behind(event: usize) {
    let mut state = lock(&STATE);
    let gated = state.unset.get(&(event as u64)).copied().unwrap_or(0);
    let is_behind =
        |(&handle, queue): (&usize, &Queue)| ((queue.waits_for | 1 << bit(handle)) & gated != 0).then_some(handle);
    for queue in state.queues.iter().filter_map(is_behind).collect::<Vec<_>>() {
        let probed: u32 = state.probes.extract_if(|_, probe| probe.0 == queue).map(|(_, (_, count))| count).sum();
        let unprobed = state.queue(queue).lane.take_unprobed();
        state.ended(queue, probed + unprobed);
    }
}

/// Opens the gates of a user event.
fn forget(event: usize) {
    let mut state = lock(&STATE);
    let Some(bits) = state.unset.remove(&(event as u64)) else { return };
    state.events_set += 1;
    for (bit, gates) in state.gates.iter_mut().enumerate() {
        *gates -= bits >> bit & 1;
    }
}
