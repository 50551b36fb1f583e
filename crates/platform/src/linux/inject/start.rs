//! Tells whether the loader is still running the constructors of a program's libraries. It holds no lock meanwhile, so
//! nothing else would keep the agent from calling one that is not ready.

use crate::linux::proc;
use procfs::process::Stat;
use std::fs::File;
use std::os::unix::fs::FileExt;

/// The outermost return address lies within so many words of where the main thread's stack began.
const OUTERMOST_WORDS: usize = 64;
/// The code at an entry point is no longer than this: the loader's, and a program's.
const LOADERS_ENTRY_BYTES: u64 = 512;
const PROGRAMS_ENTRY_BYTES: u64 = 64;

/// The entry points of the loader and of the other modules, one of which is the program.
pub struct Entries {
    pub of_loader: Option<u64>,
    pub others: Vec<u64>,
}

impl Entries {
    /// Whether the main thread's outermost call is the loader's, and not yet the program's.
    pub fn is_starting(&self, pid: u32, memory: &File) -> bool {
        let top = proc::parsed(pid, "stat").map_or(0, |stat: Stat| stat.startstack);
        let mut words = [0u64; OUTERMOST_WORDS];
        let start = top.saturating_sub(size_of_val(&words) as u64);
        let is_read = memory.read_exact_at(object::bytes_of_slice_mut(&mut words), start).is_ok();
        let has_call_from = |entry: u64, bytes| words.iter().any(|word| (1..bytes).contains(&word.wrapping_sub(entry)));
        is_read
            && self.of_loader.is_some_and(|entry| has_call_from(entry, LOADERS_ENTRY_BYTES))
            && !self.others.iter().any(|&entry| has_call_from(entry, PROGRAMS_ENTRY_BYTES))
    }
}
