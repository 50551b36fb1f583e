//! Which modules of the process define `malloc`.

use super::elf::Exports;
use super::process::has_started;
use std::sync::OnceLock;

/// The module whose `malloc` the agent's hook goes on to.
pub fn behind_agent() -> Option<Exports> {
    Exports::after_agent().find(|module| module.has(c"malloc"))
}

/// Whether calls of `malloc` go to a module that comes before the agent, and so pass no hook.
pub fn is_one_before_agent() -> bool {
    Exports::before_agent().any(|module| module.has(c"malloc"))
}

/// Whether the program's `malloc` is a sanitizer's.
pub fn is_sanitizers() -> bool {
    let allocator = Exports::before_agent().chain(Exports::after_agent()).find(|module| module.has(c"malloc"));
    allocator.is_some_and(|module| module.has(c"__sanitizer_get_allocated_size"))
}

/// Whether a sanitizer may still be looking for the functions of libc that it stands in for. It allocates meanwhile,
/// and a call of one that it has not found yet would crash.
pub fn sanitizer_is_starting() -> bool {
    !has_started() && is_sanitizers()
}

/// Where `malloc` lies in each module that defines it. The first call is made as the process starts.
pub fn addresses() -> &'static [u64] {
    /// The C library, an allocator in front of it, and room for wrappers of either.
    const MOST: usize = 4;
    static FOUND: OnceLock<([u64; MOST], usize)> = OnceLock::new();
    let (addresses, count) = FOUND.get_or_init(|| {
        let mut addresses = [0; MOST];
        // An older loader exports the malloc that it uses until the program's has been loaded.
        let is_loader = |module: &Exports| module.has(c"_r_debug");
        let found =
            Exports::after_agent().filter(|module| !is_loader(module)).filter_map(|module| module.find(c"malloc"));
        let count = addresses.iter_mut().zip(found).map(|(place, address)| *place = address as u64).count();
        (addresses, count)
    });
    &addresses[..*count]
}
