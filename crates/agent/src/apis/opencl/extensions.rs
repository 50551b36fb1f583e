//! The functions that a program gets by asking for an address.
//!
//! One that has a row in the table is watched. One that is known to make and free nothing is left alone. For any other,
//! the program gets a stub from [`unknown`].

use crate::intercept::{Call, unknown};
use std::ffi::CStr;

/// Functions of Khronos's registry that neither make nor free an object. Nor does any whose name starts with `clGet`.
const WITHOUT_EFFECT: &str = "clCancelCommandsIMG clCommandBarrierWithWaitListKHR clCommandCopyBufferKHR \
    clCommandCopyBufferRectKHR clCommandCopyBufferToImageKHR clCommandCopyImageKHR clCommandCopyImageToBufferKHR \
    clCommandFillBufferKHR clCommandFillImageKHR clCommandNDRangeKernelKHR clCommandSVMMemFillKHR \
    clCommandSVMMemcpyKHR clFinalizeCommandBufferKHR clIcdGetFunctionAddressForPlatformKHR \
    clIcdSetPlatformDispatchDataKHR clInitLayer clInitLayerWithProperties clLogMessagesToStderrAPPLE \
    clLogMessagesToStdoutAPPLE clLogMessagesToSystemLogAPPLE clReImportSemaphoreSyncFdKHR clSetCommandQueueProperty \
    clSetContentSizeBufferPoCL clSetContextDestructorCallback clSetDefaultDeviceCommandQueue clSetKernelExecInfo \
    clSetKernelExecInfoARM clSetMemObjectDestructorAPPLE clSetMemObjectDestructorCallback clSetPerfHintQCOM \
    clSetProgramReleaseCallback clSetProgramSpecializationConstant clTerminateContextKHR clUnloadCompiler \
    clUnloadPlatformCompiler clUpdateMutableCommandsKHR";

/// `clGetExtensionFunctionAddress` and its successor. The name is the last argument.
pub fn extension(call: &mut Call) -> usize {
    let (real, name) = (call.forward(), call.arguments[call.function.arity - 1]);
    if real == 0 || name == 0 || call.nested {
        return real;
    }
    // SAFETY: the call has found a function, and so has read the name as a C string.
    let name = unsafe { CStr::from_ptr(name as _) };
    match call.hook_for(name, real) {
        Some(hook) => hook,
        None if is_without_effect(name.to_bytes()) => real,
        None => unknown::wrap(name, real),
    }
}

fn is_without_effect(name: &[u8]) -> bool {
    name.starts_with(b"clGet") || WITHOUT_EFFECT.split(' ').any(|known| known.as_bytes() == name)
}
