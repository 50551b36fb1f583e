//! Memory that the agent never gives back, cut from a few large mappings.
//!
//! The kernel allows a process only so many mappings (`vm.max_map_count`), and each thread of the program needs two.
//! If the agent took one for each thread as well, the program would run out of threads sooner than it does bare.

use super::native::mapping::{map_zeros, unmap};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

const ALIGNMENT: usize = 64;
const LEAST_BYTES: usize = 1 << 20;
/// A new mapping has the size of all before it, divided by this,
/// so that there are few and little of them is spare.
const GROWTH: usize = 4;

/// The start of a mapping.
#[repr(C, align(64))]
struct Chunk {
    bytes: usize,
    /// Its bytes, and those of all chunks before it.
    total_bytes: usize,
    used: AtomicUsize,
}

static NEWEST: AtomicPtr<Chunk> = AtomicPtr::new(null_mut());

/// Returns zeros that take up memory only where they are used.
fn take(bytes: usize) -> Option<*mut u8> {
    let bytes = bytes.next_multiple_of(ALIGNMENT);
    loop {
        let newest = NEWEST.load(Acquire);
        // SAFETY: it is null or the start of a mapping that is never unmapped.
        let chunk = unsafe { newest.as_ref() };
        if let Some(chunk) = chunk {
            let start = chunk.used.fetch_add(bytes, Relaxed);
            if start + bytes <= chunk.bytes {
                return Some(newest.cast::<u8>().wrapping_add(start));
            }
        }
        let before = chunk.map_or(0, |chunk| chunk.total_bytes);
        let size = (bytes + size_of::<Chunk>()).max(LEAST_BYTES).max(before / GROWTH);
        let new = map_zeros(size)?.cast::<Chunk>().as_ptr();
        // SAFETY: the mapping is new. If another thread was first, nobody else has seen it.
        unsafe {
            new.write(Chunk { bytes: size, total_bytes: before + size, used: size_of::<Chunk>().into() });
            if NEWEST.compare_exchange(newest, new, AcqRel, Acquire).is_err() {
                unmap(new as usize, size);
            }
        }
    }
}

/// # Safety
/// All zeros must be a valid `T`.
pub unsafe fn zeroed<T>(length: usize) -> Option<&'static mut [T]> {
    const { assert!(align_of::<T>() <= ALIGNMENT) };
    let start = take(length * size_of::<T>())?;
    // SAFETY: the room is aligned, large enough, and given out only once.
    Some(unsafe { std::slice::from_raw_parts_mut(start.cast(), length) })
}

pub fn words(length: usize) -> Option<&'static mut [u64]> {
    // SAFETY: zero is a u64.
    unsafe { zeroed(length) }
}

pub fn bytes(length: usize) -> Option<&'static mut [u8]> {
    // SAFETY: zero is a u8.
    unsafe { zeroed(length) }
}

/// Moves a value here.
pub fn keep<T>(value: T) -> Option<&'static mut T> {
    // SAFETY: any bytes are a valid `MaybeUninit`.
    let place = unsafe { zeroed::<std::mem::MaybeUninit<T>>(1) }?.first_mut()?;
    Some(place.write(value))
}

/// A value that is made on first use. Unlike a `OnceLock`, it never waits: threads that come together each make one, and
/// so does a child that was forked meanwhile.
pub struct Lazy<T>(AtomicPtr<T>);

impl<T: Sync + 'static> Lazy<T> {
    pub const fn new() -> Lazy<T> {
        Lazy(AtomicPtr::new(null_mut()))
    }

    pub fn get(&self, make: impl FnOnce() -> Option<T>) -> Option<&T> {
        if self.0.load(Acquire).is_null() {
            let _ = self.0.compare_exchange(null_mut(), keep(make()?)?, AcqRel, Acquire);
        }
        // SAFETY: it is a value from `keep`, which lasts and which nobody else has.
        unsafe { self.0.load(Acquire).as_ref() }
    }
}
