//! Facts about a process.

pub use super::attach::{age, command, descendants, environment, process_of_thread};

use super::files::recorded_path;
use super::handles::{Handle, check, room_for_path, text_in};
use super::snapshot;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;
use windows_sys::Win32::Foundation::{FILETIME, STILL_ACTIVE, WAIT_TIMEOUT};
use windows_sys::Win32::System::ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::Threading::{
    GetExitCodeProcess, GetProcessTimes, PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_SYNCHRONIZE,
    QueryFullProcessImageNameW, WaitForSingleObject,
};

/// A process that has not ended.
fn running(pid: u32) -> Option<Handle> {
    let process = Handle::of_process(pid, PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_SYNCHRONIZE).ok()?;
    // SAFETY: the handle is open, and the call does not wait.
    (unsafe { WaitForSingleObject(process.raw(), 0) } == WAIT_TIMEOUT).then_some(process)
}

/// Whether there is such a process. One that has ended does not count, though somebody may keep its handle for good.
pub fn exists(pid: u32) -> bool {
    is_running(pid)
}

/// Whether a process exists and has not ended.
pub fn is_running(pid: u32) -> bool {
    running(pid).is_some()
}

/// The file of the program that a process runs.
pub fn executable(pid: u32) -> Option<PathBuf> {
    let mut room = room_for_path();
    let mut length = room.len() as u32;
    // SAFETY: the handle is open, and the call is given the length of the room.
    check(unsafe { QueryFullProcessImageNameW(running(pid)?.raw(), 0, room.as_mut_ptr(), &mut length) }).ok()?;
    Some(recorded_path(text_in(&room).as_encoded_bytes()).into())
}

/// How long all the threads of a process have computed, in its own code and in the kernel.
pub fn cpu_time(pid: u32) -> Option<Duration> {
    const TICK_NS: u64 = 100;
    let [mut made, mut ended, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: the handle is open, and the times outlive the call.
    check(unsafe { GetProcessTimes(running(pid)?.raw(), &mut made, &mut ended, &mut kernel, &mut user) }).ok()?;
    let ticks = |time: FILETIME| u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime);
    Some(Duration::from_nanos((ticks(kernel) + ticks(user)) * TICK_NS))
}

fn counters(pid: u32) -> Option<PROCESS_MEMORY_COUNTERS> {
    let (mut counters, bytes) = (PROCESS_MEMORY_COUNTERS::default(), size_of::<PROCESS_MEMORY_COUNTERS>() as u32);
    // SAFETY: the handle is open, and the call is given the size of what it fills.
    check(unsafe { K32GetProcessMemoryInfo(running(pid)?.raw(), &mut counters, bytes) }).ok()?;
    Some(counters)
}

/// The working set of a process. Asking costs the same at any size.
pub fn resident_bytes(pid: u32) -> Option<u64> {
    Some(counters(pid)?.WorkingSetSize as u64)
}

/// The commit size of a process, which neither a file nor shared memory is behind. Asking costs the same at any size.
pub fn anonymous_bytes(pid: u32) -> Option<u64> {
    Some(counters(pid)?.PagefileUsage as u64)
}

/// The system does not divide pages among the processes that share them.
pub fn proportional_bytes(_: u32) -> Option<u64> {
    None
}

/// Nothing is forked here: a process that ends stands still until it has been searched.
pub fn bytes_kept_by_fork(_: u32) -> Option<u64> {
    None
}

/// There are no filters for system calls here.
pub fn has_other_sandbox(_: u32) -> bool {
    false
}

/// The values of the open handles of a process. Gives nothing once it has begun to die.
pub fn open_descriptors(pid: u32) -> Option<BTreeSet<u64>> {
    snapshot::handles(pid).filter(|_| has_no_status(pid))
}

/// The ids of the threads of a process. Gives nothing once it has begun to die.
pub fn thread_ids(pid: u32) -> Option<BTreeSet<u64>> {
    Some(snapshot::threads(pid)?.into_iter().map(u64::from).collect()).filter(|_| has_no_status(pid))
}

/// A process has its exit status before it loses its handles, and is signalled only after.
fn has_no_status(pid: u32) -> bool {
    let mut status = 0;
    // SAFETY: the handle is open, and the status outlives the call.
    running(pid).is_some_and(|process| unsafe { GetExitCodeProcess(process.raw(), &mut status) } != 0)
        && status == STILL_ACTIVE as u32
}

/// The system does not tell which words it keeps for a process, such as the keys of its completion ports.
pub fn words_kept_by_kernel(_: u32) -> Vec<u64> {
    Vec::new()
}
