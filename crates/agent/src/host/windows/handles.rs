//! The handles of the kernel's objects.
//!
//! Many of these calls block, so no guard is held while the real function runs. A handle is recorded as closed before it
//! is, since another thread may get its value at once. The collector finds out about closes that pass no hook.

use super::pages::is_own_process;
use super::rows::{Call, rows};
use crate::arch::Caller;
use crate::host::heap::guard;
use crate::record::ONE_ORDER;
use leakline_wire::Event;
use windows_sys::Win32::Foundation::DUPLICATE_CLOSE_SOURCE;

/// A real handle is a multiple of four below this. Other values stand for failure, or for the caller itself.
const HANDLE_LIMIT: usize = 1 << 26;

rows! {
    CreateFileA 7, CreateFileW 7, CreateFile2 5, ReOpenFile 4, CreateNamedPipeA 8, CreateNamedPipeW 8,
    CreateEventA 4, CreateEventW 4, CreateEventExA 4, CreateEventExW 4, OpenEventA 3, OpenEventW 3,
    CreateMutexA 3, CreateMutexW 3, CreateMutexExA 4, CreateMutexExW 4, OpenMutexA 3, OpenMutexW 3,
    CreateSemaphoreA 4, CreateSemaphoreW 4, CreateSemaphoreExA 6, CreateSemaphoreExW 6, OpenSemaphoreA 3, OpenSemaphoreW 3,
    CreateWaitableTimerA 3, CreateWaitableTimerW 3, CreateWaitableTimerExA 4, CreateWaitableTimerExW 4,
    CreateFileMappingA 6, CreateFileMappingW 6, OpenFileMappingA 3, OpenFileMappingW 3,
    CreateJobObjectA 2, CreateJobObjectW 2, CreateToolhelp32Snapshot 2, OpenProcess 3, OpenThread 3,
    FindFirstChangeNotificationA 3, FindFirstChangeNotificationW 3, CreateMailslotA 4, CreateMailslotW 4, OpenFileById 6,
    OpenWaitableTimerA 3, OpenWaitableTimerW 3, OpenJobObjectA 3, OpenJobObjectW 3, CreateMemoryResourceNotification 1,
    CreateConsoleScreenBuffer 5, socket 3, accept 3, WSASocketA 6, WSASocketW 6, WSAAccept 5 => |call| record_opened(call.forward(), call.caller);
    // Given a port, it returns that same one.
    CreateIoCompletionPort 4 => |call| if call.arguments[1] == 0 { record_opened(call.forward(), call.caller) } else { call.forward() };
    CreatePipe 4 => |call| fill(&call, &[0, 1], |result| result != 0);
    OpenProcessToken 3 => |call| fill(&call, &[2], |result| result != 0);
    OpenThreadToken 4 => |call| fill(&call, &[3], |result| result != 0);
    RegOpenKeyExA 5, RegOpenKeyExW 5 => |call| fill(&call, &[4], |error| error == 0);
    DuplicateToken 3 => |call| fill(&call, &[2], |result| result != 0);
    DuplicateTokenEx 6 => |call| fill(&call, &[5], |result| result != 0);
    RegOpenKeyA 3, RegOpenKeyW 3, RegCreateKeyA 3, RegCreateKeyW 3 => |call| fill(&call, &[2], |error| error == 0);
    RegCreateKeyExA 9, RegCreateKeyExW 9 => |call| fill(&call, &[7], |error| error == 0);
    DuplicateHandle 7 => duplicate;
    CloseHandle 1, NtClose 1, RegCloseKey 1, closesocket 1, FindCloseChangeNotification 1 => |call| {
        record_closing(call.arguments[0]);
        call.forward()
    };
}

fn is_real(handle: usize) -> bool {
    (1..HANDLE_LIMIT).contains(&handle) && handle.is_multiple_of(4)
}

/// Records a handle if it is a real one, and returns it.
#[inline(never)]
pub(super) fn record_opened(handle: usize, caller: Caller) -> usize {
    if let Some(mut guard) = is_real(handle).then(guard).flatten() {
        guard.with(|thread| {
            let stack = thread.stack(caller);
            thread.channel.send(ONE_ORDER, stack, Event::OpenedHandle { handle: handle as u64 });
        });
    }
    handle
}

fn record_closing(handle: usize) {
    if let Some(mut guard) = is_real(handle).then(guard).flatten() {
        guard.with(|thread| {
            thread.channel.send(ONE_ORDER, 0, Event::Closing { first: handle as u64, last: handle as u64 })
        });
    }
}

/// Makes a call that writes new handles to where the arguments with these indices point.
fn fill(call: &Call, indices: &[usize], has_succeeded: fn(u32) -> bool) -> usize {
    let result = call.forward();
    for &index in indices.iter().filter(|_| has_succeeded(result as u32)) {
        // SAFETY: the call has succeeded, and so has written a handle there unless the pointer is null.
        record_opened(unsafe { call.arguments.read(index) }.unwrap_or(0), call.caller);
    }
    result
}

fn duplicate(call: Call) -> usize {
    let [from, handle, to, .., options] = call.arguments[..7] else { return call.forward() };
    if options as u32 & DUPLICATE_CLOSE_SOURCE != 0 && is_own_process(from) {
        record_closing(handle);
    }
    if is_own_process(to) { fill(&call, &[3], |result| result != 0) } else { call.forward() }
}
