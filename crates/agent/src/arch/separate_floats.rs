//! Calls a function by a convention in which floating-point arguments have registers of their own, so that it does not
//! matter where they stand among the others.

use super::arguments::{Arguments, Floats};

type W = usize;
type F = f64;

/// As [`Arguments::call`], for a function that may take floating-point arguments too.
///
/// # Safety
/// `function` must take these arguments, and return at most one integer or pointer.
#[rustfmt::skip]
pub unsafe fn call_with_floats(function: usize, arguments: &Arguments, floats: &Floats) -> usize {
    type Function = unsafe extern "C-unwind" fn(
        W, W, W, W, W, W, W, W, W, W, W, W, W, W,
        F, F, F, F, F, F, F, F,
    ) -> W;
    let [a, b, c, d, e, f, g, h, i, j, k, l, m, n] = arguments.0;
    let [s, t, u, v, w, x, y, z] = *floats;
    // SAFETY: the caller vouches for the function.
    unsafe {
        std::mem::transmute::<usize, Function>(function)(
            a, b, c, d, e, f, g, h, i, j, k, l, m, n,
            s, t, u, v, w, x, y, z,
        )
    }
}
