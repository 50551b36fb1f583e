//! Objects of up to 512 bytes live in CPython's own arenas, where malloc sees nothing of them. In a free-threaded build
//! all objects do. Its allocator is wrapped, not replaced. What that takes from malloc or mmap happens under the guard,
//! and so is not counted again.

use super::c_api::function;
use super::{callback, delayed, interpreter};
use crate::arch::{Caller, enter_with_caller};
use crate::host::heap::{self, allocating, freeing, resizing, sampled, sizes};
use crate::os::{self, Exports, lasting};
use crate::record::settings;
use crate::thread::{self, Thread};
use leakline_wire::Event;
use leakline_wire::frame::at;
use libc::c_int;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// `PyMemAllocatorEx`. Each function takes the context first.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Allocator {
    pub context: usize,
    pub malloc: usize,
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

/// `PYMEM_DOMAIN_MEM` and `PYMEM_DOMAIN_OBJ`. The raw domain is malloc.
pub const DOMAINS: [c_int; 2] = [1, 2];

/// The thread whose trial block, from [`is_wrapped`], has not come to a wrapper yet, or zero.
static AWAITED_THREAD: AtomicUsize = AtomicUsize::new(0);

/// As [`heap::record`], but a block that Python makes only to call the agent is marked as such.
#[inline(always)]
fn record_object(thread: &mut Thread, block: usize, bytes: usize, caller: Caller) {
    if callback::is_for_callback(bytes) {
        thread.channel.send(block as u64, at::CALLBACK, Event::Alloc { address: block as u64, bytes: bytes as u64 });
    } else {
        heap::record(thread, block, bytes, caller);
    }
}

#[inline(never)]
extern "C" fn malloc(inner: &Allocator, bytes: usize, caller: Caller) -> usize {
    delayed::record_new();
    heap::allocating_with(record_object, bytes, caller, || inner.call(inner.malloc, bytes, 0))
}

extern "C" fn calloc(inner: &Allocator, count: usize, bytes: usize, caller: Caller) -> usize {
    let awaited = AWAITED_THREAD.load(Relaxed);
    if awaited != 0 && awaited == os::thread_pointer() {
        AWAITED_THREAD.store(0, Relaxed);
    }
    allocating(count.saturating_mul(bytes), caller, || inner.call(inner.calloc, count, bytes))
}

/// Unlike libc's, this keeps a block that is resized to nothing.
extern "C" fn realloc(inner: &Allocator, block: usize, bytes: usize, caller: Caller) -> usize {
    let resize = || inner.call(inner.realloc, block, bytes);
    sizes::of_small_or_mallocs(block, most_in_arenas, || resizing(block, bytes.max(1), caller, resize))
}

#[inline(never)]
extern "C" fn free(inner: &Allocator, block: usize) {
    sizes::of_small_or_mallocs(block, most_in_arenas, || freeing(block, || _ = inner.call(inner.free, block, 0)));
}

/// The size of the largest block that does not come from malloc, if there is such a limit.
fn most_in_arenas() -> Option<usize> {
    const SMALL_BYTES: usize = 512;
    (!interpreter::running()?.0.is_free_threaded).then_some(SMALL_BYTES)
}

/// With a sampled heap nearly every call passes straight on, and is spared the set-up that recording needs.
extern "C" fn malloc_sampled(inner: &Allocator, bytes: usize, caller: Caller) -> usize {
    delayed::record_new();
    let block = thread::outside_sample(bytes, || inner.call(inner.malloc, bytes, 0));
    block.unwrap_or_else(|| malloc(inner, bytes, caller))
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

/// The allocator that the interpreter calls for a domain.
pub fn current(python: Exports, domain: c_int) -> Option<Allocator> {
    let mut allocator = Allocator::default();
    function!(python, PyMem_GetAllocator: fn(c_int, &mut Allocator))(domain, &mut allocator);
    Some(allocator)
}

/// An allocator that records what `inner` does. Of two that lie on top of each other, only the outer one records.
pub fn wrapper_of(inner: Allocator) -> Option<Allocator> {
    let (malloc, free) = match settings::heap_is_sampled() {
        true => (enter_malloc_sampled as *const (), free_sampled as *const ()),
        false => (enter_malloc as *const (), free as *const ()),
    };
    let [malloc, calloc, realloc, free] =
        [malloc, enter_calloc as _, enter_realloc as _, free].map(|entry| entry as usize);
    let context = &raw const *lasting::keep(inner)? as usize;
    Some(Allocator { context, malloc, calloc, realloc, free })
}

/// Wraps the allocator of a domain, and returns the wrapper. The GIL must be held.
pub fn wrap(python: Exports, domain: c_int) -> Option<Allocator> {
    let wrapper = wrapper_of(current(python, domain)?)?;
    function!(python, PyMem_SetAllocator: fn(c_int, &Allocator))(domain, &wrapper);
    Some(wrapper)
}

/// Takes a domain's wrapper away, if nobody has put another on top of it. The GIL must be held.
pub fn unwrap(python: Exports, domain: c_int) -> Option<()> {
    let wrapper = current(python, domain).filter(|found| found.calloc == enter_calloc as *const () as usize)?;
    // SAFETY: the context of a wrapper is the allocator that it wraps, which is never freed.
    let inner = unsafe { &*(wrapper.context as *const Allocator) };
    function!(python, PyMem_SetAllocator: fn(c_int, &Allocator))(domain, inner);
    Some(())
}

/// Whether a domain's calls reach a wrapper, if only through somebody else's. Only the main thread may ask.
pub fn is_wrapped(python: Exports, domain: c_int) -> Option<bool> {
    let allocator = current(python, domain)?;
    AWAITED_THREAD.store(os::thread_pointer(), Relaxed);
    let trial_block = allocator.call(allocator.calloc, 1, 1);
    allocator.call(allocator.free, trial_block, 0);
    Some(AWAITED_THREAD.swap(0, Relaxed) == 0 || trial_block == 0)
}
