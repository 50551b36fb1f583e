//! What held the devices' memory when a process used the most of it.

use super::sites::{Booking, Sites};
use crate::census::SiteName;
use leakline_model::Role;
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
    /// Whether a site's bytes add to what is in use on a device. Memory that an allocator divides up counts through the
    /// objects in it, and any other memory counts in place of its object.
    pub fn counts_as_device_use(&self, site: SiteId) -> bool {
        let made_at = &self[self[site].origin.unwrap_or(site)];
        let binding = made_at.binding.as_deref();
        let is_counted = match made_at.traits.resource.role() {
            Role::Memory | Role::Capacity => !made_at.is_capacity,
            Role::Bound => binding.and_then(|binding| binding.memory).is_some_and(|memory| self[memory].is_capacity),
            _ => false,
        };
        is_counted && !binding.is_some_and(|binding| binding.on_host)
    }

    /// Notes that a site is about to make more memory for objects to be bound to.
    pub fn begin_memory(&mut self, site: SiteId, on_host: bool) {
        self.recounting(site, |sites| {
            let binding = sites[site].binding.get_or_insert_default();
            (binding.on_host, binding.empty_at_last_hit) = (on_host, binding.empty);
        });
    }

    /// Notes that an object from one site was bound to memory from another. If a site's objects lie now in an
    /// allocator's blocks and now in memory of their own, the blocks speak for it.
    pub fn bind(&mut self, site: SiteId, memory: SiteId) {
        let known = self[site].binding.as_ref().and_then(|binding| binding.memory);
        if known.is_some_and(|known| self[known].is_capacity && !self[memory].is_capacity) {
            return;
        }
        let on_host = self[memory].binding.as_ref().is_some_and(|binding| binding.on_host);
        self[site].device = self[memory].device;
        self.recounting(site, |sites| {
            let binding = sites[site].binding.get_or_insert_default();
            (binding.memory, binding.on_host) = (Some(memory), on_host);
        });
    }

    /// Makes a change to a site that may alter whether its bytes count.
    fn recounting(&mut self, site: SiteId, change: impl FnOnce(&mut Sites)) {
        let counted_before = self.counts_as_device_use(site);
        change(self);
        let (bytes, in_use) = (self[site].series.live().bytes, self.peak.in_use);
        self.peak.in_use = match (counted_before, self.counts_as_device_use(site)) {
            (false, true) => in_use.saturating_add(bytes),
            (true, false) => in_use.saturating_sub(bytes),
            _ => in_use,
        };
    }

    /// As [`Sites::add`], for an object that may be device memory.
    pub fn add_object(&mut self, site: SiteId, bytes: u64) -> Booking {
        self.count_more(site, bytes);
        self.add(site, Amount::one(bytes))
    }

    /// As [`Sites::remove`], for an object that may be device memory.
    pub fn remove_object(&mut self, booking: Booking, bytes: u64) {
        self.count_less(booking.site, bytes);
        self.remove(booking, Amount::one(bytes));
    }

    /// As [`Sites::replace`], for an object that may be device memory.
    pub fn replace_object(&mut self, (old, old_bytes): (Booking, u64), site: SiteId, bytes: u64) -> Booking {
        self.count_less(old.site, old_bytes);
        self.count_more(site, bytes);
        self.replace((old, Amount::one(old_bytes)), site, Amount::one(bytes))
    }

    /// Adds bytes to an object. That is no hit of its site.
    pub fn enlarge_object(&mut self, Booking { site, birth }: Booking, bytes: u64) {
        self.count_more(site, bytes);
        let more = Amount { objects: 0, bytes };
        self[site].ages.enlarge(birth, more);
        self[site].series.enlarge(more);
    }

    fn count_more(&mut self, site: SiteId, bytes: u64) {
        if self.counts_as_device_use(site) {
            self.peak.in_use = self.peak.in_use.saturating_add(bytes);
        }
    }

    /// The peak is noted just before the use falls.
    fn count_less(&mut self, site: SiteId, bytes: u64) {
        if self.counts_as_device_use(site) {
            if self.peak.in_use > self.peak.bytes.saturating_add(self.peak.bytes / PRECISION) {
                self.peak = self.device_use();
            }
            self.peak.in_use = self.peak.in_use.saturating_sub(bytes);
        }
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
