//! The jobs that are not yet launched. A job costs only its own size: a gate is kept once for a whole run of jobs.

use crate::Fence;
use std::collections::VecDeque;

/// The room for jobs that an empty backlog keeps.
const KEPT_JOBS: usize = 1024;

pub struct Backlog<J> {
    jobs: VecDeque<J>,
    /// The gates, each with the index of the first job that it holds. Jobs go in order, so it holds all after it too.
    gates: VecDeque<(u64, Fence)>,
    /// The index of the first job.
    first: u64,
}

impl<J> Backlog<J> {
    pub fn new() -> Self {
        Self { jobs: VecDeque::new(), gates: VecDeque::new(), first: 0 }
    }

    pub fn len(&self) -> usize {
        self.jobs.len()
    }

    pub fn push(&mut self, gate: Option<&Fence>, job: J) {
        if let Some(gate) = gate.filter(|gate| !self.gates.back().is_some_and(|(_, last)| last.is(gate))) {
            self.gates.push_back((self.first + self.jobs.len() as u64, gate.clone()));
        }
        self.jobs.push_back(job);
    }

    /// The gate that holds the first job.
    pub fn gate(&self) -> Option<Fence> {
        self.gates.front().filter(|(index, _)| *index == self.first).map(|(_, gate)| gate.clone())
    }

    /// Forgets that gate, since it is open.
    pub fn pass_gate(&mut self) {
        self.gates.pop_front();
    }

    /// Moves at most `count` jobs to `batch`, and none from behind a gate.
    pub fn take(&mut self, count: usize, batch: &mut Vec<J>) {
        let ungated = self.gates.front().map_or(self.jobs.len(), |(index, _)| (index - self.first) as usize);
        let count = count.min(ungated);
        batch.extend(self.jobs.drain(..count));
        self.first += count as u64;
        if self.jobs.is_empty() {
            self.jobs.shrink_to(KEPT_JOBS);
        }
    }
}
