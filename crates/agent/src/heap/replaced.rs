//! jemalloc, tcmalloc and mimalloc have their own `new` and `delete`, which do not pass through malloc.
//!
//! Exporting those names would also override the operators of every library that is loaded outside the global
//! scope, in every program. So they are redirected only where such an allocator is the one behind malloc.

use super::{allocating, freeing, resizing};
use crate::hook::{Saved, enter_with_saved};
use crate::os::elf::Exports;
use crate::process;
use leakline_wire::Gap;
use std::ffi::CStr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

extern "C-unwind" fn allocate(saved: &Saved, real: &AtomicUsize) -> usize {
    // SAFETY: the real function, with the program's arguments.
    allocating(saved.argument(0), saved.caller(), || unsafe { saved.arguments(3).call(real.load(Relaxed)) })
}

extern "C-unwind" fn resize(saved: &Saved, real: &AtomicUsize) -> usize {
    // SAFETY: as above.
    resizing(saved.argument(0), saved.argument(1), saved.caller(), || unsafe {
        saved.arguments(3).call(real.load(Relaxed))
    })
}

extern "C-unwind" fn free(saved: &Saved, real: &AtomicUsize) {
    // SAFETY: as above.
    freeing(saved.argument(0), || _ = unsafe { saved.arguments(3).call(real.load(Relaxed)) });
}

macro_rules! functions {
    ($($body:ident: $($name:literal)*;)*) => {
        &[$($({
            static REAL: AtomicUsize = AtomicUsize::new(0);
            enter_with_saved!(enter, $body, REAL);
            ($name, &REAL, enter)
        },)*)*]
    };
}

static FUNCTIONS: &[(&CStr, &AtomicUsize, unsafe extern "C" fn())] = functions! {
    allocate: c"_Znwm" c"_Znam" c"_ZnwmRKSt9nothrow_t" c"_ZnamRKSt9nothrow_t" c"_ZnwmSt11align_val_t"
        c"_ZnamSt11align_val_t" c"_ZnwmSt11align_val_tRKSt9nothrow_t" c"_ZnamSt11align_val_tRKSt9nothrow_t"
        c"mallocx" c"tc_malloc" c"mi_malloc";
    resize: c"rallocx" c"tc_realloc" c"mi_realloc";
    free: c"_ZdlPv" c"_ZdaPv" c"_ZdlPvm" c"_ZdaPvm" c"_ZdlPvRKSt9nothrow_t" c"_ZdaPvRKSt9nothrow_t"
        c"_ZdlPvSt11align_val_t" c"_ZdaPvSt11align_val_t" c"_ZdlPvmSt11align_val_t" c"_ZdaPvmSt11align_val_t"
        c"_ZdlPvSt11align_val_tRKSt9nothrow_t" c"_ZdaPvSt11align_val_tRKSt9nothrow_t"
        c"dallocx" c"sdallocx" c"tc_free" c"tc_free_sized" c"mi_free" c"mi_free_size";
};

/// Where `malloc` lies in each module that defines it. The first call is made as the process starts.
pub fn allocators() -> &'static [u64] {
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

/// Runs before `main`.
pub fn redirect() {
    let watched = process::session().is_some() && !process::heap_is_off();
    let Some(allocator) = Exports::after_agent().find(|module| module.find(c"malloc").is_some()).filter(|_| watched)
    else {
        return;
    };
    for &(name, real, enter) in FUNCTIONS {
        let Some(address) = allocator.find(name) else { continue };
        real.store(address, Relaxed);
        if allocator.redirect(name, enter as usize).is_none() {
            process::report(Gap::OwnAllocator);
        }
    }
}
