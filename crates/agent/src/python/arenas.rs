//! Objects of up to 512 bytes live in CPython's own arenas, where malloc sees nothing of them. Its allocator is
//! wrapped, not replaced. What that takes from malloc or mmap happens under the guard, and so is not counted again.

use super::function;
use crate::heap::{allocating, allocating_object, freeing, resizing, sampled};
use crate::hook::{Caller, enter_with_caller};
use crate::os::elf::Exports;
use crate::process;
use libc::c_int;
use std::sync::OnceLock;

/// `PyMemAllocatorEx`. Each function takes the context first.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Allocator {
    context: usize,
    malloc: usize,
    calloc: usize,
    realloc: usize,
    free: usize,
}

type Call = extern "C" fn(usize, usize, usize) -> usize;

impl Allocator {
    #[inline(always)]
    fn call(&self, function: usize, a: usize, b: usize) -> usize {
        // SAFETY: each of the four takes the context and one or two words, and ignores one more.
        unsafe { std::mem::transmute::<usize, Call>(function)(self.context, a, b) }
    }
}

/// Those of `PYMEM_DOMAIN_MEM` and `PYMEM_DOMAIN_OBJ`. The raw domain is malloc.
static INNER: [OnceLock<Allocator>; 2] = [const { OnceLock::new() }; 2];

extern "C" fn malloc(inner: &Allocator, bytes: usize, caller: Caller) -> usize {
    allocating_object(bytes, caller, || inner.call(inner.malloc, bytes, 0))
}

extern "C" fn calloc(inner: &Allocator, count: usize, bytes: usize, caller: Caller) -> usize {
    allocating(count.saturating_mul(bytes), caller, || inner.call(inner.calloc, count, bytes))
}

/// Unlike libc's, this keeps a block that is resized to nothing.
extern "C" fn realloc(inner: &Allocator, block: usize, bytes: usize, caller: Caller) -> usize {
    resizing(block, bytes.max(1), caller, || inner.call(inner.realloc, block, bytes))
}

#[inline(never)]
extern "C" fn free(inner: &Allocator, block: usize) {
    freeing(block, || _ = inner.call(inner.free, block, 0));
}

/// With a sampled heap nearly every call passes straight on, and is spared the set-up that recording needs.
extern "C" fn malloc_sampled(inner: &Allocator, bytes: usize, caller: Caller) -> usize {
    sampled::allocating(bytes, caller, || inner.call(inner.malloc, bytes, 0))
}

extern "C" fn free_sampled(inner: &Allocator, block: usize) -> usize {
    if sampled::contains(block) {
        free(inner, block);
        return 0;
    }
    inner.call(inner.free, block, 0)
}

enter_with_caller!(enter_malloc_sampled, 2, malloc_sampled);
enter_with_caller!(enter_malloc, 2, malloc);
enter_with_caller!(enter_calloc, 3, calloc);
enter_with_caller!(enter_realloc, 3, realloc);

/// The GIL must be held.
pub fn wrap(python: Exports) -> Option<()> {
    let get = function!(python, PyMem_GetAllocator: fn(c_int, &mut Allocator));
    let set = function!(python, PyMem_SetAllocator: fn(c_int, &Allocator));
    for (domain, place) in (1..).zip(&INNER) {
        let mut inner = Allocator::default();
        get(domain, &mut inner);
        let (malloc, free) = match process::heap_is_sampled() {
            true => (enter_malloc_sampled as *const (), free_sampled as *const ()),
            false => (enter_malloc as *const (), free as *const ()),
        };
        let [malloc, calloc, realloc, free] =
            [malloc, enter_calloc as _, enter_realloc as _, free].map(|entry| entry as usize);
        let context = &raw const *place.get_or_init(|| inner) as usize;
        set(domain, &Allocator { context, malloc, calloc, realloc, free });
    }
    Some(())
}
