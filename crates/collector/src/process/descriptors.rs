//! The open file descriptors. One may be closed without a hook seeing it, so the kernel's list has the last word.

use super::sites::{Booking, Sites};
use leakline_platform::process::open_descriptors;
use leakline_recording::{Amount, SiteId};
use std::collections::BTreeMap;

/// The descriptors that a process has opened, by their numbers.
#[derive(Default)]
pub struct Descriptors(BTreeMap<u64, Booking>);

impl Descriptors {
    /// Adds a descriptor. One that is still listed with this number was closed unseen, or by this very call.
    pub fn open(&mut self, number: u64, site: SiteId, sites: &mut Sites) {
        self.close(number, number, sites);
        self.0.insert(number, sites.add(site, Amount::one(0)));
    }

    /// Removes the descriptors from `first` to `last`, both included.
    pub fn close(&mut self, first: u64, last: u64, sites: &mut Sites) {
        while let Some((&number, &booking)) = self.0.range(first..).next().filter(|(number, _)| **number <= last) {
            self.0.remove(&number);
            sites.remove(booking, Amount::one(0));
        }
    }

    /// Drops those that the process no longer has. Each was open before it was recorded, so none is missing for being
    /// too new.
    pub fn check(&mut self, pid: u32, sites: &mut Sites) {
        if self.0.is_empty() {
            return;
        }
        let Some(open) = open_descriptors(pid) else { return };
        let closed: Vec<u64> = self.0.keys().copied().filter(|number| !open.contains(number)).collect();
        for number in closed {
            self.close(number, number, sites);
        }
    }
}
