//! Mappings and System V segments. The loader's own pass no hook, and the files that a driver maps are not recorded.

use crate::arch::{Saved, enter_with_saved};
use crate::host::heap::guard;
use crate::os::{self, next};
use crate::record::ONE_ORDER;
use crate::thread::Guard;
use leakline_wire::Event;

const FAILED: usize = !0;

enter_with_saved!(
    #[unsafe(no_mangle)]
    mmap,
    map
);
enter_with_saved!(
    #[unsafe(no_mangle)]
    mmap64,
    map
);
enter_with_saved!(
    #[unsafe(no_mangle)]
    mremap,
    remap
);
enter_with_saved!(
    #[unsafe(no_mangle)]
    shmat,
    attach
);

extern "C" fn map(saved: &Saved) -> usize {
    let (guard, arguments) = (guard(), saved.arguments(6));
    // SAFETY: this is the real function, with the program's arguments.
    let result = unsafe { arguments.call(next!(mmap)) };
    let (address, bytes, flags) = (result as u64, arguments[1] as u64, arguments.int(3) as libc::c_int);
    if let Some(mut guard) = guard.filter(|_| result != FAILED) {
        guard.with(|thread| {
            // A GPU's driver reserves hundreds of GiB of addresses, which are no memory.
            let only_reserves = arguments.int(2) == libc::PROT_NONE as usize && thread.calls.in_driver();
            if flags & libc::MAP_ANONYMOUS != 0 && !only_reserves {
                let stack = thread.stack(saved.caller());
                thread.channel.send(ONE_ORDER, stack, Event::Map { address, bytes });
            } else if !thread.calls.in_driver() {
                let stack = thread.stack(saved.caller());
                let descriptor = u64::from(arguments.int(4) as u32);
                thread.channel.send(ONE_ORDER, stack, Event::MapFile { address, bytes, descriptor });
            } else if flags & libc::MAP_FIXED != 0 {
                thread.channel.send(ONE_ORDER, 0, Event::Unmap { address, bytes });
            }
        });
    }
    result
}

/// The old addresses can go to another thread before the call returns, so it is told of first.
extern "C" fn remap(saved: &Saved) -> usize {
    let (mut guard, arguments) = (guard(), saved.arguments(5));
    let [from, from_bytes, bytes] = [0, 1, 2].map(|index| arguments[index] as u64);
    let stays = arguments.int(3) as libc::c_int & libc::MREMAP_DONTUNMAP != 0;
    let from_bytes = if stays { 0 } else { from_bytes };
    send(&mut guard, Event::Remapping { address: from, bytes: from_bytes });
    // SAFETY: this is the real function, with the program's arguments.
    let result = unsafe { arguments.call(next!(mremap)) };
    if result == FAILED {
        send(&mut guard, Event::Outcome { key: from, succeeded: false });
    } else if let Some(guard) = &mut guard {
        guard.with(|thread| {
            let stack = thread.stack(saved.caller());
            thread.channel.send(ONE_ORDER, stack, Event::Remap { from, from_bytes, address: result as u64, bytes });
        });
    }
    result
}

fn send(guard: &mut Option<Guard>, event: Event) {
    if let Some(guard) = guard {
        guard.with(|thread| thread.channel.send(ONE_ORDER, 0, event));
    }
}

/// Tells of a call that gives back the range at `address`, makes it, and tells whether it succeeded.
fn giving_back(address: usize, event: Event, call: impl FnOnce() -> libc::c_int) -> libc::c_int {
    let mut guard = guard();
    send(&mut guard, event);
    let status = call();
    send(&mut guard, Event::Outcome { key: address as u64, succeeded: status == 0 });
    status
}

#[unsafe(no_mangle)]
unsafe extern "C" fn munmap(address: usize, bytes: usize) -> libc::c_int {
    let event = Event::Unmapping { address: address as u64, bytes: bytes as u64 };
    // SAFETY: this is the real function, with the program's arguments.
    giving_back(address, event, || unsafe { next!(munmap: fn(usize, usize) -> libc::c_int)(address, bytes) })
}

extern "C" fn attach(saved: &Saved) -> usize {
    const NO_DESCRIPTOR: u64 = u64::MAX;
    let (guard, arguments) = (guard(), saved.arguments(3));
    // SAFETY: this is the real function, with the program's arguments.
    let result = unsafe { arguments.call(next!(shmat)) };
    if let Some(mut guard) = guard.filter(|_| result != FAILED) {
        guard.with(|thread| {
            if !thread.calls.in_driver()
                && let Some(bytes) = os::segment_bytes(arguments.int(0) as libc::c_int)
            {
                let event = Event::MapFile { address: result as u64, bytes, descriptor: NO_DESCRIPTOR };
                let stack = thread.stack(saved.caller());
                thread.channel.send(ONE_ORDER, stack, event);
            }
        });
    }
    result
}

#[unsafe(no_mangle)]
unsafe extern "C" fn shmdt(address: usize) -> libc::c_int {
    let event = Event::UnmapSegment { address: address as u64 };
    // SAFETY: this is the real function, with the program's argument.
    giving_back(address, event, || unsafe { next!(shmdt: fn(usize) -> libc::c_int)(address) })
}
