//! Memory that grows where no hook sees it.

use crate::Doubt;
use crate::loops::Loop;
use leakline_recording::{Memory, Process};

/// Stacks and static data fill in slowly too, and the figures are coarse. Less growth than this means nothing.
const NOTICEABLE_BYTES: f64 = 2.0 * 1024.0 * 1024.0;
const MIB: f64 = 1024.0 * 1024.0;

/// The last look at the memory before the process began to give it all up.
pub fn at_end(process: &Process) -> Option<Memory> {
    let ended = process.python.as_ref().and_then(|python| python.ended).unwrap_or(u64::MAX);
    process.timeline.iter().filter(|sample| sample.time <= ended).filter_map(|sample| sample.memory).next_back()
}

/// Says so if the unexplained rest rose all through a loop, by more than a small part of the `leaked` bytes a pass.
pub fn unexplained_growth(process: &Process, loops: &[Loop], leaked: f64) -> Option<Doubt> {
    loops.iter().find_map(|of| {
        let inside = process.timeline.iter().filter(|sample| (of.span.0..=of.span.1).contains(&sample.time));
        let mut floors: Vec<(u64, u64)> = inside.filter_map(|sample| Some((sample.time, sample.memory?.unexplained))).collect();
        (1..floors.len()).rev().for_each(|index| floors[index - 1].1 = floors[index - 1].1.min(floors[index].1));
        let last = floors.len().checked_sub(1).filter(|&last| last >= 2)?;
        let parts = last.min(4);
        let gains: Vec<f64> = (0..parts).map(|part| (floors[last * (part + 1) / parts].1 - floors[last * part / parts].1) as f64).collect();
        let total: f64 = gains.iter().sum();
        let seen = floors[last].0.saturating_sub(floors[0].0) as f64 / (of.span.1 - of.span.0) as f64;
        let rate = total / (seen * of.passes as f64);
        let is_steady = gains.iter().all(|&gain| gain >= 0.3 * total / parts as f64);
        (is_steady && seen > 0.25 && total >= NOTICEABLE_BYTES && rate > leaked / 2.0).then(|| Doubt {
            why: format!("resident memory grew steadily by {:.1} MiB (about {rate:.0} B a pass) that no allocation explains", total / MIB),
            advice: "Look for direct system calls, sbrk, shared memory, threads that are never joined, or a large static array.".into(),
        })
    })
}
