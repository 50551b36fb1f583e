//! Which row of the table a name stands for.

use super::calls::is_success;
use crate::intercept::{Call, Function, stub};
use std::ffi::CStr;

/// The functions whose arguments moved in their second version, with the release that brought it.
const MOVED_IN: [(&[u8], usize); 4] = [
    (b"cuGraphAddNode", 12030),
    (b"cuMemPrefetchAsync", 12020),
    (b"cuMemcpyBatchAsync", 13000),
    (b"cuMemcpy3DBatchAsync", 13000),
];
/// Before this release, pointers and sizes had 32 bits.
const WIDENED_IN: usize = 3020;

/// The row whose name is these parts put together.
fn function_spelled(call: &Call, parts: [&[u8]; 3]) -> Option<&'static Function> {
    const LONGEST_NAME: usize = 64;
    let (mut name, mut length) = ([0; LONGEST_NAME], 0);
    for part in parts {
        name.get_mut(length..length + part.len())?.copy_from_slice(part);
        length += part.len();
    }
    call.function.sibling(name.get(..length)?)
}

/// The row for what `cuGetProcAddress` gives a caller that was built for this release.
fn function_in(call: &Call, release: usize, name: &[u8], is_per_thread: bool) -> Option<&'static Function> {
    let was_widened = name.starts_with(b"cuMem") || name.starts_with(b"cuArray");
    let moved_in = MOVED_IN.iter().find(|(moved, _)| *moved == name).map(|&(_, release)| release);
    let second_fits = release >= moved_in.unwrap_or(if was_widened { WIDENED_IN } else { 0 });
    let versions: &[&[u8]] = if second_fits { &[b"_v2", b""] } else { &[b""] };
    let variants: &[&[u8]] = if is_per_thread { &[b"_ptsz", b"_ptds", b""] } else { &[b""] };
    for variant in variants {
        for version in versions {
            if let Some(function) = function_spelled(call, [name, version, variant]) {
                return Some(function);
            }
        }
    }
    None
}

/// `cuGetProcAddress`, which takes a name without its version and picks the variant.
pub fn get_address(call: &mut Call) -> usize {
    const PER_THREAD_DEFAULT_STREAM: usize = 2;
    let status = call.forward();
    let [name, out, _, flags, ..] = *call.arguments;
    if is_success(status) && name != 0 && out != 0 {
        // SAFETY: the call has succeeded, and so has read the name to its end and has written a pointer to `out`.
        let (name, out) = unsafe { (CStr::from_ptr(name as _).to_bytes(), &mut *(out as *mut usize)) };
        let function = function_in(call, call.arguments.int(2), name, flags & PER_THREAD_DEFAULT_STREAM != 0);
        if let Some(function) = function {
            *out = stub::wrap(function, *out);
        }
    }
    status
}
