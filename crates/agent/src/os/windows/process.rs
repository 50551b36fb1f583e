//! The process: its id, its clock, what it was told at its start, and its last error.

use crate::arch::thread_block;
use leakline_preload::Parcel;
use std::ffi::c_char;
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use windows_sys::Win32::Foundation::{CloseHandle, ERROR_INVALID_PARAMETER, GetLastError, HANDLE, WAIT_OBJECT_0};
use windows_sys::Win32::System::Threading::{
    GetCurrentProcessId, OpenProcess, PROCESS_SYNCHRONIZE, WaitForSingleObject,
};

struct Start {
    parcel: &'static Parcel,
    /// The address of the parcel's note, and a null one.
    environment: [usize; 2],
    time: Instant,
}

static START: OnceLock<Start> = OnceLock::new();

/// It is for the agent's entry point.
pub(super) fn receive_parcel() -> Option<()> {
    // SAFETY: the agent is the program's first import, and so is started before any thread but the loader's own.
    let parcel = unsafe { leakline_preload::receive() }?;
    START.set(Start { parcel, environment: [parcel.note().as_ptr() as usize, 0], time: Instant::now() }).ok()
}

/// What the process was sent as it was started.
pub(super) fn parcel() -> Option<&'static Parcel> {
    Some(START.get()?.parcel)
}

/// The one variable that the process was sent. It does not depend on the environment that the program's parent chose.
pub fn environment() -> *const *const c_char {
    START.get().map_or(std::ptr::null(), |start| start.environment.as_ptr().cast())
}

pub fn process_id() -> u32 {
    // SAFETY: the call takes no arguments.
    unsafe { GetCurrentProcessId() }
}

/// Whether the process or the thread has ended whose handle `open` gives. The handle is closed.
pub(super) fn has_ended(open: impl FnOnce() -> HANDLE) -> bool {
    // SAFETY: the handle is new, and the wait returns at once.
    keeping_errno(|| unsafe {
        let handle = open();
        if handle.is_null() {
            return GetLastError() == ERROR_INVALID_PARAMETER;
        }
        let has_ended = WaitForSingleObject(handle, 0) == WAIT_OBJECT_0;
        CloseHandle(handle);
        has_ended
    })
}

pub fn process_has_ended(process: u32) -> bool {
    // SAFETY: the call takes only numbers.
    has_ended(|| unsafe { OpenProcess(PROCESS_SYNCHRONIZE, 0, process) })
}

/// Keeps the id of a process from going to another, by a handle that is never closed.
pub fn reserve_process_id(process: u32) {
    // SAFETY: the call takes only numbers.
    unsafe { OpenProcess(PROCESS_SYNCHRONIZE, 0, process) };
}

/// A process has only one id here.
pub fn has_the_pid_that_others_see() -> bool {
    true
}

pub fn sleep_ns(nanoseconds: u32) {
    keeping_errno(|| std::thread::sleep(Duration::from_nanos(nanoseconds.into())));
}

pub fn now_ns() -> u64 {
    START.get().map_or(0, |start| start.time.elapsed().as_nanos() as u64)
}

/// Runs code that may change the result of `GetLastError`, and puts that back. The agent never changes `errno` here.
#[inline(always)]
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the place is valid for the life of the thread.
    unsafe {
        let error = thread_block::last_error().read_volatile();
        let result = work();
        thread_block::last_error().write_volatile(error);
        result
    }
}

/// Runs any of the agent's work. Most calls to the system may change the last error, even when they succeed.
pub use keeping_errno as keeping_last_error;
