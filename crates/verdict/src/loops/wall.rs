//! Turns a process's logical clock, which counts its events, into time.

use crate::constants::{EVENT_MS, WALL_CLOCK_BLUR_MS};
use leakline_recording::Process;

/// About when an event happened, in milliseconds since the run began.
pub fn ms_at(process: &Process, time: u64) -> f64 {
    let timeline = &process.timeline;
    let after = timeline.partition_point(|sample| sample.time < time);
    match (after.checked_sub(1).map(|index| timeline[index]), timeline.get(after)) {
        (Some(before), Some(next)) => {
            let part = time.saturating_sub(before.time) as f64 / next.time.saturating_sub(before.time).max(1) as f64;
            before.wall_ms as f64 + part * next.wall_ms.saturating_sub(before.wall_ms) as f64
        }
        (Some(sample), None) | (None, Some(&sample)) => sample.wall_ms as f64,
        (None, None) => 0.0,
    }
}

/// How long a stretch took. A short one is timed by its events, which come out the same on a busy machine.
pub fn duration_ms(process: &Process, (start, end): (u64, u64)) -> f64 {
    let inside = || process.timeline.iter().filter(|sample| (start..end).contains(&sample.time));
    let wall_ms =
        inside().next_back().zip(inside().next()).map_or(0, |(last, first)| last.wall_ms.saturating_sub(first.wall_ms));
    let estimate = end.saturating_sub(start) as f64 * EVENT_MS + (wall_ms as f64 - WALL_CLOCK_BLUR_MS).max(0.0);
    estimate.min(longest_possible_ms(process, (start, end)).unwrap_or(f64::MAX))
}

/// Events can come far faster than [`EVENT_MS`], but no stretch outlasts the samples on either side of it.
fn longest_possible_ms(process: &Process, (start, end): (u64, u64)) -> Option<f64> {
    let before = process.timeline.iter().rfind(|sample| sample.time < start)?;
    let after = process.timeline.iter().find(|sample| sample.time >= end)?;
    Some(after.wall_ms.saturating_sub(before.wall_ms) as f64 + WALL_CLOCK_BLUR_MS)
}

/// How long the process went on after an event and before it began to end: by the wall clock, and in CPU time.
pub fn after_ms(process: &Process, time: u64, end_of_work: u64) -> (f64, f64) {
    let later = || process.timeline.iter().filter(|sample| (time..end_of_work).contains(&sample.time));
    let (Some(first), Some(last)) = (later().next(), later().next_back()) else { return (0.0, 0.0) };
    let beyond_blur = |from: u64, to: u64| (to.saturating_sub(from) as f64 - WALL_CLOCK_BLUR_MS).max(0.0);
    (beyond_blur(first.wall_ms, last.wall_ms), beyond_blur(first.cpu_ms, last.cpu_ms))
}

#[cfg(test)]
mod tests {
    use super::*;
    use leakline_recording::Sample;

    #[test]
    fn a_stretch_of_very_many_events_is_no_longer_than_the_wall_clock_allows() {
        let sample = |step: u64| Sample { time: step * 1_000_000, wall_ms: step * 100, ..Sample::default() };
        let process = Process { timeline: (0..20).map(sample).collect(), ..Process::default() };
        assert_eq!(duration_ms(&process, (500_000, 9_500_000)), 1050.0);
    }

    #[test]
    fn waiting_after_a_stretch_is_no_part_of_it() {
        let sample = |(time, wall_ms)| Sample { time, wall_ms, ..Sample::default() };
        let timeline = [(0, 0), (1000, 250), (2000, 260), (2000, 5000)].map(sample).into();
        let process = Process { timeline, ..Process::default() };
        assert_eq!(duration_ms(&process, (0, 2000)), 201.0);
        assert_eq!(after_ms(&process, 2000, u64::MAX), (4690.0, 0.0));
        assert_eq!(ms_at(&process, 500), 125.0);
    }
}
