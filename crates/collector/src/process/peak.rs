//! What held the devices' memory when a process used the most of it.

use super::sites::{Booking, Sites};
use crate::census::SiteName;
use leakline_recording::{Amount, SiteId};

/// The sites are looked at again once the use is higher by one part in this many, so that a leak costs few looks.
const PRECISION: u64 = 128;
const MAX_HOLDERS: usize = 256;

#[derive(Clone, Default)]
pub struct Peak {
    /// The bytes in use now. A pool's blocks count, and its segments do not.
    in_use: u64,
    /// The same at the peak, the logical clock then, and the sites that held the most.
    pub bytes: u64,
    pub time: u64,
    pub holders: Vec<(SiteName, Amount)>,
}

impl Sites {
    pub fn counts_as_device_use(&self, site: SiteId) -> bool {
        self[site].traits.resource.is_device_memory() && !self[self[site].origin.unwrap_or(site)].is_capacity
    }

    /// As [`Sites::add`], for an object that may be device memory.
    pub fn add_object(&mut self, site: SiteId, bytes: u64) -> Booking {
        if self.counts_as_device_use(site) {
            self.peak.in_use = self.peak.in_use.saturating_add(bytes);
        }
        self.add(site, Amount::one(bytes))
    }

    /// As [`Sites::remove`], for an object that may be device memory.
    pub fn remove_object(&mut self, booking: Booking, bytes: u64) {
        if self.counts_as_device_use(booking.site) {
            if self.peak.in_use > self.peak.bytes.saturating_add(self.peak.bytes / PRECISION) {
                self.peak = self.device_use();
            }
            self.peak.in_use = self.peak.in_use.saturating_sub(bytes);
        }
        self.remove(booking, Amount::one(bytes));
    }

    /// Notes that a pool hands out blocks from what a site makes.
    pub fn make_capacity(&mut self, site: SiteId) {
        if !std::mem::replace(&mut self[site].is_capacity, true) {
            self.peak.in_use = self.device_use().in_use;
        }
    }

    /// Who holds the devices' memory now, the most first.
    pub fn device_use(&self) -> Peak {
        let in_use = self.iter().filter(|&(id, site)| site.series.live().bytes > 0 && self.counts_as_device_use(id));
        let mut holders: Vec<_> = in_use.map(|(id, site)| (self.name(id), site.series.live())).collect();
        let bytes = holders.iter().map(|&(_, amount)| amount).sum::<Amount>().bytes;
        holders.sort_by_key(|(_, amount)| std::cmp::Reverse(amount.bytes));
        holders.truncate(MAX_HOLDERS);
        Peak { in_use: bytes, bytes, time: self.time(), holders }
    }

    /// The peak so far, which may be now.
    pub fn device_peak(&self) -> Peak {
        if self.peak.in_use > self.peak.bytes { self.device_use() } else { self.peak.clone() }
    }
}
