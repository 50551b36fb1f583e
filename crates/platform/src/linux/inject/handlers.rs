//! Tells whether a stopped thread is in a signal's handler that has interrupted the C library.
//!
//! Such a thread runs the program's own code, and yet may hold the allocator's lock. The kernel has left a frame on its
//! stack, with the registers to go on with. But the frame of a handler that returned long ago can lie there too, in a
//! buffer that nothing has written to since.

use std::collections::HashMap;
use std::time::{Duration, Instant};

/// A handler's frame is looked for in so many bytes above the stack pointer.
pub const SEARCHED_BYTES: u64 = 256 << 10;
/// A frame that has not changed in this time is a leftover, unless the mask of signals says that its handler runs.
const LEFTOVER_AFTER: Duration = Duration::from_millis(250);

/// What the kernel has noted of the code that a signal interrupted.
#[derive(PartialEq)]
pub struct SignalFrame {
    pub instruction: u64,
    pub blocked_signals: u64,
    pub registers: Vec<u64>,
}

/// For each thread, the frames that it had at its last stop, and since when it has had them.
#[derive(Default)]
pub struct Handlers(HashMap<u32, (Vec<SignalFrame>, Instant)>);

impl Handlers {
    /// Whether the handler of one of these frames may be running. `blocked_signals` is the thread's mask now.
    pub fn may_run(&mut self, thread: u32, frames: Vec<SignalFrame>, blocked_signals: u64) -> bool {
        let earlier = self.0.remove(&thread).filter(|(earlier, _)| *earlier == frames);
        let since = earlier.map_or_else(Instant::now, |(_, since)| since);
        // A handler runs with its own signal blocked, unless the program has asked for SA_NODEFER.
        let is_leftover =
            |frame: &SignalFrame| blocked_signals & !frame.blocked_signals == 0 && since.elapsed() > LEFTOVER_AFTER;
        let may_run = !frames.iter().all(is_leftover);
        self.0.insert(thread, (frames, since));
        may_run
    }
}
