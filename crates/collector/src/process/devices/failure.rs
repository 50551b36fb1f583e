//! A device call that failed for lack of memory, and who held the memory at that moment.

use crate::census::SiteName;
use crate::process::Peak;
use crate::process::sites::Sites;
use crate::stacks::StackId;
use leakline_recording::{Amount, OutOfMemory};

/// How many holders of each kind of memory are named.
const HOLDERS_NAMED: usize = 12;

#[derive(Clone)]
pub struct Failure {
    pub stack: StackId,
    /// The parts that name no stack and no site.
    pub facts: OutOfMemory,
    pub holders: Vec<(SiteName, Amount)>,
}

impl Failure {
    /// A failure that has just happened at this stack.
    pub fn new(facts: OutOfMemory, stack: StackId, sites: &Sites) -> Failure {
        let Peak { bytes: device_bytes, holders: device, .. } = sites.device_use();
        let on_host = sites.iter().filter(|(_, site)| site.traits.resource.is_host() && site.series.live().bytes > 0);
        let mut host: Vec<_> = on_host.map(|(id, site)| (sites.name(id), site.series.live())).collect();
        host.sort_by_key(|(_, amount)| std::cmp::Reverse(amount.bytes));
        let holders = [device, host].into_iter().flat_map(|held| held.into_iter().take(HOLDERS_NAMED)).collect();
        Failure { stack, facts: OutOfMemory { device_bytes, ..facts }, holders }
    }
}
