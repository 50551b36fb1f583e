//! Commands, from their enqueue to their end.
//!
//! Most ends are known for free, from `clFinish`, blocking calls and waits. When a queue goes on without those,
//! one command in [`PROBE_EVERY`] gets a callback. In a queue that keeps its order that covers the earlier ones.

use super::calls::{ObjectArgument, announce, forward_with_status, handle, plain, succeeded};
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
const QUEUE: ObjectArgument = (0, Resource::ClCommandQueue);

/// The number of the next command.
static COMMANDS: AtomicU64 = AtomicU64::new(1);
/// A new queue may have the handle of an old one, so what threads know about queues holds only until the next.
static QUEUES_MADE: AtomicU64 = AtomicU64::new(0);

/// What a thread knows about the queues that it used lately.
#[derive(Default)]
pub struct Queues([RecentQueue; 32]);

#[derive(Clone, Copy, Default)]
struct RecentQueue {
    handle: usize,
    /// The value of [`QUEUES_MADE`] when the driver was asked about it.
    queues_made: u64,
    unordered: bool,
    /// How many commands this thread has put on it since the last one whose end will be known.
    unconfirmed: u32,
}

impl Part for Queues {
    fn new() -> Option<Queues> {
        Some(Queues::default())
    }

    /// The counts go on, so that a queue which is fed by many brief threads gets its callbacks too.
    fn move_to_this_thread(&mut self) {}

    fn move_to_new_session(&mut self) {
        *self = Queues::default();
    }
}

impl Queues {
    fn place(&mut self, handle: usize) -> &mut RecentQueue {
        &mut self.0[hash::place(handle, self.0.len())]
    }
}

/// What kind of enqueue a function is. Unless said otherwise it ends with a wait list and an event.
#[derive(Clone, Copy)]
pub struct Enqueue {
    /// The objects that the command keeps alive.
    pub keeps: &'static [ObjectArgument],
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

/// What a thread has decided about its next command on a queue.
#[derive(Default)]
struct NextCommand {
    /// The queue runs its commands in any order.
    unordered: bool,
    needs_callback: bool,
}

/// Counts a command for the call's queue.
fn count_command(call: &Call, blocking: bool) -> NextCommand {
    const CL_QUEUE_PROPERTIES: u32 = 0x1093;
    const CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE: u64 = 1;
    let (handle, queues_made) = (call.arguments[0], QUEUES_MADE.load(Relaxed));
    let Some(mut queue) = thread::with(|thread| *thread.part::<Queues>().place(handle)) else {
        return NextCommand::default();
    };
    if handle != 0 && (queue.handle, queue.queues_made) != (handle, queues_made) {
        let [properties] = objects::info(call, c"clGetCommandQueueInfo", handle, CL_QUEUE_PROPERTIES).unwrap_or([0]);
        let unordered = properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0;
        // Queues that share a place could starve each other of callbacks, so the one that moves in gets one.
        let unconfirmed = if [0, handle].contains(&queue.handle) { queue.unconfirmed } else { PROBE_EVERY };
        queue = RecentQueue { handle, queues_made, unordered, unconfirmed };
    }
    let needs_callback = !blocking && (queue.unordered || queue.unconfirmed + 1 >= PROBE_EVERY);
    queue.unconfirmed = if needs_callback || blocking { 0 } else { queue.unconfirmed + 1 };
    thread::with(|thread| *thread.part::<Queues>().place(handle) = queue);
    NextCommand { unordered: queue.unordered, needs_callback }
}

/// Handles any function that puts a command on a queue.
pub fn enqueue(call: &mut Call, Enqueue { keeps, blocking, kind }: Enqueue) -> usize {
    // The arguments end with the length of the wait list, that list, the place for an event, and for a map, a status.
    let event_at = call.function.arity - if kind == Kind::Map { 2 } else { 1 };
    let wait_count = if kind == Kind::OldMarker { 0 } else { call.arguments.int(event_at - 2) };
    let wait_list = call.checked_list(event_at - 1, wait_count);
    let awaited = wait_list.clone().map(|event| Handle::new(Resource::ClEvent, event));
    let queue = if kind == Kind::CommandBuffer { Handle::NONE } else { handle(call, QUEUE) };
    let has_queue = queue != Handle::NONE;
    announce(call, keeps, awaited.clone().chain([queue]));

    let blocking = blocking.is_some_and(|index| call.arguments.int(index) != 0);
    let NextCommand { unordered, mut needs_callback } =
        if has_queue { count_command(call, blocking) } else { NextCommand::default() };
    let cap = settings::max_in_flight().filter(|_| has_queue);
    let admitted = cap.map(|cap| throttle::admit(call, cap, unordered || blocking, wait_list));
    if let Some(admitted) = &admitted {
        // Under a cap, the throttle chooses the commands whose ends it needs to hear of.
        needs_callback = admitted.is_probe() && !blocking;
    }
    let probe = if needs_callback { Probe::new(call) } else { None };
    // A callback needs an event, so the agent asks for one if the program has not.
    let (program_wants_event, mut own_event) = (call.arguments[event_at] != 0, 0usize);
    if probe.is_some() && !program_wants_event && kind != Kind::OldMarker {
        call.arguments[event_at] = &raw mut own_event as usize;
    }

    let (result, status) = forward_command(call, kind);
    if !succeeded(call, status, 0) {
        if let Some(admitted) = admitted {
            admitted.ended();
        }
        return result;
    }

    // SAFETY: the call has succeeded, and so has stored an event unless the pointer is null. `own_event` is still live.
    let new_event = unsafe { call.arguments.read::<u64>(event_at) }.unwrap_or(0);
    let event = Handle::new(Resource::ClEvent, if program_wants_event { new_event } else { 0 });
    let command = COMMANDS.fetch_add(1, Relaxed);
    let flags = CommandFlags { launch: kind == Kind::Launch, blocking, unordered };
    let used = keeps.iter().map(|&kept| handle(call, kept)).chain(awaited);
    call.record(|recorder| {
        if event != Handle::NONE {
            recorder.send(Event::Create { handle: event, parent: queue, bytes: 0, flags: ObjectFlags::default() });
        }
        if kind == Kind::Map {
            let (mapping, parent) = (Handle::new(Resource::ClMapping, result as u64), handle(call, keeps[0]));
            recorder.send(Event::Create { handle: mapping, parent, bytes: 0, flags: ObjectFlags::STACKING });
        }
        if has_queue {
            recorder.send_with_list(used, |handles| Event::Enqueue { queue, command, event, flags, handles });
        }
    });

    let probe = probe.filter(|_| new_event != 0);
    match admitted {
        Some(admitted) if admitted.is_probe() && probe.is_none() => admitted.ended(),
        Some(admitted) => admitted.enqueued(command),
        None => {}
    }
    if let Some(probe) = probe {
        probe.attach(new_event as usize, command, !program_wants_event);
    }
    result
}

/// Makes the real call, and records what its command frees. Returns its result and its status.
#[inline(always)]
fn forward_command(call: &mut Call, kind: Kind) -> (usize, i32) {
    let releases = give_back(call, kind);
    let (result, status) = if kind == Kind::Map {
        forward_with_status(call)
    } else {
        let status = call.forward();
        (status, status as i32)
    };
    for release in releases {
        release.end(status == 0);
    }
    (result, status)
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

    /// Has the driver say when the command ends. It keeps an event until its callbacks have run, so the agent
    /// releases one that `is_own` at once.
    fn attach(&self, event: usize, command: u64, is_own: bool) {
        const CL_COMPLETE: i32 = 0;
        extern "C" fn ended(_event: usize, _status: i32, command: u64) {
            thread::send(Event::Completed { command });
            shield::own(|| throttle::completed(command));
        }
        if (self.set_callback)(event, CL_COMPLETE, ended, command) != 0 {
            throttle::completed(command);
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
