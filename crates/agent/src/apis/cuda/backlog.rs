//! How many commands are unfinished on each stream.
//!
//! A program that waits for its stream now and then costs only a count. When a thread goes on without that, one command
//! in [`PROBE_EVERY`] is followed by one of the [`probes`], and the earlier ones are asked whether they have passed.

use super::calls::{Stream, plain, stream_key};
use super::probes::{self, Key};
use crate::intercept::Call;
use crate::limits::locked::{Map, empty, lock};
use crate::thread::{self, Guard, Part};
use crate::{hash, os};
use leakline_wire::{Api, Event, Resource, frame};
use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

const PROBE_EVERY: u32 = 16;
/// NVIDIA's driver makes the caller wait at about 1,000 commands. Past this many probes, the last stands for more.
const MAX_PROBES: usize = 256;

/// What a thread knows about the streams that it used lately.
#[derive(Default)]
pub struct Streams([Lately; 32]);

#[derive(Clone, Copy, Default)]
struct Lately {
    stream: usize,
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
    fn place(&mut self, stream: usize) -> &mut Lately {
        let place = &mut self.0[hash::place(stream, self.0.len())];
        if place.stream != stream {
            *place = Lately { stream, ..Lately::default() };
        }
        place
    }
}

#[derive(Default)]
struct Probed {
    /// Oldest first: each probe, and how many commands it stands for.
    waiting: VecDeque<(usize, u32)>,
    spare: Vec<usize>,
}

/// A thread takes a stream's entry out while it works on it, so the lock is never held during a call of the driver.
static PROBED: Mutex<Map<Key, Probed>> = Mutex::new(empty());

/// The process that has made probes. A fork of it can't use CUDA, and may have inherited the lock in a held state.
static PROBING_PROCESS: AtomicU32 = AtomicU32::new(0);

/// A command has been put on the stream.
#[inline]
pub fn count(call: &Call, stream: usize) {
    let is_due = thread::with(|thread| {
        let lately = thread.part::<Streams>().place(stream);
        lately.unprobed = (lately.unprobed + 1) % PROBE_EVERY;
        lately.is_probed |= lately.unprobed == 0;
        lately.unprobed == 0
    });
    if is_due == Some(true) {
        probe(call, stream);
    }
}

#[cold]
fn probe(call: &Call, stream: usize) -> Option<()> {
    let key = probes::key_if_running(call, stream)?;
    PROBING_PROCESS.store(os::process_id(), Relaxed);
    // What the driver allocates for a probe is not the program's.
    let guard = Guard::take();
    let mut probed = lock(&PROBED).remove(&key).unwrap_or_default();
    probes::relaxed(call, || {
        while let Some(&(event, _)) = probed.waiting.front().filter(|&&(event, _)| probes::has_passed(call, event)) {
            probed.waiting.pop_front();
            probed.spare.push(event);
        }
    });
    let last = (probed.waiting.len() >= MAX_PROBES).then(|| probed.waiting.pop_back()).flatten();
    let spare = last.map(|(event, _)| event).or_else(|| probed.spare.pop());
    let stands_for = PROBE_EVERY.saturating_add(last.map_or(0, |(_, commands)| commands));
    probed.waiting.extend(probes::record(call, stream, spare).map(|event| (event, stands_for)));
    let depth = probed.waiting.iter().map(|&(_, commands)| commands).fold(0, u32::saturating_add);
    // Another thread may have made an entry for the same stream meanwhile.
    let displaced = lock(&PROBED).insert(key, probed);
    displaced.into_iter().for_each(|probed| probed.destroy(call));
    drop(guard);
    tell(call, key, depth);
    Some(())
}

impl Probed {
    fn destroy(self, call: &Call) {
        self.waiting.iter().map(|&(event, _)| event).chain(self.spare).for_each(|event| probes::destroy(call, event));
    }
}

fn tell(call: &Call, (context, (stream, thread)): Key, depth: u32) {
    let stream = frame::hash(0, &[context as u64, stream as u64, thread.into()]);
    call.send(Event::Unfinished { api: Api::Cuda, stream, depth, new: PROBE_EVERY.min(depth) });
}

/// `cuStreamSynchronize`.
pub fn wait_for_stream(call: &mut Call, stream: Stream) -> usize {
    let (status, stream) = (plain(call, &[(0, Resource::CudaStream)]), stream.value(call));
    let was_probed = |thread: &mut thread::Thread| std::mem::take(thread.part::<Streams>().place(stream)).is_probed;
    if status as i32 == 0 && thread::with(was_probed) == Some(true) {
        drained(call, |key| key.1 == stream_key(stream));
    }
    status
}

/// `cuCtxSynchronize`. Streams of other contexts that are taken to be empty get their depth back at their next probe.
pub fn wait_for_context(call: &mut Call) -> usize {
    let status = plain(call, &[]);
    let was_probed =
        |thread: &mut thread::Thread| std::mem::take(thread.part::<Streams>()).0.iter().any(|one| one.is_probed);
    if status as i32 == 0 && thread::with(was_probed) == Some(true) {
        drained(call, |_| true);
    }
    status
}

fn drained(call: &Call, is_meant: impl Fn(&Key) -> bool) {
    for (&key, _) in lock(&PROBED).iter().filter(|(key, probed)| is_meant(key) && probed.waiting.len() > 1) {
        tell(call, key, 0);
    }
}

/// Forgets the streams that are about to end. Their probes are destroyed unless their context takes them with it.
pub fn forget(call: &Call, is_meant: impl Fn(&Key) -> bool, keeps_context: bool) {
    if PROBING_PROCESS.load(Relaxed) != os::process_id() {
        return;
    }
    let forgotten: Vec<_> = lock(&PROBED).extract_if(|key, _| is_meant(key)).collect();
    for (key, probed) in forgotten {
        tell(call, key, 0);
        if keeps_context {
            let _guard = Guard::take();
            probed.destroy(call);
        }
    }
}
