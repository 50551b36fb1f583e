//! The calling thread and its stack, and how to hold the others.

use super::process::{has_ended, process_id};
use crate::arch::thread_block;
use windows_sys::Win32::Foundation::{CloseHandle, HANDLE, INVALID_HANDLE_VALUE};
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, TH32CS_SNAPTHREAD, THREADENTRY32, Thread32First, Thread32Next,
};
use windows_sys::Win32::System::Threading::{
    GetCurrentThreadId, OpenThread, ResumeThread, SuspendThread, THREAD_SUSPEND_RESUME, THREAD_SYNCHRONIZE,
};

pub use thread_block::{address as thread_pointer, stack_top};

pub fn thread_id() -> u32 {
    // SAFETY: the call takes no arguments.
    unsafe { GetCurrentThreadId() }
}

pub fn thread_has_ended(_process: u32, thread: u32) -> bool {
    // SAFETY: the call takes only numbers.
    has_ended(|| unsafe { OpenThread(THREAD_SYNCHRONIZE, 0, thread) })
}

/// All other threads of the process stand still until this is dropped. They may hold any lock meanwhile.
pub struct OthersSuspended(Vec<HANDLE>);

impl OthersSuspended {
    /// Nothing if they can't be listed.
    pub fn new() -> Option<OthersSuspended> {
        let mut entry = THREADENTRY32 { dwSize: size_of::<THREADENTRY32>() as u32, ..Default::default() };
        let mut threads = Vec::new();
        // SAFETY: the entry has its size filled in, and each handle is closed once. The list uses the program's heap, so
        // it is done with before any thread is suspended.
        unsafe {
            let list =
                Some(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0)).filter(|&list| list != INVALID_HANDLE_VALUE)?;
            let mut has_entry = Thread32First(list, &mut entry) != 0;
            while has_entry {
                if entry.th32OwnerProcessID == process_id() && entry.th32ThreadID != thread_id() {
                    threads.push(OpenThread(THREAD_SUSPEND_RESUME, 0, entry.th32ThreadID));
                }
                has_entry = Thread32Next(list, &mut entry) != 0;
            }
            CloseHandle(list);
            threads.retain(|thread| !thread.is_null());
            threads.iter().for_each(|&thread| _ = SuspendThread(thread));
        }
        Some(OthersSuspended(threads))
    }
}

impl Drop for OthersSuspended {
    fn drop(&mut self) {
        for &thread in &self.0 {
            // SAFETY: the handle is the agent's. A thread that could not be suspended has ended, and refuses this too.
            unsafe {
                ResumeThread(thread);
                CloseHandle(thread);
            }
        }
    }
}
