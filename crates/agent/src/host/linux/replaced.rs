//! jemalloc, tcmalloc and mimalloc have their own `new` and `delete`, which do not pass through malloc.
//!
//! Exporting those names would also override the operators of every library that is loaded outside the global
//! scope, in every program. So they are redirected only where such an allocator is the one behind malloc.

use crate::arch::{Saved, enter_with_saved};
use crate::host::heap::{allocating, freeing, resizing};
use crate::os::allocators;
use crate::record::{session, settings};
use leakline_wire::Gap;
use std::ffi::CStr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// Calls the allocator's function, whose address is in `real`.
#[inline(always)]
fn forward(saved: &Saved, real: &AtomicUsize) -> usize {
    // SAFETY: `redirect` stores the real function before it points anything at its hook. None takes more than three
    // words.
    unsafe { saved.arguments(3).call(real.load(Relaxed)) }
}

extern "C-unwind" fn allocate(saved: &Saved, real: &AtomicUsize) -> usize {
    allocating(saved.argument(0), saved.caller(), || forward(saved, real))
}

extern "C-unwind" fn resize(saved: &Saved, real: &AtomicUsize) -> usize {
    resizing(saved.argument(0), saved.argument(1), saved.caller(), || forward(saved, real))
}

extern "C-unwind" fn free(saved: &Saved, real: &AtomicUsize) {
    freeing(saved.argument(0), || _ = forward(saved, real));
}

/// Gives each function's name, a place for its real address, and its hook.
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

/// Points the allocator's own functions at the hooks. It runs before `main`.
pub fn redirect() {
    let is_watched = session::watching().is_some() && !settings::heap_is_off();
    if !is_watched && !session::is_dormant() {
        return;
    }
    let Some(allocator) = allocators::behind_agent() else { return };
    for &(name, real, enter) in FUNCTIONS {
        let Some(address) = allocator.find(name) else { continue };
        real.store(address, Relaxed);
        if allocator.redirect(name, enter as usize).is_none() {
            session::report(Gap::OwnAllocator);
        }
    }
}

/// The hook for one of the allocator's own functions, and that function. It is for an agent that was loaded late.
pub fn hook_named(name: &CStr) -> Option<[usize; 2]> {
    let &(_, real, enter) = FUNCTIONS.iter().find(|(known, ..)| *known == name)?;
    let address = allocators::behind_agent()?.find(name)?;
    real.store(address, Relaxed);
    Some([enter as usize, address])
}
