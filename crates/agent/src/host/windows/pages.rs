//! Whole pages: those that are committed, and views of files and of shared memory. Addresses that are only reserved are no
//! memory, and are not recorded. Nor are the views that a driver maps.

use super::rows::{Call, rows};
use crate::arch::MIN_PAGE_BYTES;
use crate::host::heap::guard;
use crate::os;
use crate::record::ONE_ORDER;
use leakline_wire::Event;
use windows_sys::Win32::System::Memory::{MEM_COMMIT, MEM_RELEASE};

rows! {
    VirtualAlloc 4, VirtualAllocFromApp 4 => |call| allocate(&call, 0);
    VirtualAllocEx 5, VirtualAllocExNuma 6 => |call| if is_own_process(call.arguments[0]) { allocate(&call, 1) } else { call.forward() };
    VirtualAlloc2 7 => |call| if call.arguments[0] == 0 || is_own_process(call.arguments[0]) { allocate(&call, 1) } else { call.forward() };
    VirtualFree 3 => |call| free(&call, 0);
    VirtualFreeEx 4 => |call| if is_own_process(call.arguments[0]) { free(&call, 1) } else { call.forward() };
    MapViewOfFile 5, MapViewOfFileEx 6, MapViewOfFileExNuma 7 => map_view;
    UnmapViewOfFile 1, UnmapViewOfFileEx 2 => |call| give_back(&call, call.arguments[0], os::allocation_bytes(call.arguments[0]));
}

pub(super) fn is_own_process(handle: usize) -> bool {
    // SAFETY: the call refuses what is no handle of a process.
    os::keeping_errno(|| unsafe { windows_sys::Win32::System::Threading::GetProcessId(handle as _) })
        == os::process_id()
}

/// The arguments from the index `first` on are an address or null, a size, and what is to be done.
fn allocate(call: &Call, first: usize) -> usize {
    let (guard, start) = (guard(), call.forward());
    let (wanted, bytes, kind) =
        (call.arguments[first], call.arguments[first + 1], call.arguments.int(first + 2) as u32);
    if let Some(mut guard) = guard.filter(|_| start != 0 && kind & MEM_COMMIT != 0) {
        let end = if wanted == 0 { start } else { wanted } + bytes;
        guard.with(|thread| {
            let stack = thread.stack(call.caller);
            thread.channel.send(ONE_ORDER, stack, Event::Map { address: start as u64, bytes: (end - start) as u64 });
        });
    }
    start
}

/// The arguments are as for [`allocate`]. A size of zero stands for all of the allocation.
fn free(call: &Call, first: usize) -> usize {
    let (address, bytes, kind) =
        (call.arguments[first], call.arguments[first + 1], call.arguments.int(first + 2) as u32);
    let start = address & !(MIN_PAGE_BYTES - 1);
    let is_whole = bytes == 0 || kind & MEM_RELEASE != 0;
    give_back(call, start, if is_whole { os::allocation_bytes(start) } else { bytes.saturating_add(address - start) })
}

/// Tells of a call that gives back a range, makes it, and tells whether it succeeded.
fn give_back(call: &Call, start: usize, bytes: usize) -> usize {
    let Some(mut guard) = guard() else { return call.forward() };
    let mut send = |event| guard.with(|thread| thread.channel.send(ONE_ORDER, 0, event));
    send(Event::Unmapping { address: start as u64, bytes: bytes as u64 });
    let result = call.forward();
    send(Event::Outcome { key: start as u64, succeeded: result as u32 != 0 });
    result
}

fn map_view(call: Call) -> usize {
    let (guard, start) = (guard(), call.forward());
    if let Some(mut guard) = guard.filter(|_| start != 0) {
        guard.with(|thread| {
            if !thread.calls.in_driver() {
                let (address, bytes) = (start as u64, os::allocation_bytes(start) as u64);
                let stack = thread.stack(call.caller);
                thread.channel.send(
                    ONE_ORDER,
                    stack,
                    Event::MapFile { address, bytes, descriptor: call.arguments[0] as u64 },
                );
            }
        });
    }
    start
}
