//! What held the device at its fullest, by line.

use leakline_recording::{Amount, FrameId, Recording};
use leakline_verdict::Judgement;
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
    let (mut lines, mut places) = (Vec::<(Amount, &[FrameId])>::new(), FxHashMap::default());
    for held in &peak.holders {
        let stack = &recording.processes[process].sites[held.site as usize].stack;
        let own = stack.iter().find(|&&id| !judgement.plumbing[id as usize]).map(|&id| &recording.frames[id as usize]);
        let line = own.map(|frame| (&frame.file, frame.line.ok_or(frame.offset)));
        let place = *places.entry(line).or_insert(lines.len());
        lines.resize(lines.len().max(place + 1), (Amount::default(), stack));
        lines[place].0 = lines[place].0 + held.amount;
    }
    lines.sort_by_key(|(amount, _)| std::cmp::Reverse(amount.bytes));
    let main = judgement.loops_of(process).first().filter(|main| (main.span.0..=main.span.1).contains(&peak.time));
    let pass = main.map(|main| {
        let steps_done = main.times.partition_point(|&time| time <= peak.time);
        (main.passes as f64 * steps_done as f64 / main.times.len().max(1) as f64).round() as u64
    });
    Some(Peak { process, bytes: peak.bytes, pass, lines })
}
