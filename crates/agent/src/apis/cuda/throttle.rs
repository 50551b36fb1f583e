//! `--max-in-flight` for CUDA's streams. It learns of the commands' ends from [`probes`].

use super::calls::plain;
use super::probes::{self, Key};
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
    let Some(key) = probes::key_if_running(call, stream) else { return forward() };
    let stands_for = probes::relaxed(call, || admit(call, key, cap));
    let status = forward();
    let probe = (status as i32 == 0 && stands_for > 0).then(|| probes::record(call, stream, None)).flatten();
    with(key, |stream| match (probe, stands_for) {
        (Some(event), _) => stream.probes.push_back((event, stands_for)),
        (_, 0) if status as i32 == 0 => stream.lane.enqueued(),
        _ => stream.lane.ended(stands_for.max(1)),
    });
    status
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
            Err(Some((event, count))) if probes::has_passed(call, event) => {
                probes::destroy(call, event);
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
        call.note_throttled();
        let waited = started.get_or_insert_with(Instant::now).elapsed();
        if waited > if MAY_BE_GATED.load(Relaxed) { DOUBTFUL_STALL } else { LONG_STALL } {
            with(key, |stream| stream.lane.is_open = true);
            call.send(Event::LetThrough { gated: false });
        } else if waited > SPIN {
            os::sleep_ns((waited.as_nanos() / 16).min(1_000_000) as u32);
        }
    }
}

pub fn forget_stream(call: &Call, stream: usize) {
    if settings::max_in_flight().is_some() {
        let forgotten: Vec<_> = lock(&STREAMS).extract_if(|key, _| key.1.0 == stream).collect();
        forgotten.iter().flat_map(|(_, stream)| &stream.probes).for_each(|&(event, _)| probes::destroy(call, event));
    }
}

pub fn forget_context(context: usize) {
    if settings::max_in_flight().is_some() {
        lock(&STREAMS).retain(|key, _| key.0 != context);
    }
}
