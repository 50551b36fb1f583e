//! Decides when to warn of a leak while the program is still running. A run gets one such warning at most.

use leakline_verdict::{Finding, Judgement};
use std::time::{Duration, Instant};

/// A serious leak is announced once it has been in every judgement for this long.
const CONFIRMED_AFTER: Duration = Duration::from_secs(3);
/// In its first passes a cache grows as a leak does. So it also takes this many passes, or else this long.
const CONFIRMING_PASSES: u64 = 100;
const CONFIRMED_WITH_FEW_PASSES_AFTER: Duration = Duration::from_secs(60);
/// Until a run ends, what waits in Python's free lists or for its collector looks kept, and is less than this.
const WARNING_BYTES: u64 = 1 << 20;

/// How near the run is to its warning.
#[derive(Default)]
pub enum Warning {
    /// The latest judgement had no leak that is worth one.
    #[default]
    NoSuspect,
    /// The leak with this id has been in every judgement since this time.
    Suspect { id: String, since: Instant },
    /// The warning has been given.
    Given,
}

impl Warning {
    /// Takes in the latest judgement. Returns the leak to warn of, if the time has come.
    pub fn update<'a>(&mut self, judgement: &'a Judgement) -> Option<&'a Finding> {
        let serious = || judgement.leaks().filter(|leak| is_worth_a_warning(leak));
        if let Warning::Given = self {
            return None;
        }
        if let Warning::Suspect { id, since } = self
            && let Some(leak) = serious().find(|leak| leak.id == *id)
        {
            if since.elapsed() < time_to_confirm(leak) {
                return None;
            }
            *self = Warning::Given;
            return Some(leak);
        }
        *self = match serious().next() {
            Some(worst) => Warning::Suspect { id: worst.id.clone(), since: Instant::now() },
            None => Warning::NoSuspect,
        };
        None
    }
}

fn time_to_confirm(leak: &Finding) -> Duration {
    match leak.passes {
        Some(CONFIRMING_PASSES..) => CONFIRMED_AFTER,
        _ => CONFIRMED_WITH_FEW_PASSES_AFTER,
    }
}

fn is_worth_a_warning(leak: &Finding) -> bool {
    !leak.is_minor() && (!leak.resource.is_host_memory() || leak.gained >= WARNING_BYTES)
}
