//! An allocator knows where its blocks are, and holds none of them. So its own state is never where a path begins.

use crate::abi::glibc_malloc;
use crate::memory::Memory;
use crate::modules::Module;
use std::ops::Range;

/// Takes the allocator's state out of the data of each module that defines `malloc`, at one of these `addresses`.
/// Returns the indices of the modules that are nothing but an allocator.
pub fn leave_out(modules: &mut [Module], addresses: &[u64], memory: &Memory) -> Vec<usize> {
    let paths: Vec<&str> = addresses.iter().filter_map(|&address| Some(&memory.region(address)?.path[..])).collect();
    let mut allocators = Vec::new();
    for (index, module) in modules.iter_mut().enumerate().filter(|(_, module)| paths.contains(&&module.path[..])) {
        // The C library has other variables too, and those do hold blocks: the environment and open files, say.
        if let Some(arena) = module.data.iter().find_map(|data| glibc_malloc::main_arena(data.clone(), memory)) {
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
