//! The unfinished commands of each queue or stream, against `--max-in-flight`.
//!
//! In a lane that keeps its order, only one command in a few is a *probe*, whose end is looked for. That stands for
//! the end of those before it too. The command that fills a lane is always a probe, so room is sure to come.

use std::time::Duration;

/// A full lane that is known to wait for the program is let past the cap after this long.
pub const SHORT_STALL: Duration = Duration::from_millis(250);
/// One that may be waiting for the program is let past after this long.
pub const DOUBTFUL_STALL: Duration = Duration::from_secs(2);
/// Any other is let past after this long, since its kernel is then more likely to be waiting for the host than working.
pub const LONG_STALL: Duration = Duration::from_secs(30);
/// One command in at most this many is a probe.
const LONGEST_RUN: u32 = 16;
/// With several probes in a full lane, room comes before the device has run out of work.
const PROBES_IN_FULL_LANE: u32 = 4;

#[derive(Default)]
pub struct Lane {
    in_flight: u32,
    /// Those of them that have been enqueued, and that no probe stands for yet.
    unprobed: u32,
    /// It stalled, and takes any number of commands until one of them ends.
    pub is_open: bool,
}

impl Lane {
    pub fn has_room(&self, cap: u32) -> bool {
        self.in_flight < cap || self.is_open
    }

    /// Whether no probe of it is waiting.
    pub fn is_idle(&self) -> bool {
        self.in_flight == self.unprobed
    }

    /// Counts a command that is about to be enqueued. Returns how many it stands for, or 0 if it is no probe.
    pub fn admit(&mut self, cap: u32, must_probe: bool) -> u32 {
        self.in_flight = self.in_flight.saturating_add(1);
        if must_probe || self.unprobed + 1 >= (cap / PROBES_IN_FULL_LANE).clamp(1, LONGEST_RUN) || self.in_flight == cap
        {
            self.take_unprobed() + 1
        } else {
            0
        }
    }

    pub fn take_unprobed(&mut self) -> u32 {
        std::mem::take(&mut self.unprobed)
    }

    /// The command that was admitted is in the driver, and is no probe.
    pub fn enqueued(&mut self) {
        self.unprobed += 1;
    }

    /// So many commands have ended, or can't be followed.
    pub fn ended(&mut self, count: u32) {
        self.in_flight = self.in_flight.saturating_sub(count);
        self.is_open &= count == 0;
    }
}
