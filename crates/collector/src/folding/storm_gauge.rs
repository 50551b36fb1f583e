//! Tells a compiler's thread from one that runs a loop: its stacks keep being new.

/// Stacks are counted in windows of this many.
const WINDOW: u32 = 1024;
/// Even a compiler repeats itself most of the time, but a loop that has settled has no new stacks at all.
const NEWCOMERS_IN_A_WINDOW: u32 = 4;
/// A thread with fewer than this in all is no compiler.
const NEWCOMERS_IN_ALL: u32 = 512;
/// A compiler that is given much the same code again has nothing new for up to so many windows.
const LULL_WINDOWS: u32 = 16;

/// Counts one thread's stacks, and those of them that had no site.
#[derive(Default)]
pub struct StormGauge {
    stacks: u32,
    newcomers: u32,
    all_newcomers: u32,
    /// How many windows in a row have had next to no newcomers.
    quiet_windows: u32,
}

impl StormGauge {
    /// Counts a stack. A newcomer is one that had no site.
    #[inline(always)]
    pub fn count(&mut self, is_newcomer: bool) {
        self.newcomers += u32::from(is_newcomer);
        self.stacks += 1;
        if self.stacks == WINDOW {
            let all_newcomers = self.all_newcomers.saturating_add(self.newcomers);
            let is_quiet = self.newcomers < NEWCOMERS_IN_A_WINDOW;
            let quiet_windows = if is_quiet { self.quiet_windows.saturating_add(1) } else { 0 };
            *self = StormGauge { stacks: 0, newcomers: 0, all_newcomers, quiet_windows };
        }
    }

    /// Whether the thread has had very many new stacks, and still had some in the last window.
    pub fn makes_storm(&self) -> bool {
        self.made_storm_lately() && self.quiet_windows == 0
    }

    /// The same, but it may be in a lull.
    pub fn made_storm_lately(&self) -> bool {
        self.all_newcomers >= NEWCOMERS_IN_ALL && self.quiet_windows < LULL_WINDOWS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_compiler_makes_a_storm_and_a_loop_does_not() {
        let mut gauge = StormGauge::default();
        let mut after = |stacks: u32, is_new: fn(u32) -> bool| {
            (0..stacks).for_each(|index| gauge.count(is_new(index)));
            (gauge.makes_storm(), gauge.made_storm_lately())
        };
        assert_eq!(after(WINDOW, |index| index < 100), (false, false), "the first passes of a loop");
        assert_eq!(after(100 * WINDOW, |index| index % 50 == 0), (true, true), "a compiler");
        assert_eq!(after(WINDOW, |_| false), (false, true), "a lull");
        assert_eq!(after(LULL_WINDOWS * WINDOW, |_| false), (false, false), "the loop after it");
    }
}
