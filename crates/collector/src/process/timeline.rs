//! Ties the logical clock to the kernel's view of the process, in bounded room.

use crate::background::own_cpu_time;
use leakline_recording::Sample;
use std::time::Duration;

const MAX_SAMPLES: usize = 256;
const FIRST_INTERVAL: Duration = Duration::from_millis(4);
const USUAL_INTERVAL: Duration = Duration::from_millis(20);
/// A sample takes some tens of microseconds, so with many processes each one's interval is this long for every one.
const INTERVAL_FOR_A_PROCESS: Duration = Duration::from_millis(1);
/// Looking at the memory costs in proportion to its size, so each look is followed by a rest this many times as long.
const REST: u32 = 30;
/// As the run gets older, the rest grows to an eighth of its age, up to this.
const LONGEST_REST: u32 = 200;
/// With many processes, the rest is at least this many times as long as the look for each of them.
const REST_FOR_A_PROCESS: u32 = 10;
/// The unit of the times in `/proc`, on every Linux.
const TICK_MS: u64 = 10;

/// What makes samples rarer.
pub struct Pace {
    /// How many processes share the time for them.
    pub processes: usize,
    /// The user wants the cost to be low.
    pub is_frugal: bool,
}

#[derive(Default)]
pub struct Timeline {
    pub samples: Vec<Sample>,
    due: Duration,
    memory_due: Duration,
    /// What the last look at the memory took.
    pub last_cost: Duration,
    thinnings: u32,
}

impl Timeline {
    /// A fork has its parent's mappings, and may end at once. So it begins with the rest that its parent takes.
    pub fn follow(&mut self, parents_cost: Duration, wall: Duration) {
        (self.last_cost, self.memory_due) = (parents_cost, wall + parents_cost * REST);
    }

    /// Takes a sample if one is due. `look` adds the memory to it, when that is due too.
    pub fn sample(&mut self, pid: u32, time: u64, wall: Duration, pace: Pace, look: impl FnOnce(&mut Sample)) {
        if wall < self.due {
            return;
        }
        let alone = (FIRST_INTERVAL * (1 << self.thinnings)).max((wall / 16).min(USUAL_INTERVAL));
        self.due = wall + alone.max(INTERVAL_FOR_A_PROCESS * pace.processes as u32);
        let Some(cpu_ms) = cpu_ms(pid) else { return };
        let mut sample = Sample { time, wall_ms: wall.as_millis() as u64, cpu_ms, ..Sample::default() };
        if wall >= self.memory_due {
            let started = own_cpu_time();
            look(&mut sample);
            // One slow look, such as the one that opens NVML, says nothing about the next.
            let cost = std::mem::replace(&mut self.last_cost, own_cpu_time() - started).min(self.last_cost);
            let cost = if pace.is_frugal { cost * 3 } else { cost };
            let rest = (wall / 8).clamp(cost * REST, cost * LONGEST_REST);
            self.memory_due = wall + rest.max(cost * REST_FOR_A_PROCESS * pace.processes as u32);
        }
        self.samples.push(sample);
        if self.samples.len() > MAX_SAMPLES {
            self.samples = self
                .samples
                .chunks(2)
                .map(|two| {
                    *two.iter()
                        .find(|sample| sample.books.is_some() || sample.device_unexplained.is_some())
                        .unwrap_or(&two[0])
                })
                .collect();
            self.thinnings += 1;
        }
    }
}

fn cpu_ms(pid: u32) -> Option<u64> {
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The program's name, in brackets, may hold anything. User and system time are the 12th and 13th fields after it.
    let fields = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?.split_whitespace();
    fields.skip(11).take(2).map(|ticks| Some(ticks.parse::<u64>().ok()? * TICK_MS)).sum()
}
