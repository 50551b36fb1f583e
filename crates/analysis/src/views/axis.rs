//! The horizontal axis of a chart. Inside a loop it counts passes. What lies outside is squeezed into a few steps.

use super::View;
use leakline_verdict::CountedLoop;
use std::ops::RangeInclusive;

/// The steps that all loops share. It divides evenly among any number of them.
const LOOP_STEPS: usize = 144;
/// The steps of the stretch before each loop. What follows the last loop gets half as many.
const OUTSIDE_STEPS: usize = 12;
/// More loops than this would each be too narrow to read.
const MAX_LOOPS: usize = 4;

/// The moments at which a chart has values.
#[derive(Clone, Debug, Default)]
pub struct Axis {
    /// For each step, the pass that is under way, from 1. None outside the loops.
    pub passes: Vec<Option<u64>>,
    /// The loops, in the order in which they ran.
    pub loops: Vec<Stretch>,
    /// The logical clock at each step. It never goes back.
    pub(super) times: Vec<u64>,
}

/// Where a loop lies on an axis.
#[derive(Clone, Debug)]
pub struct Stretch {
    /// The steps of its first and its last pass.
    pub steps: RangeInclusive<usize>,
    /// How many passes it has.
    pub passes: u64,
    /// The name that the program gave it.
    pub phase: Option<String>,
}

impl Axis {
    /// Of loops that overlap, the earlier in `loops` is shown.
    pub(super) fn new(view: &View, loops: &[CountedLoop]) -> Axis {
        let mut apart: Vec<&CountedLoop> = Vec::new();
        for found in loops {
            let overlaps = |other: &&CountedLoop| found.span.0 <= other.span.1 && other.span.0 <= found.span.1;
            if apart.len() < MAX_LOOPS && !apart.iter().any(overlaps) {
                apart.push(found);
            }
        }
        apart.sort_by_key(|found| found.span);

        let mut axis = Axis::default();
        axis.push(0, None);
        for found in &apart {
            axis.run_to(found.time_of(0.0).saturating_sub(1), OUTSIDE_STEPS);
            let (first, steps) = (axis.times.len(), LOOP_STEPS / apart.len());
            for step in 0..=steps {
                let pass = found.passes.saturating_sub(1) as f64 * step as f64 / steps as f64;
                axis.push(found.time_of(pass), Some((pass as u64).saturating_add(1)));
            }
            axis.loops.push(Stretch { steps: first..=first + steps, passes: found.passes, phase: found.phase.clone() });
        }
        axis.run_to(view.process.events, if apart.is_empty() { LOOP_STEPS } else { OUTSIDE_STEPS / 2 });
        axis
    }

    fn now(&self) -> u64 {
        self.times.last().copied().unwrap_or(0)
    }

    fn push(&mut self, time: u64, pass: Option<u64>) {
        self.times.push(time.max(self.now()));
        self.passes.push(pass);
    }

    /// Adds even steps outside any loop, up to a time.
    fn run_to(&mut self, end: u64, steps: usize) {
        let (start, length) = (self.now(), u128::from(end.saturating_sub(self.now())));
        for step in 1..=steps {
            self.push(start + (length * step as u128 / steps as u128) as u64, None);
        }
    }

    /// For each step, the stretch of time that leads up to it. In a loop that is at least a whole pass.
    pub(super) fn windows(&self) -> Vec<(u64, u64)> {
        (0..self.times.len()).map(|step| self.window(step)).collect()
    }

    fn window(&self, step: usize) -> (u64, u64) {
        let is_in_this_pass_or_the_last = |&earlier: &usize| match (self.passes[earlier], self.passes[step]) {
            (Some(then), Some(now)) => then.saturating_add(1) >= now,
            _ => false,
        };
        let first = (0..step).rev().take_while(is_in_this_pass_or_the_last).last().unwrap_or(step);
        (self.times[first.saturating_sub(1)], self.times[step])
    }

    /// The first step at which the first pass, with all its one-time work, is over.
    pub(super) fn first_warm_step(&self) -> Option<usize> {
        self.passes.iter().position(|pass| pass.is_some_and(|pass| pass > 2))
    }
}
