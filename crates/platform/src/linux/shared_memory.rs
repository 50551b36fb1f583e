//! Shared memory. leakline's own is a memfd: private to the user, outside the quota of `/dev/shm`, and gone when the
//! last process lets go of it.

use memmap2::{MmapOptions, MmapRaw};
use rustix::fs::{FallocateFlags, MemfdFlags, SealFlags, fallocate, fcntl_add_seals, memfd_create};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::fs::{File, Permissions};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

/// Zeroed memory that the user's other processes can open. Only the parts that are written to take up room.
pub struct SharedMemory {
    file: File,
    /// It is random, so a program that outlives leakline can't mistake another process's descriptor for this one.
    name: String,
}

/// A part of a [`SharedMemory`], mapped for as long as this is there.
pub struct SharedView(MmapRaw);

impl SharedView {
    /// Its first byte. That is on a page's boundary if the offset of the view is.
    #[inline]
    pub fn as_ptr(&self) -> *const u8 {
        self.0.as_ptr()
    }
}

impl SharedMemory {
    /// Makes it, with a size that never changes.
    pub fn new(bytes: u64) -> io::Result<SharedMemory> {
        let name = format!("leakline-{:016x}", RandomState::new().hash_one(0));
        let file = file_in_memory(&name)?;
        file.set_permissions(Permissions::from_mode(0o600))?;
        set_length(&file, bytes)?;
        // Nobody may shrink it under the mappings. A kernel that can't seal only lacks that protection.
        let _ = fcntl_add_seals(&file, SealFlags::SHRINK);
        Ok(SharedMemory { file, name })
    }

    /// The text by which an agent finds it. Here that is a path to open, a space, and the name to check.
    pub fn address(&self) -> String {
        format!("{}fd/{} {}", address_prefix(), self.file.as_raw_fd(), self.name)
    }

    /// Another handle to the same memory.
    pub fn try_clone(&self) -> io::Result<SharedMemory> {
        Ok(SharedMemory { file: self.file.try_clone()?, name: self.name.clone() })
    }

    /// Whether a process has mapped it.
    pub fn is_mapped_by(&self, pid: u32) -> bool {
        super::proc::text(pid, "maps").is_ok_and(|listing| listing.contains(&self.name))
    }

    /// What tells it from any other.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn file(&self) -> &File {
        &self.file
    }

    /// Maps a part of it for reading and writing.
    pub fn map(&self, offset: u64, bytes: usize) -> io::Result<SharedView> {
        MmapOptions::new().offset(offset).len(bytes).map_raw(&self.file).map(SharedView)
    }

    /// Zeroes a part of it, and gives that part's room back to the system.
    pub fn discard(&self, offset: u64, bytes: usize) -> io::Result<()> {
        Ok(fallocate(&self.file, FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE, offset, bytes as u64)?)
    }
}

/// How the address of every [`SharedMemory`] of this process begins.
pub(super) fn address_prefix() -> String {
    format!("/proc/{}/", std::process::id())
}

/// An empty file that lies in memory and that no program inherits. The name is only a label.
pub fn file_in_memory(name: &str) -> io::Result<File> {
    Ok(memfd_create(name, MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?.into())
}

/// The kernel holds even a memfd to `ulimit -f`, by SIGXFSZ. So the limit is lifted for a moment, and then put back
/// for the program to inherit.
fn set_length(file: &File, bytes: u64) -> io::Result<()> {
    let given = getrlimit(Resource::Fsize);
    if given.maximum.is_some_and(|maximum| maximum < bytes) {
        return Err(io::Error::other(format!(
            "it counts as a file of {} GiB, though little of it is used; raise `ulimit -f`, or set only `ulimit -Sf`",
            bytes.div_ceil(1 << 30)
        )));
    }
    let _ = setrlimit(Resource::Fsize, Rlimit { current: given.maximum, ..given });
    let result = file.set_len(bytes);
    let _ = setrlimit(Resource::Fsize, given);
    result
}

/// Puts this thread's id in a word of shared memory. The system takes the id out when the thread dies, however that
/// is, so other processes can tell at once. A thread can hold only one word, and a second call gives up the first.
pub fn hold_until_death(word: &AtomicU32) {
    // The word is a robust futex. This list takes the place of glibc's list of robust mutexes, of which leakline has
    // none. It has a head (the first entry, the distance from an entry to its word, the pending entry), and then one
    // entry.
    let list = Box::leak(Box::new([0usize; 4]));
    let head = list.as_ptr() as usize;
    let entry = &raw const list[3] as usize;
    *list = [entry, (word.as_ptr() as usize).wrapping_sub(entry), 0, head];
    word.store(rustix::thread::gettid().as_raw_pid() as u32, Ordering::Release);
    // SAFETY: the list is never freed. As the thread dies, the kernel passes over a word that is unmapped or has no
    // such id.
    unsafe { libc::syscall(libc::SYS_set_robust_list, head, 3 * size_of::<usize>()) };
}

/// The file that stands for a named segment until somebody unlinks it. `name` is the one that the program gave.
pub fn segment_path(name: &str) -> PathBuf {
    Path::new("/dev/shm").join(name.trim_start_matches('/'))
}
