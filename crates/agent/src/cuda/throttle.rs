//! `--max-in-flight` for CUDA's streams. A probe is followed by an event of the agent's, which the hooks do not see.

use super::{CU_STREAM_PER_THREAD, ask, plain, status_of};
use crate::hook::Call;
use crate::limits::lanes::{self, DOUBTFUL_STALL, LONG_STALL, Lane};
use crate::limits::{Map, empty, lock};
use crate::os;
use leakline_wire::Event;
use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

const CUDA_ERROR_NOT_READY: i32 = 600;
const CU_EVENT_DISABLE_TIMING: usize = 2;
const CU_STREAM_CAPTURE_MODE_RELAXED: i32 = 2;
/// Sleeping for less than this takes as long, so until then the wait spins, as CUDA's own do.
const SPIN: Duration = Duration::from_micros(200);

/// A context, a stream, and for a thread's default stream, that thread.
type Key = (usize, usize, u32);

#[derive(Default)]
struct Stream {
    lane: Lane,
    /// Oldest first: each probe's event, and how many commands it stands for.
    probes: VecDeque<(usize, u32)>,
}

static STREAMS: Mutex<Map<Key, Stream>> = Mutex::new(empty());
/// The program has had a stream wait for the host.
static MAY_BE_GATED: AtomicBool = AtomicBool::new(false);

fn with<T>(key: Key, work: impl FnOnce(&mut Stream) -> T) -> T {
    work(lock(&STREAMS).entry(key).or_default())
}

pub fn wait_for_host(call: &mut Call) -> usize {
    MAY_BE_GATED.store(true, Relaxed);
    plain(call, &[])
}

/// Runs `forward` once the stream has room.
pub fn submit(call: &Call, stream: usize, cap: u32, forward: impl FnOnce() -> usize) -> usize {
    let (mut context, mut capturing) = (0usize, 0i32);
    let is_known = ask(call, c"cuCtxGetCurrent", [&raw mut context as usize, 0, 0])
        && ask(call, c"cuStreamIsCapturing", [stream, &raw mut capturing as usize, 0]);
    // What is captured does not run.
    if !is_known || capturing != 0 || call.is_in_callback() {
        return forward();
    }
    let key = (context, stream, if stream == CU_STREAM_PER_THREAD { os::thread_id() } else { 0 });
    let stands_for = relaxed(call, || admit(call, key, cap));
    let status = forward();
    let mut event = 0usize;
    let is_probed = status as i32 == 0
        && stands_for > 0
        && ask(call, c"cuEventCreate", [&raw mut event as usize, CU_EVENT_DISABLE_TIMING, 0])
        && ask(call, c"cuEventRecord", [event, stream, 0]);
    if !is_probed && event != 0 {
        destroy(call, event);
    }
    with(key, |stream| match stands_for {
        _ if is_probed => stream.probes.push_back((event, stands_for)),
        0 if status as i32 == 0 => stream.lane.enqueued(),
        _ => stream.lane.ended(stands_for.max(1)),
    });
    status
}

/// Asking about an event would end a capture that any thread has in progress, unless this thread's mode is relaxed.
fn relaxed<T>(call: &Call, work: impl FnOnce() -> T) -> T {
    let mut mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    let mut exchange = || ask(call, c"cuThreadExchangeStreamCaptureMode", [&raw mut mode as usize, 0, 0]);
    let (is_changed, result) = (exchange(), work());
    if is_changed {
        exchange();
    }
    result
}

/// Counts a command, and returns how many it stands for.
fn admit(call: &Call, key: Key, cap: u32) -> u32 {
    let mut started = None;
    loop {
        let step = with(key, |stream| match stream.lane.has_room(cap) && !stream.lane.is_open {
            true => Ok(stream.lane.admit(cap, false)),
            false => Err(stream.probes.pop_front()),
        });
        match step {
            Ok(stands_for) => return stands_for,
            // After an error the work will never end, and the program's own call is to say so.
            Err(Some((event, count)))
                if status_of(call, c"cuEventQuery", [event, 0, 0]) != Some(CUDA_ERROR_NOT_READY) =>
            {
                destroy(call, event);
                with(key, |stream| stream.lane.ended(count));
                continue;
            }
            Err(Some(probe)) => with(key, |stream| stream.probes.push_front(probe)),
            // Another thread is asking about it.
            Err(None) => {}
        }
        if let Some(stands_for) = with(key, |stream| stream.lane.is_open.then(|| stream.lane.admit(cap, false))) {
            return stands_for;
        }
        lanes::note_wait(call);
        let waited = started.get_or_insert_with(Instant::now).elapsed();
        if waited > if MAY_BE_GATED.load(Relaxed) { DOUBTFUL_STALL } else { LONG_STALL } {
            with(key, |stream| stream.lane.is_open = true);
            call.record(|recorder| recorder.send(Event::LetThrough { gated: false }));
        } else if waited > SPIN {
            os::sleep_ns((waited.as_nanos() / 16).min(1_000_000) as u32);
        }
    }
}

fn destroy(call: &Call, event: usize) {
    ask(call, c"cuEventDestroy_v2", [event, 0, 0]);
}

pub fn forget_stream(call: &Call, stream: usize) {
    if lanes::cap().is_some() {
        let forgotten: Vec<_> = lock(&STREAMS).extract_if(|key, _| key.1 == stream).collect();
        forgotten.iter().flat_map(|(_, stream)| &stream.probes).for_each(|&(event, _)| destroy(call, event));
    }
}

/// A context takes its events with it.
pub fn forget_context(context: usize) {
    if lanes::cap().is_some() {
        lock(&STREAMS).retain(|key, _| key.0 != context);
    }
}
