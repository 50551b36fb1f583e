//! Facts about a process, from `/proc`.

use super::machine::page_bytes;
use super::proc;
use procfs::process::{SmapsRollup, Stat, StatM, Status};
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

/// The unit of the times in `/proc`, on every Linux.
const TICK_MS: u64 = 10;

/// The kernel's form of a process id. Gives nothing for a number that `kill` would take for a group of processes.
pub(super) fn kernels_id(pid: u32) -> Option<Pid> {
    Pid::from_raw(i32::try_from(pid).ok()?)
}

/// Whether there is such a process. It may have ended, and be waiting for its parent to notice.
pub fn exists(pid: u32) -> bool {
    kernels_id(pid).is_some_and(|pid| test_kill_process(pid) != Err(Errno::SRCH))
}

/// Whether a process exists and has not ended.
pub fn is_running(pid: u32) -> bool {
    // A process whose first thread alone has ended is called a zombie too.
    let has_ended = proc::parsed(pid, "stat").is_some_and(|stat: Stat| stat.state == 'Z' && stat.num_threads == 1);
    exists(pid) && !has_ended
}

/// The file of the program that a process runs.
pub fn executable(pid: u32) -> Option<PathBuf> {
    fs::read_link(proc::path(pid, "exe")).ok()
}

/// How long all the threads of a process have computed, in its own code and in the kernel.
pub fn cpu_time(pid: u32) -> Option<Duration> {
    let stat: Stat = proc::parsed(pid, "stat")?;
    Some(Duration::from_millis((stat.utime + stat.stime) * TICK_MS))
}

/// The resident memory of a process. Asking costs the same at any size.
pub fn resident_bytes(pid: u32) -> Option<u64> {
    let pages: StatM = proc::parsed(pid, "statm")?;
    Some(pages.resident * page_bytes())
}

/// The resident memory that neither a file nor shared memory is behind. Asking costs the same at any size.
pub fn anonymous_bytes(pid: u32) -> Option<u64> {
    let pages: StatM = proc::parsed(pid, "statm")?;
    Some(pages.resident.saturating_sub(pages.shared) * page_bytes())
}

/// The resident memory of a process, with each page divided among the processes that share it. Asking costs in
/// proportion to its size, and not every system can tell.
pub fn proportional_bytes(pid: u32) -> Option<u64> {
    let rollup: SmapsRollup = proc::parsed(pid, "smaps_rollup")?;
    rollup.memory_map_rollup.iter().next()?.extension.map.get("Pss").copied()
}

/// The memory that a fork of a process would keep after the process has ended. Gives nothing if the process has given
/// up its memory, or if the system does not tell that from the memory that files are behind.
pub fn bytes_kept_by_fork(pid: u32) -> Option<u64> {
    let status: Status = proc::parsed(pid, "status")?;
    Some(status.rssanon? * 1024)
}

/// Whether a process is under a filter for system calls that this one is not under, or the other way round.
pub fn has_other_sandbox(pid: u32) -> bool {
    // `procfs` does not read the number of filters.
    let filters = |pid| {
        let status = proc::text(pid, "status").ok()?;
        Some(["Seccomp:", "Seccomp_filters:"].map(|label| proc::number_after(&status, label)))
    };
    filters(pid).is_some_and(|theirs| Some(theirs) != filters(std::process::id()))
}

/// The numbers of the open descriptors of a process. Gives nothing once it has begun to die.
pub fn open_descriptors(pid: u32) -> Option<BTreeSet<u64>> {
    numbered_entries(pid, "fd")
}

/// The ids that the threads of a process know themselves by. Gives nothing once it has begun to die.
pub fn thread_ids(pid: u32) -> Option<BTreeSet<u64>> {
    let inner_id = |file: &str| Some(*proc::parsed::<Status>(pid, file)?.nspid?.last()? as u64);
    let threads = outer_thread_ids(pid)?;
    if inner_id("status").is_none_or(|id| id == u64::from(pid)) {
        return Some(threads);
    }
    Some(threads.iter().filter_map(|thread| inner_id(&format!("task/{thread}/status"))).collect())
}

/// The same as leakline knows them, which differs for a process in a pid namespace of its own.
pub(super) fn outer_thread_ids(pid: u32) -> Option<BTreeSet<u64>> {
    numbered_entries(pid, "task")
}

/// The process that a thread belongs to. The id of a process is that of its first thread.
pub fn process_of_thread(thread: u32) -> Option<u32> {
    proc::parsed(thread, "status").map(|status: Status| status.tgid as u32)
}

/// The program that a process runs, and its arguments.
pub fn command(pid: u32) -> Vec<String> {
    let text = proc::text(pid, "cmdline").unwrap_or_default();
    text.trim_end_matches('\0').split('\0').map(str::to_owned).collect()
}

/// The environment that a process was started with.
pub fn environment(pid: u32) -> BTreeMap<String, String> {
    let text = proc::text(pid, "environ").unwrap_or_default();
    text.split('\0')
        .filter_map(|entry| entry.split_once('='))
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}

/// How long a process has been running.
pub fn age(pid: u32) -> Option<Duration> {
    let stat: Stat = proc::parsed(pid, "stat")?;
    let since_boot = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
    Duration::try_from(since_boot).ok()?.checked_sub(Duration::from_millis(stat.starttime * TICK_MS))
}

/// The children of a process, their children and so on, each after its parent.
pub fn descendants(pid: u32) -> Vec<u32> {
    let all = fs::read_dir("/proc").into_iter().flatten().flatten();
    let ids = all.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let with_parents: Vec<(u32, u32)> =
        ids.filter_map(|id| Some((id, proc::parsed::<Stat>(id, "stat")?.ppid as u32))).collect();
    let (mut found, mut done) = (vec![pid], 0);
    while let Some(&parent) = found.get(done) {
        found.extend(with_parents.iter().filter(|&&(id, of)| of == parent && id != pid).map(|&(id, _)| id));
        done += 1;
    }
    found.split_off(1)
}

/// The numbers in one of a process's folders. The listings of `procfs` also open each entry, which took eight times
/// as long for 900 descriptors. And they pass over an entry that they can't open, which would then seem to be gone.
fn numbered_entries(pid: u32, folder: &str) -> Option<BTreeSet<u64>> {
    let mut numbers = BTreeSet::new();
    for entry in fs::read_dir(proc::path(pid, folder)).ok()? {
        numbers.insert(entry.ok()?.file_name().to_str()?.parse().ok()?);
    }
    // Dying empties these folders. A process gives up its memory first, so one that has some had not begun to die.
    (resident_bytes(pid)? > 0).then_some(numbers)
}

/// The words that a process has given the kernel to keep. A server may keep its only pointer to a connection there.
pub fn words_kept_by_kernel(pid: u32) -> Vec<u64> {
    /// The process waits meanwhile, and makes its instances of `epoll` before most of its other descriptors.
    const MAX_DESCRIPTORS: usize = 8192;
    let mut words = Vec::new();
    for number in open_descriptors(pid).into_iter().flatten().take(MAX_DESCRIPTORS) {
        let target = fs::read_link(proc::path(pid, &format!("fd/{number}")));
        if target.is_ok_and(|name| name.as_os_str() == "anon_inode:[eventpoll]") {
            // `procfs` has no parser for this file. Each descriptor that is being polled has a line with `data: HEX`.
            let listing = proc::text(pid, &format!("fdinfo/{number}")).unwrap_or_default();
            let values = listing.split("data:").skip(1).filter_map(|rest| rest.split_whitespace().next());
            words.extend(values.filter_map(|value| u64::from_str_radix(value, 16).ok()));
        }
    }
    words
}
