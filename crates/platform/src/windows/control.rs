//! Pauses and ends the program's processes. They are told from others by a job, which their children join too.

pub use super::attach::has_ancestor;

use super::handles::{Handle, check};
use super::snapshot;
use crate::control::{Request, status_after};
use std::io;
use std::ptr::null;
use std::sync::LazyLock;
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, IsProcessInJob, JOB_OBJECT_LIMIT_BREAKAWAY_OK,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation, SetInformationJobObject,
};
use windows_sys::Win32::System::Threading::{
    OpenThread, PROCESS_QUERY_INFORMATION, PROCESS_TERMINATE, ResumeThread, SuspendThread, THREAD_SUSPEND_RESUME,
    TerminateProcess,
};

/// Windows has no signals. A process that leakline ends gets the status that a shell gives after this one.
pub const END_SIGNAL: i32 = 15;
/// No process ends by it here.
pub const KILL_SIGNAL: i32 = 9;

static JOB: LazyLock<io::Result<Handle>> = LazyLock::new(|| {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    // A program may ask for a child that is in no job, and that must not fail.
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_BREAKAWAY_OK;
    // SAFETY: the handle is new, and the second call is given the size of the limits.
    unsafe {
        let (job, bytes) = (Handle::new(CreateJobObjectW(null(), null()))?, size_of_val(&limits) as u32);
        check(SetInformationJobObject(
            job.raw(),
            JobObjectExtendedLimitInformation,
            (&raw const limits).cast(),
            bytes,
        ))?;
        Ok(job)
    }
});

/// Makes a process one of ours. If that fails it runs all the same, and can't be paused or ended.
pub(super) fn take_into_job(process: &Handle) {
    if let Ok(job) = &*JOB {
        // SAFETY: both handles are open.
        unsafe { AssignProcessToJobObject(job.raw(), process.raw()) };
    }
}

/// Whether a process descends from one that leakline has started.
pub fn is_ours(pid: u32, _variable: &str) -> bool {
    let (Ok(job), Ok(process)) = (&*JOB, Handle::of_process(pid, PROCESS_QUERY_INFORMATION)) else {
        return false;
    };
    let mut is_in_job = 0;
    // SAFETY: both handles are open, and the answer outlives the call.
    unsafe { IsProcessInJob(process.raw(), job.raw(), &mut is_in_job) };
    is_in_job != 0
}

/// Makes a request of one process. One process can't be asked to end in its own way, so it is ended at once.
pub fn send(pid: u32, request: Request) {
    let change = match request {
        Request::Pause => SuspendThread,
        Request::Resume => ResumeThread,
        Request::End | Request::Kill => {
            if let Ok(process) = Handle::of_process(pid, PROCESS_TERMINATE) {
                // SAFETY: the handle is open.
                unsafe { TerminateProcess(process.raw(), status_after(END_SIGNAL) as u32) };
            }
            return;
        }
    };
    for id in snapshot::threads(pid).unwrap_or_default() {
        // SAFETY: the handle is new, and the thread is another process's.
        let _ = unsafe { Handle::new(OpenThread(THREAD_SUSPEND_RESUME, 0, id)).map(|thread| change(thread.raw())) };
    }
}

/// A process has no parent to lose here.
pub fn adopt_orphans(_: bool) {}

/// No process waits to be reaped here.
pub fn reap(_: u32) -> bool {
    true
}

/// No process waits to be reaped here.
pub fn reap_all_but(_: u32) {}
