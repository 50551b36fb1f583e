//! `--max-in-flight` for CUDA's streams. It learns of the commands' ends from [`probes`].

use super::calls::{is_success, plain};
use super::probes::{self, StreamInContext};
use crate::intercept::Call;
use crate::limits::lanes::{DOUBTFUL_STALL, LONG_STALL, Lane};
use crate::limits::locked::{Map, empty, lock};
use crate::os;
use crate::record::settings;
use leakline_wire::Event;
use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// Sleeping for less than this takes as long, so until then the wait spins, as CUDA's own do.
const SPIN: Duration = Duration::from_micros(200);
/// A nap is this part of the wait so far, so that it makes the wait only a little longer than it has to be.
const NAPS_IN_WAIT: u32 = 16;
const LONGEST_NAP: Duration = Duration::from_millis(1);

#[derive(Default)]
struct Stream {
    lane: Lane,
    /// Oldest first: each probe's event, and how many commands it stands for.
    probes: VecDeque<(usize, u32)>,
}

static STREAMS: Mutex<Map<StreamInContext, Stream>> = Mutex::new(empty());
/// The program has had a stream wait for the host.
static MAY_BE_GATED: AtomicBool = AtomicBool::new(false);

fn with<T>(key: StreamInContext, work: impl FnOnce(&mut Stream) -> T) -> T {
    work(lock(&STREAMS).entry(key).or_default())
}

/// A call after which a stream waits for something that the host does.
pub fn wait_for_host(call: &mut Call) -> usize {
    MAY_BE_GATED.store(true, Relaxed);
    plain(call, &[])
}

/// Runs `forward` once the stream has room.
pub fn submit(call: &Call, stream: usize, cap: u32, forward: impl FnOnce() -> usize) -> usize {
    let Some(key) = probes::key_if_running(call, stream) else { return forward() };
    let stands_for = probes::relaxed(call, || admit(call, key, cap));
    let status = forward();
    let probe = (is_success(status) && stands_for > 0).then(|| probes::record(call, stream, None)).flatten();
    with(key, |stream| match (probe, stands_for) {
        (Some(event), _) => stream.probes.push_back((event, stands_for)),
        (_, 0) if is_success(status) => stream.lane.enqueued(),
        _ => stream.lane.ended(stands_for.max(1)),
    });
    status
}

/// Waits for room and counts a command. Returns how many commands it stands for, or 0 if it is no probe.
fn admit(call: &Call, key: StreamInContext, cap: u32) -> u32 {
    let mut started = None;
    loop {
        let has_room = |lane: &Lane| lane.has_room(cap) && !lane.is_open;
        if let Some(stands_for) = admit_if(has_room, key, cap) {
            return stands_for;
        }
        if end_oldest_probe(call, key) {
            continue;
        }
        if let Some(stands_for) = admit_if(|lane| lane.is_open, key, cap) {
            return stands_for;
        }
        call.note_throttled();
        let waited = started.get_or_insert_with(Instant::now).elapsed();
        let patience = if MAY_BE_GATED.load(Relaxed) { DOUBTFUL_STALL } else { LONG_STALL };
        if waited > patience {
            with(key, |stream| stream.lane.is_open = true);
            call.send(Event::LetThrough { gated: false });
        } else if waited > SPIN {
            os::sleep_ns((waited / NAPS_IN_WAIT).min(LONGEST_NAP).subsec_nanos());
        }
    }
}

fn admit_if(may_pass: impl FnOnce(&Lane) -> bool, key: StreamInContext, cap: u32) -> Option<u32> {
    with(key, |stream| may_pass(&stream.lane).then(|| stream.lane.admit(cap, false)))
}

/// Returns whether the stream's oldest probe has passed. It is out of the list while the driver is asked about it.
fn end_oldest_probe(call: &Call, key: StreamInContext) -> bool {
    let Some((event, count)) = with(key, |stream| stream.probes.pop_front()) else { return false };
    let has_passed = probes::has_passed(call, event);
    if has_passed {
        probes::destroy(call, event);
        with(key, |stream| stream.lane.ended(count));
    } else {
        with(key, |stream| stream.probes.push_front((event, count)));
    }
    has_passed
}

pub fn forget_stream(call: &Call, stream: usize) {
    if settings::max_in_flight().is_some() {
        let forgotten: Vec<_> = lock(&STREAMS).extract_if(|key, _| key.stream.handle == stream).collect();
        for &(event, _) in forgotten.iter().flat_map(|(_, stream)| &stream.probes) {
            probes::destroy(call, event);
        }
    }
}

pub fn forget_context(context: usize) {
    if settings::max_in_flight().is_some() {
        lock(&STREAMS).retain(|key, _| key.context != context);
    }
}
