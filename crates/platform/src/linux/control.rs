//! Signals to the program's processes, and the reaping of leakline's children.

use super::process::kernels_id;
use super::{proc, shared_memory};
use crate::control::Request;
use procfs::process::{Process, Stat};
use rustix::process::{Signal, WaitOptions, kill_process, waitpid};
use std::ffi::OsStr;

/// The signal that a process has ended by, if it did not handle a [`Request::End`].
pub const END_SIGNAL: i32 = libc::SIGTERM;
/// The signal that a process has ended by after a [`Request::Kill`].
pub const KILL_SIGNAL: i32 = libc::SIGKILL;
/// The search for leakline among a process's ancestors ends here, since reused ids could lead it in a circle.
const MAX_ANCESTORS: usize = 256;

/// Makes a request of one process. A process that is gone, or that may not be signalled, is passed over.
pub fn send(pid: u32, request: Request) {
    let signal = match request {
        Request::Pause => Signal::STOP,
        Request::Resume => Signal::CONT,
        Request::End => Signal::TERM,
        Request::Kill => Signal::KILL,
    };
    if let Some(pid) = kernels_id(pid) {
        let _ = kill_process(pid, signal);
    }
}

/// Whether a process descends from this one. An orphan counts if its environment has, in `variable`, the address of
/// shared memory that this process made.
pub fn is_ours(pid: u32, variable: &str) -> bool {
    // In a container leakline may be process 1, from which every orphan descends. Then only its own children count.
    let is_descendant = match std::process::id() {
        1 => parent_of(pid) == Some(1),
        own => has_ancestor(pid, own),
    };
    is_descendant || has_our_address(pid, variable)
}

/// Whether a process descends from another.
pub fn has_ancestor(pid: u32, ancestor: u32) -> bool {
    std::iter::successors(parent_of(pid), |&pid| parent_of(pid)).take(MAX_ANCESTORS).any(|pid| pid == ancestor)
}

fn parent_of(pid: u32) -> Option<u32> {
    proc::parsed(pid, "stat").map(|stat: Stat| stat.ppid as u32)
}

fn has_our_address(pid: u32, variable: &str) -> bool {
    let Ok(variables) = Process::new(pid as i32).and_then(|process| process.environ()) else { return false };
    let prefix = shared_memory::address_prefix();
    variables.get(OsStr::new(variable)).is_some_and(|address| address.as_encoded_bytes().starts_with(prefix.as_bytes()))
}

/// Says whether descendants that lose their parent from here on become children of this process.
pub fn adopt_orphans(adopts: bool) {
    // SAFETY: this option takes a number, and only sets a flag of this process.
    unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, libc::c_ulong::from(adopts)) };
}

/// Reaps a child if it has ended. Returns whether there is no such child any more.
pub fn reap(pid: u32) -> bool {
    let is_running = kernels_id(pid).is_some_and(|pid| matches!(waitpid(Some(pid), WaitOptions::NOHANG), Ok(None)));
    !is_running
}

/// Reaps the children that have ended, but leaves one child's status for whoever waits for it. Once that child has
/// ended, others may be left too.
pub fn reap_all_but(spared: u32) {
    while let Some(pid) = ended_child().filter(|&pid| pid != spared) {
        reap(pid);
    }
}

/// The id of some child that has ended. It is not reaped.
fn ended_child() -> Option<u32> {
    // SAFETY: all zeros is a valid siginfo, and it stays so if no child has ended. Otherwise the call fills in the id.
    let pid = unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        libc::waitid(libc::P_ALL, 0, &mut info, libc::WEXITED | libc::WNOHANG | libc::WNOWAIT);
        info.si_pid()
    };
    (pid != 0).then_some(pid as u32)
}
