//! Shared memory. leakline's own is a named section that is private to the user. It is only reserved, and each part is
//! committed when somebody maps it.

use super::handles::{Handle, wide};
use super::private::with_private_rights;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use windows_sys::Win32::Foundation::INVALID_HANDLE_VALUE;
use windows_sys::Win32::System::Memory::{
    CreateFileMappingW, FILE_MAP_WRITE, MEM_COMMIT, MEMORY_MAPPED_VIEW_ADDRESS, MapViewOfFile, PAGE_READWRITE,
    SEC_RESERVE, UnmapViewOfFile, VirtualAlloc,
};

/// The names of a user's session are apart from those of others.
const NAMESPACE: &str = "Local";

/// The size of the latest [`SharedMemory`].
static OWN_BYTES: AtomicU64 = AtomicU64::new(0);

/// A section, and a view of all of it.
struct Section {
    _handle: Handle,
    start: usize,
    bytes: u64,
}

impl Drop for Section {
    fn drop(&mut self) {
        // SAFETY: every `SharedView` keeps its section, so none is left.
        unsafe { UnmapViewOfFile(MEMORY_MAPPED_VIEW_ADDRESS { Value: self.start as _ }) };
    }
}

/// Zeroed memory that the user's other processes can open. Only the parts that have been mapped take up room.
pub struct SharedMemory {
    section: Arc<Section>,
    /// It is random, so nobody can make a section of this name in advance.
    name: String,
}

/// A part of a [`SharedMemory`], mapped for as long as this is there.
pub struct SharedView {
    _section: Arc<Section>,
    start: usize,
}

impl SharedView {
    /// Its first byte. That is on a page's boundary if the offset of the view is.
    #[inline]
    pub fn as_ptr(&self) -> *const u8 {
        self.start as _
    }
}

impl SharedMemory {
    /// Makes it, with a size that never changes.
    pub fn new(bytes: u64) -> io::Result<SharedMemory> {
        let name = format!("leakline-{:016x}", RandomState::new().hash_one(0));
        let (full_name, access) = (wide(format!(r"{NAMESPACE}\{name}")), PAGE_READWRITE | SEC_RESERVE);
        // SAFETY: the name ends with a zero, the rights outlive the call, and the handle is new.
        let handle = with_private_rights(|rights| unsafe {
            let [high, low] = [(bytes >> 32) as u32, bytes as u32];
            Handle::new(CreateFileMappingW(INVALID_HANDLE_VALUE, rights, access, high, low, full_name.as_ptr()))
        })?;
        // SAFETY: a new view at an address of the system's choice disturbs nothing.
        let start = unsafe { MapViewOfFile(handle.raw(), FILE_MAP_WRITE, 0, 0, 0) }.Value as usize;
        if start == 0 {
            return Err(io::Error::last_os_error());
        }
        OWN_BYTES.store(bytes, Ordering::Relaxed);
        Ok(SharedMemory { section: Arc::new(Section { _handle: handle, start, bytes }), name })
    }

    /// The text by which an agent finds it. Here that is a namespace, a space, and the name in that.
    pub fn address(&self) -> String {
        format!("{NAMESPACE} {}", self.name)
    }

    /// Another handle to the same memory.
    pub fn try_clone(&self) -> io::Result<SharedMemory> {
        Ok(SharedMemory { section: Arc::clone(&self.section), name: self.name.clone() })
    }

    /// Whether a process that was attached to has mapped it. None is.
    pub fn is_mapped_by(&self, _pid: u32) -> bool {
        false
    }

    /// What tells it from any other.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Maps a part of it for reading and writing.
    pub fn map(&self, offset: u64, bytes: usize) -> io::Result<SharedView> {
        if offset + bytes as u64 > self.section.bytes {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        let start = self.section.start + offset as usize;
        // SAFETY: the addresses lie in the view. Pages that are committed already stay as they are.
        if unsafe { VirtualAlloc(start as _, bytes, MEM_COMMIT, PAGE_READWRITE) }.is_null() {
            return Err(io::Error::last_os_error());
        }
        Ok(SharedView { _section: Arc::clone(&self.section), start })
    }

    /// Zeroes a part of it that nobody is using. The system takes no part of a section back.
    pub fn discard(&self, offset: u64, bytes: usize) -> io::Result<()> {
        let view = self.map(offset, bytes)?;
        // SAFETY: so many bytes are mapped and writable.
        unsafe { view.as_ptr().cast_mut().write_bytes(0, bytes) };
        Ok(())
    }
}

/// Whether a view has the size of all of leakline's shared memory, which is how an agent maps that.
pub(super) fn is_own_size(bytes: u64) -> bool {
    bytes == OWN_BYTES.load(Ordering::Relaxed)
}

/// An empty file that no program inherits, and that is gone once it is closed.
pub fn file_in_memory(_name: &str) -> io::Result<File> {
    tempfile::tempfile()
}

/// Puts this process's id in a word of shared memory. Nothing takes it out, so others must ask whether that has ended.
pub fn hold_until_death(word: &AtomicU32) {
    word.store(std::process::id(), Ordering::Release);
}

/// No file stands for a named section, which ends with its last handle.
pub fn segment_path(_name: &str) -> PathBuf {
    PathBuf::new()
}
