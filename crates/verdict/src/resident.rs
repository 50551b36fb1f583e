//! Memory that grows where no hook sees it.

use crate::loops::Loop;
use crate::{Book, Doubt};
use leakline_recording::{Memory, Process, Sample};

/// Stacks and static data fill in slowly too, and the figures are coarse. Less growth than this means nothing.
const NOTICEABLE_BYTES: f64 = 2.0 * 1024.0 * 1024.0;

/// The last look at the memory before the process began to give it all up.
pub fn at_end(process: &Process) -> Option<Memory> {
    let ended = process.python.as_ref().and_then(|python| python.ended).unwrap_or(u64::MAX);
    process.timeline.iter().filter(|sample| sample.time <= ended).filter_map(|sample| sample.memory).next_back()
}

/// Says so if an unexplained rest rose all through a loop, by more than a small part of the `leaked` bytes a pass.
pub fn unexplained_growth(process: &Process, loops: &[Loop], leaked: f64) -> impl Iterator<Item = Doubt> {
    let resident = growth(process, loops, leaked, Book::Unexplained, |sample| Some(sample.memory?.unexplained));
    resident.into_iter().chain(growth(process, loops, leaked, Book::Device, |sample| sample.device_unexplained))
}

fn growth(
    process: &Process,
    loops: &[Loop],
    leaked: f64,
    book: Book,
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
        (is_steady && seen > 0.25 && total >= NOTICEABLE_BYTES && rate > leaked / 2.0).then_some(Doubt::BookGrows {
            book,
            bytes: total as u64,
            bytes_per_pass: Some(rate),
        })
    })
}
