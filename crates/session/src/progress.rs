//! Says what leakline is doing, when the user has been waiting for it.

use std::io::{IsTerminal, Write, stderr};
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// A wait shorter than this needs no word on a terminal. A log gets one line, and later.
const ON_TERMINAL: Duration = Duration::from_millis(700);
const IN_LOG: Duration = Duration::from_secs(5);
/// The step that follows the symbols. No number of hundredths is this large.
const SEARCHING: u8 = u8::MAX;

/// The part of the symbols that has been read, in hundredths, or `SEARCHING`.
static STEP: AtomicU8 = AtomicU8::new(0);

/// Notes how far the observer has come with the symbols.
pub fn reading_symbols(done: usize, total: usize) {
    STEP.store((done * 100 / total.max(1)) as u8, Relaxed);
}

/// Notes that the observer has begun to search for holders.
pub fn searching() {
    STEP.store(SEARCHING, Relaxed);
}

/// One wait. Its line is wiped when it is dropped.
pub struct Wait {
    began: Instant,
    /// The step that was shown last.
    shown: Option<u8>,
}

impl Wait {
    pub fn begin() -> Wait {
        Wait { began: Instant::now(), shown: None }
    }

    /// Shows the step if the wait has been long, and the step is a new one.
    pub fn tick(&mut self) {
        let (step, waited) = (STEP.load(Relaxed), self.began.elapsed());
        if waited < ON_TERMINAL || self.shown == Some(step) {
            return;
        }
        let what = if step == SEARCHING {
            "looking for what holds the leak".into()
        } else {
            format!("reading symbols, {step}%")
        };
        let _ = match stderr().is_terminal() {
            true => write!(stderr(), "\r\x1b[Kleakline: {what}"),
            false if self.shown.is_none() && waited >= IN_LOG => writeln!(stderr(), "leakline: {what}"),
            false => return,
        };
        self.shown = Some(step);
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        if self.shown.is_some() && stderr().is_terminal() {
            let _ = write!(stderr(), "\r\x1b[K");
        }
    }
}
