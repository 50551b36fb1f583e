//! The functions that show a program to be using HIP. Those that look for devices do not: many libraries call them,
//! and go on without one.

use super::Hip;
use crate::intercept::{Call, function_table};
use crate::record::session;
use leakline_wire::{Api, Gap};

fn notice(call: &mut Call) -> usize {
    session::report(Gap::Unwatched(Api::Hip));
    call.forward()
}

// A `dim3` is passed by value, and takes two words.
function_table! {
    api: Hip,

    exported {
        hipMalloc 2 => notice();
        hipMallocAsync 3 => notice();
        hipMallocFromPoolAsync 4 => notice();
        hipMallocManaged 3 => notice();
        hipMallocPitch 4 => notice();
        hipMallocArray 5 => notice();
        hipExtMallocWithFlags 3 => notice();
        hipHostMalloc 3 => notice();
        hipMemCreate 4 => notice();
        hipStreamCreate 1 => notice();
        hipStreamCreateWithFlags 2 => notice();
        hipEventCreate 1 => notice();
        hipEventCreateWithFlags 2 => notice();
        hipModuleLoad 2 => notice();
        hipModuleLoadData 2 => notice();
        hipLaunchKernel 9 => notice();
        hipModuleLaunchKernel 11 => notice();
    }

    looked_up {}
}
