//! How many commands are unfinished on each stream.
//!
//! A program that waits for its stream now and then costs only a count. When a thread goes on without that, one command
//! in [`PROBE_EVERY`] is followed by one of the [`probes`], and the earlier ones are asked whether they have passed.

use super::calls::{Stream, StreamId, is_success, plain};
use super::probes::{self, StreamInContext};
use super::{devices, pools::torch};
use crate::intercept::Call;
use crate::limits::locked::{Map, empty, lock};
use crate::record::session;
use crate::thread::{self, Guard, Part};
use crate::{hash, os};
use leakline_wire::{Api, Event, Resource, frame};
use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

/// One command in this many is followed by a probe.
const PROBE_EVERY: u32 = 16;
/// NVIDIA's driver makes the caller wait at about 1,000 commands. Past this many probes, the last stands for more.
const MAX_PROBES: usize = 256;

/// What a thread knows about the streams that it used lately.
#[derive(Default)]
pub struct Streams([RecentStream; 32]);

#[derive(Clone, Copy, Default)]
struct RecentStream {
    stream: usize,
    /// How many commands this thread has put on it since its last probe.
    unprobed: u32,
    /// It has had a probe since the thread last waited for it.
    is_probed: bool,
}

impl Part for Streams {
    fn new() -> Option<Streams> {
        Some(Streams::default())
    }

    /// The counts go on, so that a stream which is fed by many brief threads gets its probes too.
    fn move_to_this_thread(&mut self) {}
}

impl Streams {
    fn place(&mut self, stream: usize) -> &mut RecentStream {
        let place = &mut self.0[hash::place(stream, self.0.len())];
        if place.stream != stream {
            *place = RecentStream { stream, ..RecentStream::default() };
        }
        place
    }
}

/// The probes of one stream.
#[derive(Default)]
struct Probed {
    /// Oldest first: each probe, and how many commands it stands for.
    waiting: VecDeque<(usize, u32)>,
    /// Probes that have passed, and can be used again.
    spare: Vec<usize>,
}

/// A thread takes a stream's entry out while it works on it, so the lock is never held during a call of the driver.
static PROBED: Mutex<Map<StreamInContext, Probed>> = Mutex::new(empty());

/// The process that has made probes. A fork of it can't use CUDA, and may have inherited the lock in a held state.
static PROBING_PROCESS: AtomicU32 = AtomicU32::new(0);

/// Counts a command that has been put on the stream.
#[inline]
pub fn count(call: &Call, stream: usize) {
    let is_due = thread::with(|thread| {
        let recent = thread.part::<Streams>().place(stream);
        recent.unprobed = (recent.unprobed + 1) % PROBE_EVERY;
        recent.is_probed |= recent.unprobed == 0;
        recent.unprobed == 0
    });
    if is_due == Some(true) {
        probe(call, stream);
    }
}

/// Puts a probe on the stream, and tells the collector how many commands are unfinished there.
#[cold]
fn probe(call: &Call, stream: usize) {
    let Some(key) = probes::key_if_running(call, stream) else { return };
    PROBING_PROCESS.store(os::process_id(), Relaxed);
    // A loop that lives off a framework's pool makes no object, which is when a device and a pool are otherwise met.
    if session::is_late() && devices::describe(call, devices::current(call).1) {
        torch::look_for_pinned_pool();
    }
    // While the guard is held, what the driver allocates for a probe is not put down to the program.
    let guard = Guard::take();
    let mut probed = lock(&PROBED).remove(&key).unwrap_or_default();
    probes::relaxed(call, || probed.drop_passed(call));
    probed.add(call, stream);
    let depth = probed.unfinished_commands();
    // Another thread may have made an entry for the same stream meanwhile.
    let displaced = lock(&PROBED).insert(key, probed);
    if let Some(displaced) = displaced {
        displaced.destroy(call);
    }
    drop(guard);
    send_depth(call, key, depth);
}

impl Probed {
    fn drop_passed(&mut self, call: &Call) {
        while let Some(&(event, _)) = self.waiting.front()
            && probes::has_passed(call, event)
        {
            self.waiting.pop_front();
            self.spare.push(event);
        }
    }

    /// Adds a probe, or if there are too many, moves the last one to the end of the stream.
    fn add(&mut self, call: &Call, stream: usize) {
        let moved = if self.waiting.len() >= MAX_PROBES { self.waiting.pop_back() } else { None };
        let (spare, stands_for) = match moved {
            Some((event, commands)) => (Some(event), commands.saturating_add(PROBE_EVERY)),
            None => (self.spare.pop(), PROBE_EVERY),
        };
        if let Some(event) = probes::record(call, stream, spare) {
            self.waiting.push_back((event, stands_for));
        }
    }

    fn unfinished_commands(&self) -> u32 {
        self.waiting.iter().map(|&(_, commands)| commands).fold(0, u32::saturating_add)
    }

    fn destroy(self, call: &Call) {
        for event in self.waiting.iter().map(|&(event, _)| event).chain(self.spare) {
            probes::destroy(call, event);
        }
    }
}

fn send_depth(call: &Call, StreamInContext { context, stream }: StreamInContext, depth: u32) {
    let stream = frame::hash(0, &[context as u64, stream.handle as u64, stream.thread.into()]);
    call.send(Event::Unfinished { api: Api::Cuda, stream, depth, new: PROBE_EVERY.min(depth) });
}

/// `cuStreamSynchronize`.
pub fn wait_for_stream(call: &mut Call, stream: Stream) -> usize {
    let (status, stream) = (plain(call, &[(0, Resource::CudaStream)]), stream.value(call));
    let was_probed = |thread: &mut thread::Thread| std::mem::take(thread.part::<Streams>().place(stream)).is_probed;
    if is_success(status) && thread::with(was_probed) == Some(true) {
        drained(call, |key| key.stream == StreamId::of(stream));
    }
    status
}

/// `cuCtxSynchronize`. Streams of other contexts that are taken to be empty get their depth back at their next probe.
pub fn wait_for_context(call: &mut Call) -> usize {
    let status = plain(call, &[]);
    let was_probed =
        |thread: &mut thread::Thread| std::mem::take(thread.part::<Streams>()).0.iter().any(|one| one.is_probed);
    if is_success(status) && thread::with(was_probed) == Some(true) {
        drained(call, |_| true);
    }
    status
}

/// Tells the collector that these streams are empty, where it last heard of more than one probe's commands.
fn drained(call: &Call, is_meant: impl Fn(&StreamInContext) -> bool) {
    for (&key, _) in lock(&PROBED).iter().filter(|(key, probed)| is_meant(key) && probed.waiting.len() > 1) {
        send_depth(call, key, 0);
    }
}

/// Forgets the streams that are about to end. Their probes are destroyed unless their context takes them with it.
pub fn forget(call: &Call, is_meant: impl Fn(&StreamInContext) -> bool, keeps_context: bool) {
    if PROBING_PROCESS.load(Relaxed) != os::process_id() {
        return;
    }
    let forgotten: Vec<_> = lock(&PROBED).extract_if(|key, _| is_meant(key)).collect();
    for (key, probed) in forgotten {
        send_depth(call, key, 0);
        if keeps_context {
            let _guard = Guard::take();
            probed.destroy(call);
        }
    }
}

/// Their contexts may end unseen, after which even asking about them is an error. So they are not destroyed.
pub fn forget_probes() {
    if PROBING_PROCESS.load(Relaxed) == os::process_id() {
        lock(&PROBED).clear();
    }
}
