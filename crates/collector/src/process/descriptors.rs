//! The open file descriptors. One may be closed without a hook seeing it, so the kernel's list has the last word.

use super::sites::{Booking, Sites};
use crate::numbered_entries;
use leakline_recording::{Amount, SiteId};
use std::collections::BTreeMap;

/// By number.
#[derive(Default)]
pub struct Descriptors(BTreeMap<u64, Booking>);

impl Descriptors {
    /// One that is still listed with this number was closed unseen, or by this very call.
    pub fn open(&mut self, number: u64, site: SiteId, sites: &mut Sites) {
        self.close(number, number, sites);
        self.0.insert(number, sites.add(site, Amount::one(0)));
    }

    pub fn close(&mut self, first: u64, last: u64, sites: &mut Sites) {
        while let Some((&number, &booking)) = self.0.range(first..).next().filter(|(number, _)| **number <= last) {
            self.0.remove(&number);
            sites.remove(booking, Amount::one(0));
        }
    }

    /// Drops those that the process no longer has. Each was open before it was recorded, so none is missing for being
    /// too new.
    pub fn check(&mut self, pid: u32, sites: &mut Sites) {
        let Some(open) = (!self.0.is_empty()).then(|| numbered_entries(pid, "fd")).flatten() else { return };
        let gone: Vec<u64> = self.0.keys().copied().filter(|number| !open.contains(number)).collect();
        gone.into_iter().for_each(|number| self.close(number, number, sites));
    }
}

/// The words that a process has given to `epoll`. A server may keep its only pointer to a connection there.
pub fn kept_by_epoll(pid: u32) -> Vec<u64> {
    /// The process waits meanwhile, and makes its instances of `epoll` before most of its other descriptors.
    const MOST_DESCRIPTORS: usize = 8192;
    let is_epoll = |number: &u64| {
        std::fs::read_link(format!("/proc/{pid}/fd/{number}"))
            .is_ok_and(|name| name.as_os_str() == "anon_inode:[eventpoll]")
    };
    let mut words = Vec::new();
    for number in numbered_entries(pid, "fd").into_iter().flatten().take(MOST_DESCRIPTORS).filter(is_epoll) {
        let facts = std::fs::read_to_string(format!("/proc/{pid}/fdinfo/{number}")).unwrap_or_default();
        let texts = facts.split("data:").skip(1).filter_map(|rest| rest.split_whitespace().next());
        words.extend(texts.filter_map(|text| u64::from_str_radix(text, 16).ok()));
    }
    words
}
