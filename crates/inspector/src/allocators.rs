//! An allocator knows where its blocks are, and holds none of them. So its own state is never where a path begins.

use crate::memory::Memory;
use crate::modules::Module;
use std::ops::Range;

/// A list of free chunks is two pointers, and glibc's arena has 127 such lists.
const LIST_BYTES: u64 = 16;
const LISTS: u64 = 127;
/// Before the lists lie the lock, the quick lists, the top chunk and the chunk that was split last.
const BYTES_BEFORE_LISTS: u64 = 112;

/// Takes the allocator's state out of the data of each module that defines `malloc`, at one of these `addresses`.
/// Returns the indices of the modules that are nothing but an allocator.
pub fn leave_out(modules: &mut [Module], addresses: &[u64], memory: &Memory) -> Vec<usize> {
    let paths: Vec<&str> = addresses.iter().filter_map(|&address| Some(&memory.region(address)?.path[..])).collect();
    let mut allocators = Vec::new();
    for (index, module) in modules.iter_mut().enumerate().filter(|(_, module)| paths.contains(&&module.path[..])) {
        // The C library has other variables too, and those do hold blocks: the environment and open files, say.
        if let Some(arena) = module.data.iter().find_map(|data| glibc_arena(data.clone(), memory)) {
            let around =
                |data: &Range<u64>| [data.start..data.end.min(arena.start), data.start.max(arena.end)..data.end];
            module.data = module.data.iter().flat_map(around).filter(|part| !part.is_empty()).collect();
        } else {
            module.data.clear();
            allocators.push(index);
        }
    }
    allocators
}

/// Finds `main_arena`, which has no symbol in a stripped library, by the last of its lists. That list is never used,
/// and both pointers of an empty list lead to the 16 bytes before it.
fn glibc_arena(data: Range<u64>, memory: &Memory) -> Option<Range<u64>> {
    let mut last_list = None;
    memory.scan(data, |start, words| {
        for (place, pair) in (start..).step_by(8).zip(words.windows(2)) {
            if pair == [place.wrapping_sub(LIST_BYTES); 2] {
                last_list = Some(place);
            }
        }
        true
    });
    let end = last_list? + LIST_BYTES;
    Some(end.saturating_sub(LISTS * LIST_BYTES + BYTES_BEFORE_LISTS)..end)
}
