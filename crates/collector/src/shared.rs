//! The collector's side of the shared memory. It is a memfd: private to the user, outside `/dev/shm`'s quota, and
//! gone when the last process lets go of it.

use leakline_recording::{HeapMode, Run};
use leakline_wire::ring::Ring;
use leakline_wire::session::{self, Header, Heap};
use memmap2::{MmapOptions, MmapRaw};
use rustix::fs::{MemfdFlags, memfd_create};
use std::cell::Cell;
use std::ffi::{CStr, CString};
use std::fs::{File, Permissions};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

pub struct Shared {
    pub heap: HeapMode,
    pub exact_stacks: bool,
    file: File,
    name: String,
    header: SharedHeader,
    /// What the header's word for the collector should be.
    reader: Cell<u32>,
}

/// The header, mapped for as long as any clone is there.
#[derive(Clone)]
pub struct SharedHeader(Arc<MmapRaw>);

impl std::ops::Deref for SharedHeader {
    type Target = Header;
    fn deref(&self) -> &Header {
        // SAFETY: the mapping is a header's size and page-aligned, and a header is all atomics.
        unsafe { &*self.0.as_ptr().cast() }
    }
}

/// One ring, mapped.
pub struct Mapped(MmapRaw);

impl Mapped {
    pub fn ring(&self) -> &Ring {
        // SAFETY: the mapping is a ring's size and page-aligned, and a ring is all atomics.
        unsafe { &*self.0.as_ptr().cast() }
    }
}

impl Shared {
    pub fn new(&Run { heap, exact_stacks, limits, .. }: &Run) -> io::Result<Shared> {
        let name = format!("leakline-{:016x}", RandomState::new().hash_one(0));
        let file = file_in_memory(&CString::new(name.as_str())?)?;
        file.set_permissions(Permissions::from_mode(0o600))?;
        set_length(&file)?;
        // So that nobody can shrink it under the mappings. A kernel that can't seal only lacks that protection.
        // SAFETY: the descriptor is ours.
        unsafe { libc::fcntl(file.as_raw_fd(), libc::F_ADD_SEALS, libc::F_SEAL_SHRINK) };
        let header = SharedHeader(MmapOptions::new().len(size_of::<Header>()).map_raw(&file)?.into());
        let shared = Shared { header, file, name, heap, exact_stacks, reader: Cell::new(0) };
        let header = shared.header();
        let heap = match heap {
            HeapMode::Exact => Heap::Exact,
            HeapMode::Sampled => Heap::Sampled,
            HeapMode::Off => Heap::Off,
        };
        header.heap.store(heap as u32, Release);
        header.seed.store(seed(), Release);
        header.max_in_flight.store(limits.max_in_flight.unwrap_or(0), Release);
        header.device_budget.store(limits.device_budget.unwrap_or(0), Release);
        hold_until_death(&header.collector);
        shared.reader.set(header.collector.load(Acquire));
        Ok(shared)
    }

    pub fn header(&self) -> &SharedHeader {
        &self.header
    }

    pub fn address(&self) -> String {
        format!("/proc/{}/fd/{} {}", std::process::id(), self.file.as_raw_fd(), self.name)
    }

    pub fn map(&self, index: usize) -> io::Result<Mapped> {
        MmapOptions::new().offset(session::ring_offset(index)).len(size_of::<Ring>()).map_raw(&self.file).map(Mapped)
    }

    /// Zeroes a ring that nobody writes to any more, and offers it to the next thread.
    pub fn recycle(&self, index: usize) {
        let (offset, mode) =
            (session::ring_offset(index) as i64, libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE);
        // SAFETY: the descriptor is ours.
        if unsafe { libc::fallocate(self.file.as_raw_fd(), mode, offset, size_of::<Ring>() as i64) } == 0
            && let Some(slot) = self.header().slots().get(index)
        {
            slot.give_back();
        }
    }

    /// Whether the word that keeps the agents going is as it was left.
    pub fn is_intact(&self) -> bool {
        self.header().collector.load(Acquire) == self.reader.get()
    }

    /// Tells the agents that nobody reads any more.
    pub fn close(&self) {
        self.reader.set(0);
        self.header().collector.store(0, Release);
        self.header().slots().iter().for_each(|slot| _ = slot.ending.answer(None));
    }
}

/// Random, unless `LEAKLINE_SEED` asks for a sample that can be repeated. Any text will do for that.
fn seed() -> u64 {
    match std::env::var_os("LEAKLINE_SEED") {
        Some(text) => rustc_hash::FxBuildHasher.hash_one(text),
        None => RandomState::new().hash_one(()),
    }
}

pub fn file_in_memory(name: &CStr) -> io::Result<File> {
    Ok(memfd_create(name, MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?.into())
}

/// The kernel holds even a memfd to `ulimit -f`, by SIGXFSZ. The program must inherit that limit as it was.
fn set_length(file: &File) -> io::Result<()> {
    let mut given = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: each call gets a valid rlimit.
    unsafe {
        libc::getrlimit(libc::RLIMIT_FSIZE, &mut given);
        if given.rlim_max < session::BYTES {
            return Err(io::Error::other(format!(
                "it counts as a file of {} GiB, though little of it is used; raise `ulimit -f`, or set only `ulimit -Sf`",
                session::BYTES.div_ceil(1 << 30)
            )));
        }
        libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: given.rlim_max, ..given });
        let result = file.set_len(session::BYTES);
        libc::setrlimit(libc::RLIMIT_FSIZE, &given);
        result
    }
}

/// Puts this thread's id in the word, for the kernel to take out when the thread dies. That takes the place of glibc's
/// list of robust mutexes, of which leakline has none.
fn hold_until_death(word: &AtomicU32) {
    // The list's head (first entry, distance from an entry to its word, pending entry), then its one entry.
    let list = Box::leak(Box::new([0usize; 4]));
    let (head, entry) = (list.as_ptr() as usize, &raw const list[3] as usize);
    *list = [entry, (word.as_ptr() as usize).wrapping_sub(entry), 0, head];
    // SAFETY: the list is never freed. If the word is gone by the thread's death, the kernel passes over it.
    unsafe {
        word.store(rustix::thread::gettid().as_raw_pid() as u32, Release);
        libc::syscall(libc::SYS_set_robust_list, head, 3 * size_of::<usize>());
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.close();
    }
}
