//! What held the device at its fullest, by line.

use leakline_recording::{Amount, FrameId, Recording};
use leakline_verdict::{CountedLoop, Judgement};
use rustc_hash::FxHashMap;

/// The moment at which a process had the most device memory in use.
pub struct Peak<'a> {
    /// The process that had the most, as an index into the recording.
    pub process: usize,
    /// All of it.
    pub bytes: u64,
    /// The pass of its main loop, counted from 1. Nothing if it came outside that loop.
    pub pass: Option<u64>,
    /// What each line held, the most first, with the stack of its largest site.
    pub lines: Vec<(Amount, &'a [FrameId])>,
}

/// Nothing if no device memory was used, or the recording is too old to say.
pub fn peak<'a>(recording: &'a Recording, judgement: &Judgement) -> Option<Peak<'a>> {
    let peaks =
        recording.processes.iter().enumerate().filter_map(|(index, process)| Some((index, process.peak.as_ref()?)));
    let (process, peak) = peaks.max_by_key(|(_, peak)| peak.bytes)?;
    let mut lines = Vec::<(Amount, &[FrameId])>::new();
    let mut index_of_line = FxHashMap::default();
    for held in &peak.holders {
        let stack = &recording.processes[process].sites[held.site as usize].stack;
        let own = stack.iter().find(|&&id| !judgement.plumbing[id as usize]).map(|&id| &recording.frames[id as usize]);
        let line = own.map(|frame| (&frame.file, frame.line.ok_or(frame.offset)));
        let index = *index_of_line.entry(line).or_insert(lines.len());
        if index == lines.len() {
            lines.push((Amount::default(), stack));
        }
        lines[index].0 = lines[index].0 + held.amount;
    }
    lines.sort_by_key(|(amount, _)| std::cmp::Reverse(amount.bytes));
    let pass = judgement.loops_of(process).first().and_then(|main| pass_at(main, peak.time));
    Some(Peak { process, bytes: peak.bytes, pass, lines })
}

/// About which pass of a loop was under way at a time. Nothing outside the loop.
fn pass_at(counted: &CountedLoop, time: u64) -> Option<u64> {
    if !(counted.span.0..=counted.span.1).contains(&time) {
        return None;
    }
    let steps_done = counted.times.partition_point(|&step| step <= time);
    Some((counted.passes as f64 * steps_done as f64 / counted.times.len().max(1) as f64).round() as u64)
}
