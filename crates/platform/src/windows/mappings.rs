//! The regions of a process.
//!
//! Private memory that is committed counts as anonymous while it is in the working set, and as swapped while it is not.
//! So those two add up to the commit size.

use super::files::recorded_path;
use super::handles::{Handle, text_in};
use super::pages::PageTable;
use super::process::is_running;
use super::{shared_memory, snapshot};
use crate::memory::{Backing, MappingUsage, Region};
use std::ffi::c_void;
use std::io;
use std::ops::Range;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_FREE, MEM_IMAGE, MEM_MAPPED, MEM_PRIVATE, MEMORY_BASIC_INFORMATION, PAGE_EXECUTE,
    PAGE_EXECUTE_READWRITE, PAGE_EXECUTE_WRITECOPY, PAGE_GUARD, PAGE_NOACCESS, PAGE_NOCACHE, PAGE_READONLY,
    PAGE_READWRITE, PAGE_WRITECOMBINE, PAGE_WRITECOPY, VirtualQueryEx,
};
use windows_sys::Win32::System::ProcessStatus::K32GetMappedFileNameW;
use windows_sys::Win32::System::Threading::PROCESS_QUERY_INFORMATION;

const WRITABLE: u32 = PAGE_READWRITE | PAGE_WRITECOPY | PAGE_EXECUTE_READWRITE | PAGE_EXECUTE_WRITECOPY;
/// A read of a guard page would disarm it, and memory that is not cached is a device's.
const NOT_TO_BE_READ: u32 = PAGE_NOACCESS | PAGE_EXECUTE | PAGE_GUARD | PAGE_NOCACHE | PAGE_WRITECOMBINE;

/// Pages that are all alike.
type Pages = MEMORY_BASIC_INFORMATION;

fn addresses(pages: &Pages) -> Range<u64> {
    pages.BaseAddress as u64..pages.BaseAddress as u64 + pages.RegionSize as u64
}

/// All that is committed or reserved, in the order of its addresses. Nothing if the process has ended.
///
/// The system may never answer about a process that ends meanwhile, as Wine does not. So another thread asks.
fn all_pages(pid: u32) -> Option<Vec<Pages>> {
    const PATIENCE: Duration = Duration::from_millis(100);
    struct Listing(Vec<Pages>);
    // SAFETY: its pointers are addresses in the other process, and are never followed.
    unsafe impl Send for Listing {}

    let (sender, answer) = mpsc::channel();
    let list = move || Handle::of_process(pid, PROCESS_QUERY_INFORMATION).map(|process| Listing(query_all(&process)));
    crate::threads::spawn(move || _ = sender.send(list())).ok()?;
    loop {
        match answer.recv_timeout(PATIENCE) {
            Err(RecvTimeoutError::Timeout) if is_running(pid) => {}
            answer => return Some(answer.ok()?.ok()?.0),
        }
    }
}

fn query_all(process: &Handle) -> Vec<Pages> {
    let (mut all, mut pages) = (Vec::new(), Pages::default());
    // SAFETY: the call is given the size of what it fills.
    while unsafe { VirtualQueryEx(process.raw(), addresses(&pages).end as _, &mut pages, size_of::<Pages>()) } != 0 {
        all.extend(Some(pages).filter(|pages| pages.State != MEM_FREE));
    }
    all
}

/// The mappings that are safe to read from outside, in the order of their addresses.
pub fn readable_regions(pid: u32) -> io::Result<Vec<Region>> {
    let (modules, all) = snapshot::modules(pid).zip(all_pages(pid)).ok_or(io::ErrorKind::NotFound)?;
    let is_safe =
        |pages: &Pages| pages.State == MEM_COMMIT && pages.Type != MEM_MAPPED && pages.Protect & NOT_TO_BE_READ == 0;
    let mut regions: Vec<Region> = Vec::new();
    for pages in all.into_iter().filter(is_safe) {
        let (addresses, is_writable) = (addresses(&pages), pages.Protect & WRITABLE != 0);
        let file_offset = addresses.start - pages.AllocationBase as u64;
        let path = modules.get(&(pages.AllocationBase as u64)).map(|path| path.as_os_str().as_encoded_bytes());
        regions.push(Region { addresses, is_writable, file_offset, path: recorded_path(path.unwrap_or_default()) });
    }
    Ok(regions)
}

/// Whether the agent's library starts at an address.
fn is_agent(process: &Handle, start: *const c_void) -> bool {
    let mut path = [0; 1024];
    // SAFETY: the call is given the length of the room.
    unsafe { K32GetMappedFileNameW(process.raw(), start, path.as_mut_ptr(), path.len() as u32) };
    text_in(&path).to_string_lossy().contains(r"\leakline-agent-")
}

/// What is behind the pages of one allocation.
fn backing(allocation: &[Pages], process: &Handle) -> Backing {
    let (first, bytes) = (&allocation[0], allocation.iter().map(|pages| pages.RegionSize as u64).sum());
    match first.Type {
        // The agent marks its own memory by reserving it as read-only, and then committing it as writable.
        MEM_PRIVATE if (first.AllocationProtect, first.Protect) == (PAGE_READONLY, PAGE_READWRITE) => Backing::Leakline,
        MEM_PRIVATE => Backing::Anonymous,
        MEM_IMAGE if is_agent(process, first.AllocationBase) => Backing::Leakline,
        MEM_IMAGE => Backing::File,
        _ if shared_memory::is_own_size(bytes) => Backing::Leakline,
        _ => Backing::SharedMemory,
    }
}

/// The figures for each mapping of a process, in the order of their addresses. Gives nothing if the process has ended.
/// Where the system does not tell which pages are in the working set, all that are committed count as that.
pub fn usage_by_mapping(pid: u32) -> Option<Vec<MappingUsage>> {
    let (process, table) = (Handle::of_process(pid, PROCESS_QUERY_INFORMATION).ok()?, PageTable::open(pid).ok()?);
    let mut mappings = Vec::new();
    for allocation in all_pages(pid)?.chunk_by(|one, next| one.AllocationBase == next.AllocationBase) {
        let backing = backing(allocation, &process);
        for pages in allocation.iter().filter(|pages| pages.State == MEM_COMMIT) {
            let committed = pages.RegionSize as u64;
            let resident_bytes = table.resident_bytes(addresses(pages)).unwrap_or(committed);
            let is_committed = pages.Type == MEM_PRIVATE || pages.Type == MEM_IMAGE && pages.Protect & WRITABLE != 0;
            let (anonymous_bytes, swapped_bytes) =
                if is_committed { (resident_bytes, committed - resident_bytes) } else { (0, 0) };
            let (addresses, private_bytes) = (addresses(pages), anonymous_bytes);
            mappings.push(MappingUsage {
                addresses,
                backing,
                resident_bytes,
                anonymous_bytes,
                private_bytes,
                swapped_bytes,
                is_committed,
            });
        }
    }
    // The list of a process that ends meanwhile is cut short.
    is_running(pid).then_some(mappings)
}
