//! Commands, from their enqueue to their end.
//!
//! Most ends are known for free, from `clFinish`, blocking calls and waits. When a queue goes on without those,
//! one command in [`PROBE_EVERY`] gets a callback. In a queue that keeps its order that covers the earlier ones.

use super::calls::{Use, announce, forward_with_status, handle, plain, succeeded};
use super::size::Size;
use super::{dispatch, objects, throttle};
use crate::hash;
use crate::intercept::{Call, Release};
use crate::record::{ONE_ORDER, settings, shield};
use crate::thread::{self, Part};
use leakline_wire::{CommandFlags, Event, Handle, ObjectFlags, Resource};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

const PROBE_EVERY: u32 = 16;
const QUEUE: Use = (0, Resource::ClCommandQueue);

static COMMANDS: AtomicU64 = AtomicU64::new(1);
/// A new queue may have the handle of an old one, so what threads know about queues holds only until the next.
static QUEUES_MADE: AtomicU64 = AtomicU64::new(0);

/// What a thread knows about the queues that it used lately.
#[derive(Default)]
pub struct Queues([Queue; 32]);

#[derive(Clone, Copy, Default)]
struct Queue {
    handle: usize,
    queues_made: u64,
    unordered: bool,
    unconfirmed: u32,
}

impl Part for Queues {
    fn new() -> Option<Queues> {
        Some(Queues::default())
    }

    /// The counts go on, so that a queue which is fed by many brief threads gets its callbacks too.
    fn move_to_this_thread(&mut self) {}
}

impl Queues {
    fn place(&mut self, handle: usize) -> &mut Queue {
        &mut self.0[hash::place(handle, self.0.len())]
    }
}

/// What kind of enqueue a function is. Unless said otherwise it ends with a wait list and an event.
#[derive(Clone, Copy)]
pub struct Enqueue {
    /// The objects that the command keeps alive.
    pub keeps: &'static [Use],
    /// The argument that says whether the call blocks.
    pub blocking: Option<usize>,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Plain,
    Launch,
    /// Returns a pointer, and has a status after the event.
    Map,
    /// Gives back the pointer in the third argument.
    Unmap,
    /// Frees the shared pointers listed in the third argument, unless the fourth is a callback that does.
    FreeShared,
    /// `clEnqueueMarker`, which has no wait list.
    OldMarker,
    /// Takes a list of queues in place of one, and so is known only by its event.
    CommandBuffer,
}

pub fn create_queue(call: &mut Call) -> usize {
    QUEUES_MADE.fetch_add(1, Relaxed);
    objects::create(call, Resource::ClCommandQueue, &[(0, Resource::ClContext)], Size::None)
}

/// Whether the queue runs its commands in any order, and whether the next one needs a callback.
fn look_at_queue(call: &Call, blocking: bool) -> (bool, bool) {
    const CL_QUEUE_PROPERTIES: u32 = 0x1093;
    let (handle, queues_made) = (call.arguments[0], QUEUES_MADE.load(Relaxed));
    let Some(mut queue) = thread::with(|thread| *thread.part::<Queues>().place(handle)) else { return (false, false) };
    if handle != 0 && (queue.handle, queue.queues_made) != (handle, queues_made) {
        let [properties] = objects::info(call, c"clGetCommandQueueInfo", handle, CL_QUEUE_PROPERTIES).unwrap_or([0]);
        // Queues that share a place could starve each other of callbacks, so the one that moves in gets one.
        let unconfirmed = if [0, handle].contains(&queue.handle) { queue.unconfirmed } else { PROBE_EVERY };
        queue = Queue { handle, queues_made, unordered: properties & 1 != 0, unconfirmed };
    }
    let probe = !blocking && (queue.unordered || queue.unconfirmed + 1 >= PROBE_EVERY);
    queue.unconfirmed = if probe || blocking { 0 } else { queue.unconfirmed + 1 };
    thread::with(|thread| *thread.part::<Queues>().place(handle) = queue);
    (queue.unordered, probe)
}

pub fn enqueue(call: &mut Call, Enqueue { keeps, blocking, kind }: Enqueue) -> usize {
    let event_at = call.function.arity - if kind == Kind::Map { 2 } else { 1 };
    let queue = if kind == Kind::CommandBuffer { Handle::NONE } else { handle(call, QUEUE) };
    let wait_count = if kind == Kind::OldMarker { 0 } else { call.arguments.int(event_at - 2) };
    let wait_list = call.checked_list(event_at - 1, wait_count);
    let waits = || wait_list.clone();
    announce(call, keeps, waits().map(|event| Handle::new(Resource::ClEvent, event)).chain([queue]));

    let blocking = blocking.is_some_and(|index| call.arguments.int(index) != 0);
    let (unordered, probe) = if queue == Handle::NONE { (false, false) } else { look_at_queue(call, blocking) };
    let cap = settings::max_in_flight().filter(|_| queue != Handle::NONE);
    let ticket = cap.map(|cap| throttle::admit(call, cap, unordered || blocking, waits()));
    let probe = ticket.as_ref().map_or(probe, |ticket| ticket.is_probe() && !blocking);
    let probe = probe.then(|| Probe::new(call)).flatten();
    let (programs_event, mut own_event) = (call.arguments[event_at] != 0, 0usize);
    if probe.is_some() && !programs_event && kind != Kind::OldMarker {
        call.arguments[event_at] = &raw mut own_event as usize;
    }
    let releases = give_back(call, kind);
    let (result, status) = match kind {
        Kind::Map => forward_with_status(call),
        _ => {
            let status = call.forward();
            (status, status as i32)
        }
    };
    releases.for_each(|release| release.end(status == 0));
    if !succeeded(call, status, 0) {
        ticket.into_iter().for_each(throttle::Ticket::ended);
        return result;
    }

    // SAFETY: the driver has stored an event if it was given a place.
    let made = unsafe { call.arguments.read::<u64>(event_at) }.unwrap_or(0);
    let event = Handle::new(Resource::ClEvent, if programs_event { made } else { 0 });
    let (command, flags) =
        (COMMANDS.fetch_add(1, Relaxed), CommandFlags { launch: kind == Kind::Launch, blocking, unordered });
    call.record(|recorder| {
        if event != Handle::NONE {
            recorder.send(Event::Create { handle: event, parent: queue, bytes: 0, flags: ObjectFlags::default() });
        }
        if kind == Kind::Map {
            let (mapping, parent) = (Handle::new(Resource::ClMapping, result as u64), handle(call, keeps[0]));
            recorder.send(Event::Create { handle: mapping, parent, bytes: 0, flags: ObjectFlags::STACKING });
        }
        if queue != Handle::NONE {
            let kept = keeps.iter().map(|&used| handle(call, used));
            let awaited = waits().map(|event| Handle::new(Resource::ClEvent, event));
            recorder.send_with_list(kept.chain(awaited), |handles| Event::Enqueue {
                queue,
                command,
                event,
                flags,
                handles,
            });
        }
    });
    let probe = probe.filter(|_| made != 0);
    match ticket {
        Some(ticket) if ticket.is_probe() && probe.is_none() => ticket.ended(),
        Some(ticket) => ticket.enqueued(command),
        None => {}
    }
    if let Some(probe) = probe {
        probe.attach(made as usize, command, !programs_event);
    }
    result
}

/// Tells of what the command frees. It may have run, and the address be reused, before the call returns. Only a list
/// needs the agent's allocator, which is slow.
fn give_back(call: &Call, kind: Kind) -> impl Iterator<Item = Release> + use<> {
    let release = |resource, value| Release::begin(call, Handle::new(resource, value));
    let mapping = (kind == Kind::Unmap).then(|| release(Resource::ClMapping, call.arguments[2] as u64));
    let count = if kind == Kind::FreeShared && call.arguments[3] == 0 { call.arguments.int(1) } else { 0 };
    let pointers = call.checked_list(2, count);
    let shared: Vec<Release> = pointers.map(|pointer| release(Resource::ClSvm, pointer)).collect();
    mapping.into_iter().chain(shared)
}

/// The functions that it takes to learn of a command's end.
struct Probe {
    set_callback: extern "C" fn(usize, i32, extern "C" fn(usize, i32, u64), u64) -> i32,
    release: extern "C" fn(usize) -> i32,
}

impl Probe {
    fn new(call: &Call) -> Option<Probe> {
        let find = |name| dispatch::sibling(call, call.arguments[0], name);
        let addresses = [find(c"clSetEventCallback")?, find(c"clReleaseEvent")?];
        // SAFETY: these are the two functions' signatures, in this order.
        Some(unsafe {
            Probe {
                set_callback: std::mem::transmute_copy(&addresses[0]),
                release: std::mem::transmute_copy(&addresses[1]),
            }
        })
    }

    /// The driver keeps an event until its callbacks have run, so the agent holds no reference.
    fn attach(&self, event: usize, command: u64, is_own: bool) {
        const CL_COMPLETE: i32 = 0;
        extern "C" fn ended(_event: usize, _status: i32, command: u64) {
            thread::send(Event::Completed { command });
            shield::own(|| settings::max_in_flight().into_iter().for_each(|_| throttle::completed(command)));
        }
        if (self.set_callback)(event, CL_COMPLETE, ended, command) != 0 {
            settings::max_in_flight().into_iter().for_each(|_| throttle::completed(command));
        }
        if is_own {
            (self.release)(event);
        }
    }
}

/// `clFinish`.
pub fn finish(call: &mut Call) -> usize {
    let status = throttle::finishing(call.arguments[0], || plain(call, &[QUEUE]));
    if succeeded(call, status as i32, 0) {
        thread::with(|thread| {
            let queue = thread.part::<Queues>().place(call.arguments[0]);
            if queue.handle == call.arguments[0] {
                queue.unconfirmed = 0;
            }
            thread.channel.send(ONE_ORDER, 0, Event::Finished { queue: handle(call, QUEUE) });
        });
    }
    status
}

/// `clWaitForEvents`.
pub fn wait(call: &mut Call) -> usize {
    let events = call.checked_list(1, call.arguments.int(0)).map(|event| Handle::new(Resource::ClEvent, event));
    announce(call, &[], events.clone());
    let status = call.forward();
    if succeeded(call, status as i32, 0) {
        call.record(|recorder| recorder.send_with_list(events, |handles| Event::Waited { handles }));
    }
    status
}
