//! Ties the logical clock to the kernel's view of the process, in bounded room.

use leakline_recording::{Memory, Sample};
use std::time::Duration;

const MAX_SAMPLES: usize = 256;
const FIRST_INTERVAL: Duration = Duration::from_millis(4);
const USUAL_INTERVAL: Duration = Duration::from_millis(20);
/// Looking at the memory costs in proportion to its size, so each look is followed by a rest this many times as long.
const REST: u32 = 30;
/// As the run gets older, the rest grows to an eighth of its age, up to this.
const LONGEST_REST: u32 = 200;
/// The unit of the times in `/proc`, on every Linux.
const TICK_MS: u64 = 10;

#[derive(Default)]
pub struct Timeline {
    pub samples: Vec<Sample>,
    due: Duration,
    memory_due: Duration,
    last_cost: Duration,
    thinnings: u32,
}

impl Timeline {
    /// `is_frugal` makes the looks at the memory rarer.
    pub fn sample(
        &mut self,
        pid: u32,
        time: u64,
        wall: Duration,
        is_frugal: bool,
        memory: impl FnOnce() -> (Option<Memory>, Option<u64>),
    ) {
        if wall < self.due {
            return;
        }
        self.due = wall + (FIRST_INTERVAL * (1 << self.thinnings)).max((wall / 16).min(USUAL_INTERVAL));
        let Some(cpu_ms) = cpu_ms(pid) else { return };
        let started = own_cpu_time();
        let (memory, device_unexplained) = if wall >= self.memory_due {
            let seen = memory();
            // One slow look, such as the one that opens NVML, says nothing about the next.
            let cost = std::mem::replace(&mut self.last_cost, own_cpu_time() - started).min(self.last_cost);
            let cost = if is_frugal { cost * 3 } else { cost };
            self.memory_due = wall + (wall / 8).clamp(cost * REST, cost * LONGEST_REST);
            seen
        } else {
            (None, None)
        };
        self.samples.push(Sample { time, wall_ms: wall.as_millis() as u64, cpu_ms, memory, device_unexplained });
        if self.samples.len() > MAX_SAMPLES {
            self.samples = self
                .samples
                .chunks(2)
                .map(|two| {
                    *two.iter()
                        .find(|sample| sample.memory.is_some() || sample.device_unexplained.is_some())
                        .unwrap_or(&two[0])
                })
                .collect();
            self.thinnings += 1;
        }
    }
}

/// On a busy machine, the wall clock would make a look seem costly and so make looks rare.
fn own_cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` outlives the call.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn cpu_ms(pid: u32) -> Option<u64> {
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The program's name, in brackets, may hold anything. User and system time are the 12th and 13th fields after it.
    let fields = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?.split_whitespace();
    fields.skip(11).take(2).map(|ticks| Some(ticks.parse::<u64>().ok()? * TICK_MS)).sum()
}
