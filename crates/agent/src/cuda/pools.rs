//! Sees through the caching allocators of PyTorch and CuPy.

use crate::channel::ONE_ORDER;
use crate::hook::{self, Caller, Function, Saved, enter_with_saved};
use crate::thread;
use leakline_wire::Event;

pub use crate::python::look_for_cupy;

/// Records that a framework's pool handed out a block, or got one back if `bytes` is negative.
pub fn block(address: u64, bytes: i64, device: i32, caller: Caller) {
    thread::with(|thread| match u64::try_from(bytes) {
        Ok(bytes) => {
            let stack = thread.stack(caller);
            thread.channel.send(ONE_ORDER, stack, Event::BlockTaken { address, bytes, device });
        }
        Err(_) => thread.channel.send(ONE_ORDER, 0, Event::BlockReturned { address }),
    });
}

/// `c10::reportMemoryUsageToProfiler(pointer, signed size, allocated, reserved, device)`, which PyTorch calls for
/// every CUDA tensor, with or without a profiler.
static REPORT: Function = Function {
    name: c"_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE",
    arity: 5,
    number: 1023,
    watch: |call| call.forward(),
};

enter_with_saved!(
    #[unsafe(no_mangle)]
    _ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE,
    report
);

extern "C-unwind" fn report(saved: &Saved) {
    const CUDA: u8 = 1;
    let arguments = saved.arguments(REPORT.arity);
    let [address, bytes, _, _, device, ..] = arguments.0;
    if device as u8 == CUDA && address != 0 {
        block(address as u64, bytes as i64, ((device >> 8) as i8).into(), saved.caller());
    }
    if let Some(real) = hook::real(&REPORT, saved.caller()) {
        // SAFETY: the real function, with PyTorch's arguments.
        unsafe { arguments.call(real) };
    }
}
