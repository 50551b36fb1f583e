//! Invites the processes that descend from the one that was named.
//!
//! A child that a watched process starts comes by itself. But one may be started while its parent is still joining, or
//! past the hooks, as `system` does. So the family is looked at again and again.

use super::invitation::{Host, Watched, check};
use anyhow::Result;
use leakline_platform::attach::Injection;
use leakline_platform::{process, threads};
use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

const BETWEEN_LOOKS: Duration = Duration::from_secs(1);
/// A younger process may still be running on its parent's memory, or be about to come by itself.
const LEAST_AGE: Duration = Duration::from_millis(200);

/// A clone is the same family.
#[derive(Clone)]
pub struct Family(Arc<Mutex<State>>);

struct State {
    /// It is gone once the watching is over.
    host: Option<Host>,
    /// What came of inviting each process that is still there.
    invited: BTreeMap<u32, Result<Option<Injection>>>,
}

impl Family {
    pub fn new(host: Host) -> Family {
        Family(Arc::new(Mutex::new(State { host: Some(host), invited: BTreeMap::new() })))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts the thread that does the inviting. The collector must not wait for it.
    pub fn follow(&self, root: u32) -> io::Result<()> {
        let family = self.clone();
        threads::spawn(move || {
            let mut rest = LEAST_AGE;
            while family.invite_new(root).is_some() {
                std::thread::sleep(std::mem::replace(&mut rest, BETWEEN_LOOKS));
            }
        })
    }

    /// Nothing once the watching is over.
    fn invite_new(&self, root: u32) -> Option<()> {
        let mut descendants = process::descendants(root);
        descendants.retain(|&pid| pid != std::process::id() && process::age(pid).is_some_and(|age| age >= LEAST_AGE));
        self.state().invited.retain(|pid, _| descendants.contains(pid));
        for pid in descendants {
            let mut state = self.state();
            if state.invited.contains_key(&pid) {
                continue;
            }
            let host = state.host.as_mut()?;
            let invitation = (!host.memory.is_mapped_by(pid)).then(|| host.invitation_for(pid));
            drop(state);
            let outcome = invitation.map_or(Ok(None), |invitation| invitation?.send());
            self.state().invited.insert(pid, outcome);
        }
        self.state().host.as_ref().map(drop)
    }

    /// Ends the inviting, and names each running process that could not be watched, with the reason.
    pub fn close(&self) -> Vec<String> {
        let mut state = self.state();
        state.host = None;
        let mut unwatched = Vec::new();
        for (pid, outcome) in std::mem::take(&mut state.invited) {
            let error = outcome.and_then(|injection| injection.iter().try_for_each(check)).err();
            // One that has come by itself meanwhile refuses to come again.
            if let Some((error, program)) = error.filter(|error| !error.is::<Watched>()).zip(process::executable(pid)) {
                unwatched.push(format!("{}, which could not be attached to: {error:#}", program.display()));
            }
        }
        unwatched
    }
}
