//! Who held the memory when a device call ran out of it.

use crate::{Failure, Holder, View};
use leakline_recording::{Held, Keeper};

const OUT_OF_HOST_MEMORY: i32 = -6;

fn error_name(code: i32) -> String {
    match code {
        2 => "CUDA_ERROR_OUT_OF_MEMORY".into(),
        -4 => "CL_MEM_OBJECT_ALLOCATION_FAILURE".into(),
        -5 => "CL_OUT_OF_RESOURCES".into(),
        OUT_OF_HOST_MEMORY => "CL_OUT_OF_HOST_MEMORY".into(),
        -61 => "CL_INVALID_BUFFER_SIZE".into(),
        _ => format!("error {code}"),
    }
}

pub fn failure(view: &View) -> Option<Failure> {
    let failure = view.process.out_of_memory.as_ref()?;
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
            || failure.code == OUT_OF_HOST_MEMORY && !view.blame(held.site).in_driver
    };
    let mut holders: Vec<Holder> = failure.holders.iter().filter(bears).map(holder).collect();
    holders.sort_by_key(|holder| std::cmp::Reverse(holder.amount.bytes));
    Some(Failure {
        error: error_name(failure.code),
        bytes: failure.bytes,
        stack: failure.stack.clone(),
        count: failure.count,
        device_bytes: failure.device_bytes,
        holders,
    })
}
