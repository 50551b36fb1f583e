//! Who held the memory when a device call ran out of it.

use crate::{Failure, Holder, View};
use leakline_recording::{Held, Keeper};

pub fn failure(view: &View) -> Option<Failure> {
    let failure = view.process.out_of_memory.as_ref()?;
    let error = failure.api.and_then(|api| api.memory_error(failure.code));
    let holder = |&Held { site: id, amount }: &Held| {
        let site = view.site(id);
        let owner = view.stacks.owner(view.blame(id));
        Holder {
            resource: site.resource,
            amount,
            owner,
            stack: site.stack.clone(),
            by_commands: site.keeper == Keeper::Command,
        }
    };
    // The driver's host memory may be those same buffers again.
    let bears = |held: &&Held| {
        !view.site(held.site).resource.is_host()
            || error.is_some_and(|error| error.on_host) && !view.blame(held.site).in_driver
    };
    let mut holders: Vec<Holder> = failure.holders.iter().filter(bears).map(holder).collect();
    holders.sort_by_key(|holder| std::cmp::Reverse(holder.amount.bytes));
    Some(Failure {
        error: error.map_or_else(|| format!("error {}", failure.code), |error| error.name.into()),
        bytes: failure.bytes,
        stack: failure.stack.clone(),
        count: failure.count,
        device_bytes: failure.device_bytes,
        holders,
    })
}
