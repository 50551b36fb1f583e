//! The functions that a program gets by asking for an address.
//!
//! One that has a row in the table is watched. One that is known to make and free nothing is left alone. For any other,
//! the program gets a stub that tells the collector of each call and jumps on, since nothing is known of its arguments.

use super::function_named;
use crate::channel::ONE_ORDER;
use crate::hook::Call;
use crate::hook::stub::{self, STUB_BYTES};
use crate::thread;
use leakline_wire::{Event, pack_text};
use std::ffi::CStr;
use std::sync::OnceLock;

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

/// A loader of function pointers asks for some dozens, and few of those are unknown.
const STUBS: usize = 128;

#[derive(Clone, Copy, PartialEq)]
struct Unknown {
    real: usize,
    name: [u64; 16],
}

static UNKNOWN: [OnceLock<Unknown>; STUBS] = [const { OnceLock::new() }; STUBS];

/// `clGetExtensionFunctionAddress` and its successor. The name is the last argument.
pub fn extension(call: &mut Call) -> usize {
    let (real, name) = (call.forward(), call.arguments.0[call.function.arity - 1]);
    if real == 0 || name == 0 || call.nested {
        return real;
    }
    // SAFETY: the driver has just read the name as a C string.
    let name = unsafe { CStr::from_ptr(name as _) };
    if let Some(function) = function_named(name) {
        return stub::wrap(function, real);
    }
    let name = name.to_bytes();
    if name.starts_with(b"clGet") || WITHOUT_EFFECT.split(' ').any(|known| known.as_bytes() == name) {
        return real;
    }
    let mut unknown = Unknown { real, name: [0; 16] };
    pack_text(&[name], &mut unknown.name);
    match UNKNOWN.iter().position(|place| *place.get_or_init(|| unknown) == unknown) {
        Some(index) => &raw const leakline_unknown_stubs as usize + index * STUB_BYTES,
        // Its calls can't be seen, so it counts as called.
        None => tell_of(&unknown),
    }
}

fn tell_of(unknown: &Unknown) -> usize {
    thread::with(|thread| thread.channel.send(ONE_ORDER, 0, Event::UnknownFunction { text: &unknown.name }));
    unknown.real
}

/// Returns the function to jump to. A stub is handed out only after its place has been filled.
extern "C" fn before_unknown(index: usize) -> usize {
    UNKNOWN.get(index).and_then(OnceLock::get).map_or(0, tell_of)
}

unsafe extern "C" {
    static leakline_unknown_stubs: [[u8; STUB_BYTES]; STUBS];
}

// Every register that can hold an argument is kept, those for floating point too.
std::arch::global_asm!(
    stub::numbered_stubs!("leakline_unknown_stubs"),
    "2:",
    ".irp register, rdi, rsi, rdx, rcx, r8, r9, rax", "push %\\register", ".cfi_adjust_cfa_offset 8", ".endr",
    "sub $128, %rsp",
    ".cfi_adjust_cfa_offset 128",
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7", "movups %xmm\\n, 16 * \\n(%rsp)", ".endr",
    "mov %r10, %rdi",
    "call {before}",
    "mov %rax, %r11",
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7", "movups 16 * \\n(%rsp), %xmm\\n", ".endr",
    "add $128, %rsp",
    ".cfi_adjust_cfa_offset -128",
    ".irp register, rax, r9, r8, rcx, rdx, rsi, rdi", "pop %\\register", ".cfi_adjust_cfa_offset -8", ".endr",
    "jmp *%r11",
    ".cfi_endproc",
    ".popsection",
    count = const STUBS,
    bytes = const STUB_BYTES,
    before = sym before_unknown,
    options(att_syntax),
);
