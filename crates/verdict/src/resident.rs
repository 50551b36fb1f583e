//! Memory that grows where no hook sees it.

use crate::Doubt;
use crate::loops::Loop;
use leakline_recording::{Memory, Process, Sample};

/// Stacks and static data fill in slowly too, and the figures are coarse. Less growth than this means nothing.
const NOTICEABLE_BYTES: f64 = 2.0 * 1024.0 * 1024.0;
const MIB: f64 = 1024.0 * 1024.0;

/// The last look at the memory before the process began to give it all up.
pub fn at_end(process: &Process) -> Option<Memory> {
    let ended = process.python.as_ref().and_then(|python| python.ended).unwrap_or(u64::MAX);
    process.timeline.iter().filter(|sample| sample.time <= ended).filter_map(|sample| sample.memory).next_back()
}

/// Says so if an unexplained rest rose all through a loop, by more than a small part of the `leaked` bytes a pass.
pub fn unexplained_growth(process: &Process, loops: &[Loop], leaked: f64) -> impl Iterator<Item = Doubt> {
    let on_host =
        "Look for direct system calls, sbrk, shared memory, threads that are never joined, or a large static array.";
    let on_device =
        "Look for kernels that are compiled in every pass, another API on the same device, or a library's own memory.";
    let resident =
        growth(process, loops, leaked, ("resident memory", on_host), |sample| Some(sample.memory?.unexplained));
    resident
        .into_iter()
        .chain(growth(process, loops, leaked, ("device memory", on_device), |sample| sample.device_unexplained))
}

fn growth(
    process: &Process,
    loops: &[Loop],
    leaked: f64,
    (what, advice): (&str, &str),
    rest: fn(&Sample) -> Option<u64>,
) -> Option<Doubt> {
    loops.iter().find_map(|of| {
        let inside = process.timeline.iter().filter(|sample| (of.span.0..=of.span.1).contains(&sample.time));
        let mut floors: Vec<(u64, u64)> = inside.filter_map(|sample| Some((sample.time, rest(sample)?))).collect();
        (1..floors.len()).rev().for_each(|index| floors[index - 1].1 = floors[index - 1].1.min(floors[index].1));
        let last = floors.len().checked_sub(1).filter(|&last| last >= 2)?;
        let parts = last.min(4);
        let change = |from: usize, to: usize| {
            (floors[to].0.saturating_sub(floors[from].0) as f64, (floors[to].1 - floors[from].1) as f64)
        };
        let (length, total) = change(0, last);
        let seen = length / (of.span.1 - of.span.0) as f64;
        let rate = total / (seen * of.passes as f64);
        // The looks come ever further apart, so each part is held to its own length.
        let mut gains = (0..parts).map(|part| change(last * part / parts, last * (part + 1) / parts));
        let is_steady = gains.all(|(time, gain)| gain >= 0.3 * total * time / length);
        (is_steady && seen > 0.25 && total >= NOTICEABLE_BYTES && rate > leaked / 2.0).then(|| Doubt {
            why: format!(
                "{what} grew steadily by {:.1} MiB (about {rate:.0} B a pass) that no allocation explains",
                total / MIB
            ),
            advice: advice.into(),
        })
    })
}
