//! The agent's own list of the loaded modules, for a glibc before 2.35.
//!
//! Such a glibc tells which module an address lies in only under the loader's lock. malloc must never wait for that:
//! its holder may be waiting for the allocating thread, or be a thread that a fork has left behind. So the list is
//! brought up to date where the program is in the loader anyway, and is read without a lock.

use super::module::{Module, walk};
use std::ops::ControlFlow;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize, fence};

/// PyTorch with CUDA and SciPy has about 500. The frames of any further ones have no names.
const MAX_MODULES: usize = 8192;

/// One module. Nothing but `seen_at` changes while that is loaded.
struct Entry {
    start: AtomicUsize,
    /// Zero while the entry is unused or is being filled.
    end: AtomicUsize,
    words: [AtomicUsize; 4],
    /// Tells whether the module's headers still lie where they did.
    checksum: AtomicU64,
    /// The value of [`CHANGES`] when the loader last listed it.
    seen_at: AtomicU64,
}

static ENTRIES: [Entry; MAX_MODULES] = [const {
    Entry {
        start: AtomicUsize::new(0),
        end: AtomicUsize::new(0),
        words: [const { AtomicUsize::new(0) }; 4],
        checksum: AtomicU64::new(0),
        seen_at: AtomicU64::new(0),
    }
}; MAX_MODULES];
/// How many entries have ever been used.
static USED: AtomicUsize = AtomicUsize::new(0);
/// How many loads and unloads the list reflects.
static CHANGES: AtomicU64 = AtomicU64::new(0);

fn used() -> impl Iterator<Item = &'static Entry> {
    ENTRIES.iter().take(USED.load(Acquire))
}

/// The module that an address lies in.
pub fn find(address: usize) -> Option<Module> {
    used().find_map(|entry| entry.module_at(address))
}

/// Brings the list up to date. It takes the loader's lock, which also keeps other writers out.
pub fn update() {
    walk(|first| {
        let changes = first.dlpi_adds.wrapping_add(first.dlpi_subs);
        if CHANGES.swap(changes, Relaxed) != changes {
            // The lock is recursive, and is held from the outer walk on.
            Module::find_map(|module| {
                note(module, changes);
                None::<()>
            });
            for entry in used().filter(|entry| entry.seen_at.load(Relaxed) != changes) {
                entry.end.store(0, Release);
            }
        }
        ControlFlow::Break(())
    });
}

/// Marks a module's entry as seen, or fills a free one for it.
fn note(module: Module, changes: u64) -> Option<()> {
    let (words, checksum, extent) = (module.to_words(), module.checksum(), module.extent()?);
    let is_same = |entry: &&Entry| {
        entry.end.load(Relaxed) == extent.end && entry.read() == words && entry.checksum.load(Relaxed) == checksum
    };
    if let Some(entry) = used().find(is_same) {
        entry.seen_at.store(changes, Relaxed);
        return Some(());
    }
    let (index, entry) = ENTRIES.iter().enumerate().find(|(_, entry)| entry.end.load(Relaxed) == 0)?;
    fence(Release);
    for (place, word) in entry.words.iter().zip(words) {
        place.store(word, Relaxed);
    }
    entry.checksum.store(checksum, Relaxed);
    entry.seen_at.store(changes, Relaxed);
    entry.start.store(extent.start, Relaxed);
    entry.end.store(extent.end, Release);
    USED.fetch_max(index + 1, Release);
    Some(())
}

impl Entry {
    fn read(&self) -> [usize; 4] {
        self.words.each_ref().map(|word| word.load(Relaxed))
    }

    fn module_at(&self, address: usize) -> Option<Module> {
        let end = self.end.load(Acquire);
        if !(self.start.load(Relaxed)..end).contains(&address) {
            return None;
        }
        let (words, checksum) = (self.read(), self.checksum.load(Relaxed));
        fence(Acquire);
        // The entry may have been given to another module while it was read.
        if self.end.load(Relaxed) != end {
            return None;
        }
        // libc unloads its converters of character sets past the hooks, and generated code may lie there by now.
        // SAFETY: the words are those of one module, whose headers are checked before anything else is read.
        let module = unsafe { Module::from_words(words) }.filter(|module| module.checksum() == checksum)?;
        // The loader and the program can have holes between their segments, with other modules in them.
        module.bytes_from(address).map(|_| module)
    }
}
