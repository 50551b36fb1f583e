//! Maps the small System V segments that a process has made to be reached by. The system lets only their owner, and root,
//! do that, and it takes no right to trace the process.

use super::machine::page_bytes;
use super::proc;
use memmap2::{MmapOptions, MmapRaw};
use std::fs::{self, OpenOptions};

/// One page of another process's shared memory.
pub struct SharedPage(Mapped);

enum Mapped {
    Segment(*const u8),
    File(MmapRaw),
}

impl SharedPage {
    /// Those segments of a process that are one page long, have no key, and can be mapped.
    pub fn all_of(pid: u32) -> Vec<SharedPage> {
        let listing = proc::text(pid, "maps").unwrap_or_default();
        let segments = listing.lines().filter(|line| line.ends_with("/SYSV00000000 (deleted)"));
        segments.filter_map(|line| SharedPage::listed(pid, line)).collect()
    }

    fn listed(pid: u32, line: &str) -> Option<SharedPage> {
        let fields: Vec<&str> = line.split_whitespace().collect();
        let (start, end) = fields[0].split_once('-')?;
        let bytes = u64::from_str_radix(end, 16).ok()? - u64::from_str_radix(start, 16).ok()?;
        (bytes == page_bytes()).then_some(())?;
        let namespace = |pid| fs::read_link(proc::path(pid, "ns/ipc")).ok();
        if namespace(pid) != namespace(std::process::id()) {
            // Its id means nothing here. Root can open it as a file.
            let path = proc::path(pid, &format!("map_files/{}", fields[0]));
            let file = OpenOptions::new().read(true).write(true).open(path).ok()?;
            return Some(SharedPage(Mapped::File(MmapOptions::new().len(bytes as usize).map_raw(&file).ok()?)));
        }
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing. The id is listed as the inode.
        let address = unsafe { libc::shmat(fields.get(4)?.parse().ok()?, std::ptr::null(), 0) };
        (address as isize != -1).then_some(SharedPage(Mapped::Segment(address.cast())))
    }

    /// Its first byte.
    pub fn as_ptr(&self) -> *const u8 {
        match &self.0 {
            Mapped::Segment(address) => *address,
            Mapped::File(mapping) => mapping.as_ptr(),
        }
    }
}

impl Drop for SharedPage {
    fn drop(&mut self) {
        if let Mapped::Segment(address) = self.0 {
            // SAFETY: it is the address that `shmat` gave, and nothing borrows the page any more.
            unsafe { libc::shmdt(address.cast()) };
        }
    }
}
