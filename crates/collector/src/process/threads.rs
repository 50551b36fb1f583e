//! The threads that the program has started. Each counts until it has ended and has been joined or detached.
//!
//! A thread goes by three numbers. The agent gives it a *token* before it is started. Once it runs, it also has a
//! *handle*, by which the program joins or detaches it, and an *id*, by which the kernel lists it.

use super::sites::{Booking, Sites};
use leakline_platform::process::thread_ids;
use leakline_recording::{Amount, SiteId};
use std::collections::{BTreeMap, BTreeSet};

struct Started {
    booking: Booking,
    /// The handle and the id are known once it has run.
    handle: Option<u64>,
    id: Option<u64>,
    is_detached: bool,
    has_ended: bool,
}

#[derive(Default)]
pub struct Threads {
    by_token: BTreeMap<u64, Started>,
    /// The token for each handle.
    tokens: BTreeMap<u64, u64>,
    /// The handles of threads that were detached before they began to run.
    detached_early: BTreeSet<u64>,
}

impl Threads {
    /// Notes that the program is about to start a thread.
    pub fn start(&mut self, token: u64, is_detached: bool, site: SiteId, sites: &mut Sites) {
        self.remove(token, sites);
        let booking = sites.add(site, Amount::one(0));
        self.by_token.insert(token, Started { booking, handle: None, id: None, is_detached, has_ended: false });
    }

    /// Notes that a thread has begun to run.
    pub fn name(&mut self, token: u64, handle: u64, id: u64, sites: &mut Sites) {
        let Some(thread) = self.by_token.get_mut(&token).filter(|thread| thread.id.is_none()) else { return };
        (thread.handle, thread.id) = (Some(handle), Some(id));
        thread.is_detached |= self.detached_early.remove(&handle);
        // A handle is given out again only after its thread has been joined or detached, seen or not.
        if let Some(earlier_token) = self.tokens.insert(handle, token)
            && let Some(earlier) = self.by_token.remove(&earlier_token)
        {
            sites.remove(earlier.booking, Amount::one(0));
        }
    }

    /// Notes that a thread has ended. One that ends without having run could not be started.
    pub fn end(&mut self, token: u64, sites: &mut Sites) {
        match self.by_token.get_mut(&token) {
            Some(thread) if thread.id.is_some() && !thread.is_detached => thread.has_ended = true,
            _ => self.remove(token, sites),
        }
    }

    /// Notes that the program has joined a thread.
    pub fn join(&mut self, handle: u64, sites: &mut Sites) {
        if let Some(&token) = self.tokens.get(&handle) {
            self.remove(token, sites);
        }
    }

    /// Notes that the program will not join a thread, which is then freed as soon as it has ended.
    pub fn detach(&mut self, handle: u64, sites: &mut Sites) {
        let Some(&token) = self.tokens.get(&handle) else {
            self.detached_early.insert(handle);
            return;
        };
        match self.by_token.get_mut(&token) {
            Some(thread) if !thread.has_ended => thread.is_detached = true,
            _ => self.remove(token, sites),
        }
    }

    fn remove(&mut self, token: u64, sites: &mut Sites) {
        let Some(thread) = self.by_token.remove(&token) else { return };
        if let Some(handle) = thread.handle {
            self.tokens.remove(&handle);
        }
        sites.remove(thread.booking, Amount::one(0));
    }

    /// Catches up with what passed no hook. A thread that the kernel does not list has ended. A handle is the address
    /// of a part of the thread's stack, so one that is no longer mapped has been joined.
    pub fn check(&mut self, pid: u32, is_mapped: impl Fn(u64) -> bool, sites: &mut Sites) {
        if self.by_token.is_empty() {
            return;
        }
        let Some(running) = thread_ids(pid) else { return };
        let gone = self.by_token.iter().filter(|(_, thread)| thread.id.is_some_and(|id| !running.contains(&id)));
        let gone: Vec<_> = gone.map(|(&token, thread)| (token, thread.handle)).collect();
        for (token, handle) in gone {
            if handle.is_some_and(&is_mapped) { self.end(token, sites) } else { self.remove(token, sites) }
        }
    }
}
