//! Tells whether the loader is still running the constructors of a program's libraries. It holds no lock meanwhile, so
//! nothing else would keep the agent from calling one that is not ready.

use super::libraries::read;
use crate::linux::proc;
use procfs::process::Stat;
use std::fs::File;

/// The outermost return address lies within so many words of where the main thread's stack began.
const OUTERMOST_WORDS: usize = 64;
/// The code at the loader's entry point is no longer than this.
const LOADERS_ENTRY_BYTES: u64 = 512;

/// The entry points of the loader and of the other modules, one of which is the program.
pub struct Entries {
    pub of_loader: Option<u64>,
    pub others: Vec<u64>,
}

impl Entries {
    /// Whether the main thread's outermost call is the loader's, and not yet the program's.
    pub fn is_starting(&self, pid: u32, memory: &File) -> bool {
        let Some(Stat { startstack, startcode, endcode, .. }) = proc::parsed(pid, "stat") else { return false };
        let start = startstack.saturating_sub((OUTERMOST_WORDS * size_of::<u64>()) as u64);
        let Some(words) = read::<u64>(memory, start, OUTERMOST_WORDS) else { return false };
        let returns_to_loader =
            |word: &u64| self.of_loader.is_some_and(|entry| (entry..entry + LOADERS_ENTRY_BYTES).contains(word));
        // The loader's word can stay behind. And the loader has the program's entry point at hand all along.
        let returns_to_program = |word: &u64| (startcode..endcode).contains(word) && !self.others.contains(word);
        words.iter().any(returns_to_loader) && !words.iter().any(returns_to_program)
    }
}
