//! HIP and Level Zero, whose objects are not followed. Their use is noticed, so that no verdict passes a device that
//! was never seen. Looking for devices is no use: many libraries do that, and go on without one.

use crate::hook::{Call, Function, function_table};
use crate::process;
use leakline_wire::Api::{self, Hip, LevelZero};
use leakline_wire::Gap;
use std::ffi::CStr;

pub fn function_named(name: &CStr) -> Option<&'static Function> {
    let may_be = name.to_bytes().starts_with(b"hip") || name.to_bytes().starts_with(b"ze");
    may_be.then(|| ALL.iter().copied().find(|function| function.name == name))?
}

fn notice(call: &mut Call, api: Api) -> usize {
    process::report(Gap::Unwatched(api));
    call.forward()
}

// A `dim3` is passed by value, and takes two words.
function_table! {
    first_number: 448,

    exported {
        hipMalloc 2 => notice(Hip);
        hipMallocAsync 3 => notice(Hip);
        hipMallocFromPoolAsync 4 => notice(Hip);
        hipMallocManaged 3 => notice(Hip);
        hipMallocPitch 4 => notice(Hip);
        hipMallocArray 5 => notice(Hip);
        hipExtMallocWithFlags 3 => notice(Hip);
        hipHostMalloc 3 => notice(Hip);
        hipMemCreate 4 => notice(Hip);
        hipStreamCreate 1 => notice(Hip);
        hipStreamCreateWithFlags 2 => notice(Hip);
        hipEventCreate 1 => notice(Hip);
        hipEventCreateWithFlags 2 => notice(Hip);
        hipModuleLoad 2 => notice(Hip);
        hipModuleLoadData 2 => notice(Hip);
        hipLaunchKernel 9 => notice(Hip);
        hipModuleLaunchKernel 11 => notice(Hip);

        zeMemAllocDevice 6 => notice(LevelZero);
        zeMemAllocHost 5 => notice(LevelZero);
        zeMemAllocShared 7 => notice(LevelZero);
        zePhysicalMemCreate 4 => notice(LevelZero);
        zeImageCreate 4 => notice(LevelZero);
        zeEventPoolCreate 5 => notice(LevelZero);
        zeModuleCreate 5 => notice(LevelZero);
        zeCommandQueueCreate 4 => notice(LevelZero);
        zeCommandListCreate 4 => notice(LevelZero);
        zeCommandListCreateImmediate 4 => notice(LevelZero);
    }

    looked_up {}
}
