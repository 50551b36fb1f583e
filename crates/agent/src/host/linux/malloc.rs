//! The malloc family. Pointers are plain words here, since the agent never looks behind them.

use crate::arch::{Caller, enter_with_caller};
use crate::host::heap::sizes;
use crate::host::heap::{allocating, freeing, is_unwatched, resizing, sampled};
use crate::os::next;
use crate::record::settings;
use crate::thread;
use libc::c_int;

/// Each row: the function, its number of arguments, their names, and what is done around the real call.
macro_rules! hooks {
    ($($name:ident $count:tt ($($argument:ident),*) => $record:ident($($given:expr),*);)*) => {$(
        const _: () = {
            extern "C" fn body($($argument: usize,)* caller: Caller) -> usize {
                // SAFETY: this is the real function, with the arguments that the program gave.
                $record($($given,)* caller, || unsafe { next!($name: fn($(hooks!(@word $argument)),*) -> usize)($($argument),*) })
            }
            enter_with_caller!(#[unsafe(no_mangle)] $name, $count, body);
        };
    )*};
    (@word $argument:ident) => { usize };
}

hooks! {
    valloc 1 (bytes) => allocating(bytes);
    pvalloc 1 (bytes) => allocating(bytes);
    calloc 2 (count, bytes) => allocating(count.saturating_mul(bytes));
    memalign 2 (alignment, bytes) => allocating(bytes);
    aligned_alloc 2 (alignment, bytes) => allocating(bytes);
    realloc 2 (block, bytes) => measuring_and_resizing(block, bytes);
    reallocarray 3 (block, count, bytes) => measuring_and_resizing(block, count.saturating_mul(bytes));
}

enter_with_caller!(
    #[unsafe(no_mangle)]
    malloc,
    1,
    allocate
);
extern "C" fn allocate(bytes: usize, caller: Caller) -> usize {
    #[inline(always)]
    fn real(bytes: usize) -> usize {
        // SAFETY: this is the real function, with the program's argument.
        unsafe { next!(malloc: fn(usize) -> usize)(bytes) }
    }
    #[inline(never)]
    extern "C" fn watched(bytes: usize, caller: Caller) -> usize {
        if settings::heap_is_sampled()
            && let Some(block) = thread::outside_sample(bytes, || real(bytes))
        {
            return block;
        }
        allocating(bytes, caller, || real(bytes))
    }
    if is_unwatched() { real(bytes) } else { watched(bytes, caller) }
}

#[inline(always)]
fn measuring_and_resizing(block: usize, bytes: usize, caller: Caller, resize: impl FnOnce() -> usize) -> usize {
    sizes::of_mallocs(block, || resizing(block, bytes, caller, resize))
}

enter_with_caller!(
    #[unsafe(no_mangle)]
    posix_memalign,
    3,
    align_into
);
extern "C" fn align_into(out: *mut usize, alignment: usize, bytes: usize, caller: Caller) -> c_int {
    // SAFETY: this is the real function, with the program's arguments.
    let real = || unsafe { next!(posix_memalign: fn(*mut usize, usize, usize) -> c_int)(out, alignment, bytes) };
    // This compiles to a jump, which leaves no frame for a sanitizer to stumble over.
    if settings::heap_is_off() {
        return real();
    }
    let mut status = 0;
    // SAFETY: `out` is read only if the call has succeeded, and so has written to it.
    allocating(bytes, caller, || unsafe {
        status = real();
        if status == 0 { *out } else { 0 }
    });
    status
}

#[unsafe(no_mangle)]
unsafe extern "C" fn free(block: usize) {
    #[inline(always)]
    fn real(block: usize) {
        // SAFETY: this is the real function, with the program's argument.
        unsafe { next!(free: fn(usize))(block) }
    }
    #[inline(never)]
    extern "C" fn watched(block: usize) {
        sizes::of_mallocs(block, || freeing(block, || real(block)));
    }
    let is_outside_sample = || settings::heap_is_sampled() && !sampled::contains(block);
    if is_unwatched() || is_outside_sample() { real(block) } else { watched(block) }
}

/// C23 lets these two ignore their size.
#[unsafe(no_mangle)]
unsafe extern "C" fn free_sized(block: usize, _bytes: usize) {
    // SAFETY: the program is freeing this block, and `free` takes the same ones.
    unsafe { free(block) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn free_aligned_sized(block: usize, _alignment: usize, _bytes: usize) {
    // SAFETY: the program is freeing this block, and `free` takes the same ones.
    unsafe { free(block) }
}
