//! Calls a function whose signature is known only as a number of words.

use std::ops::{Deref, DerefMut};

/// No hooked function takes more integers and pointers.
pub const MAX_ARGUMENTS: usize = 14;

/// The registers that can hold arguments of the types `float` and `double`.
pub type Floats = [f64; 8];

/// A copy of those arguments of a call that are integers or pointers. A 32-bit one may have anything in its upper half.
#[derive(Clone, Copy)]
pub struct Arguments(pub [usize; MAX_ARGUMENTS]);

impl Deref for Arguments {
    type Target = [usize; MAX_ARGUMENTS];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Arguments {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

type W = usize;

impl Arguments {
    /// Calls `function`. It ignores the arguments that it does not take, and the caller pops them.
    ///
    /// # Safety
    /// `function` must take these arguments, all as integers or pointers, and return at most one word.
    pub unsafe fn call(&self, function: usize) -> usize {
        type Function = unsafe extern "C-unwind" fn(W, W, W, W, W, W, W, W, W, W, W, W, W, W) -> W;
        let [a, b, c, d, e, f, g, h, i, j, k, l, m, n] = self.0;
        // SAFETY: the caller vouches for the function.
        unsafe { std::mem::transmute::<usize, Function>(function)(a, b, c, d, e, f, g, h, i, j, k, l, m, n) }
    }

    /// An argument that C declares as a 32-bit integer.
    pub fn int(&self, index: usize) -> usize {
        self.0[index] as u32 as usize
    }

    /// What a pointer argument points to, unless it is null.
    ///
    /// # Safety
    /// The pointer must be null or valid for a `T`. Only a call that has succeeded proves that.
    pub unsafe fn read<T>(&self, index: usize) -> Option<T> {
        let pointer = self.0[index] as *const T;
        // SAFETY: the caller vouches for a pointer that is not null.
        (!pointer.is_null()).then(|| unsafe { pointer.read_unaligned() })
    }

    /// The first `count` handles of an array argument, or none if it is null.
    ///
    /// # Safety
    /// The array must be null or that long, for as long as the result is used.
    pub unsafe fn list(&self, index: usize, count: usize) -> impl Iterator<Item = u64> + Clone + use<> {
        let start = self.0[index] as *const u64;
        let count = if start.is_null() { 0 } else { count };
        // SAFETY: the caller vouches for the array.
        (0..count).map(move |at| unsafe { start.add(at).read_unaligned() })
    }
}
