//! The system's lists of threads, modules and handles.

use super::handles::{Handle, text_in};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use windows_sys::Wdk::System::SystemInformation::NtQuerySystemInformation;
use windows_sys::Win32::Foundation::{HANDLE, STATUS_INFO_LENGTH_MISMATCH};
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, MODULEENTRY32W, Module32FirstW, Module32NextW, TH32CS_SNAPMODULE, TH32CS_SNAPTHREAD,
    THREADENTRY32, Thread32First, Thread32Next,
};

type Step<T> = unsafe extern "system" fn(HANDLE, *mut T) -> i32;

/// # Safety
/// The two functions must be those for this kind of list, and `entry` must have its size filled in.
unsafe fn list<T: Copy>(kind: u32, pid: u32, mut entry: T, [first, next]: [Step<T>; 2]) -> Option<Vec<T>> {
    let mut entries = Vec::new();
    // SAFETY: the caller vouches for the functions, and the handle is new.
    unsafe {
        let snapshot = Handle::new(CreateToolhelp32Snapshot(kind, pid)).ok()?;
        while (if entries.is_empty() { first } else { next })(snapshot.raw(), &mut entry) != 0 {
            entries.push(entry);
        }
    }
    Some(entries)
}

pub fn threads(pid: u32) -> Option<Vec<u32>> {
    let entry = THREADENTRY32 { dwSize: size_of::<THREADENTRY32>() as u32, ..Default::default() };
    // SAFETY: these are the functions for threads.
    let all = unsafe { list(TH32CS_SNAPTHREAD, 0, entry, [Thread32First, Thread32Next]) }?;
    Some(all.iter().filter(|thread| thread.th32OwnerProcessID == pid).map(|thread| thread.th32ThreadID).collect())
}

/// The paths of a process's modules, by the addresses at which they start.
pub fn modules(pid: u32) -> Option<BTreeMap<u64, PathBuf>> {
    /// The list can't be had while the process is changing it.
    const TRIES: usize = 8;
    let entry = MODULEENTRY32W { dwSize: size_of::<MODULEENTRY32W>() as u32, ..Default::default() };
    // SAFETY: these are the functions for modules.
    let all =
        (0..TRIES).find_map(|_| unsafe { list(TH32CS_SNAPMODULE, pid, entry, [Module32FirstW, Module32NextW]) })?;
    Some(all.iter().map(|module| (module.modBaseAddr as u64, text_in(&module.szExePath).into())).collect())
}

/// The values of a process's handles. No documented call lists them without touching them, so this one may give nothing.
pub fn handles(pid: u32) -> Option<BTreeSet<u64>> {
    /// `SystemExtendedHandleInformation` gives a count and a spare word. Then each handle of the system has five words,
    /// of which the second is its process and the third its value.
    const ALL_HANDLES: i32 = 64;
    const MOST_WORDS: usize = 1 << 25;
    let mut words = vec![0u64; 1 << 16];
    loop {
        let (room, mut needed) = (size_of_val(&words[..]) as u32, 0);
        // SAFETY: the call is given the size of the buffer.
        match unsafe { NtQuerySystemInformation(ALL_HANDLES, words.as_mut_ptr().cast(), room, &mut needed) } {
            0 => break,
            STATUS_INFO_LENGTH_MISMATCH if words.len() < MOST_WORDS => {
                words = vec![0; words.len().max(needed as usize / 8) * 2]
            }
            _ => return None,
        }
    }
    let entries = words[2..].as_chunks::<5>().0.iter().take(words[0] as usize);
    Some(entries.filter(|entry| entry[1] == u64::from(pid)).map(|entry| entry[2]).collect())
}
