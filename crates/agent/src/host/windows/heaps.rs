//! The system's heaps, from which every C runtime takes the blocks for `malloc` and `new`.

use super::rows::{Call, rows};
use crate::host::heap::{allocating, freeing, guard, resizing};
use crate::os;
use windows_sys::Win32::System::Memory::{HeapWalk, LocalSize, PROCESS_HEAP_ENTRY};
use windows_sys::Win32::System::SystemServices::{LMEM_MODIFY, PROCESS_HEAP_ENTRY_BUSY};

/// With this flag, `LocalAlloc` and `GlobalAlloc` give a handle in place of an address. Such blocks are not followed.
const MOVEABLE: usize = 2;
/// With this flag, `FormatMessage` makes a block for its text.
const ALLOCATE_BUFFER: usize = 0x100;
/// The addresses of blocks are multiples of this, and those handles are not.
const ALIGNMENT: usize = 16;

rows! {
    HeapAlloc 3, RtlAllocateHeap 3 => |call| allocating(call.arguments[2], call.caller, || call.forward());
    HeapFree 3, RtlFreeHeap 3 => |call| free(&call, call.arguments[2]);
    // Unlike `realloc`, this keeps a block that is resized to nothing.
    HeapReAlloc 4, RtlReAllocateHeap 4 => |call| resizing(call.arguments[2], call.arguments[3].max(1), call.caller, || call.forward());
    HeapDestroy 1, RtlDestroyHeap 1 => destroy;
    LocalAlloc 2, GlobalAlloc 2 => allocate_local;
    LocalFree 1, GlobalFree 1 => |call| free(&call, call.arguments[0]);
    LocalReAlloc 3, GlobalReAlloc 3 => resize_local;
    // The system makes these blocks where no hook sees it, and leaves them to the caller.
    FormatMessageA 7, FormatMessageW 7 => format_message;
    GetEnvironmentStringsW 0 => copy_environment::<u16>;
    GetEnvironmentStrings 0, GetEnvironmentStringsA 0 => copy_environment::<u8>;
    FreeEnvironmentStringsA 1, FreeEnvironmentStringsW 1 => |call| free(&call, call.arguments[0]);
}

#[inline(always)]
fn free(call: &Call, block: usize) -> usize {
    let mut result = 0;
    freeing(block, || result = call.forward());
    result
}

/// All the blocks of a heap end with it.
fn destroy(call: Call) -> usize {
    if guard().is_some() {
        let mut entry = PROCESS_HEAP_ENTRY::default();
        // SAFETY: the program is about to destroy this heap, so it is valid and no other thread uses it.
        while os::keeping_errno(|| unsafe { HeapWalk(call.arguments[0] as _, &mut entry) }) != 0 {
            if u32::from(entry.wFlags) & PROCESS_HEAP_ENTRY_BUSY != 0 {
                freeing(entry.lpData as usize, || {});
            }
        }
    }
    call.forward()
}

fn allocate_local(call: Call) -> usize {
    let [flags, bytes, ..] = *call.arguments;
    if flags & MOVEABLE != 0 { call.forward() } else { allocating(bytes, call.caller, || call.forward()) }
}

fn resize_local(call: Call) -> usize {
    let [block, bytes, flags, ..] = *call.arguments;
    if !block.is_multiple_of(ALIGNMENT) {
        call.forward()
    } else if flags as u32 & LMEM_MODIFY != 0 {
        // The block may become one that has a handle.
        free(&call, block)
    } else {
        resizing(block, bytes.max(1), call.caller, || call.forward())
    }
}

fn format_message(call: Call) -> usize {
    let length = call.forward();
    if call.arguments[0] & ALLOCATE_BUFFER != 0 && length as u32 != 0 {
        // SAFETY: the call has succeeded, and so has written the address of a block of `LocalAlloc` there.
        let block: usize = unsafe { call.arguments.read(4) }.unwrap_or(0);
        // SAFETY: as above.
        allocating(os::keeping_errno(|| unsafe { LocalSize(block as _) }), call.caller, || block);
    }
    length
}

fn copy_environment<Letter: Copy + Into<u16>>(call: Call) -> usize {
    let block = call.forward();
    // SAFETY: the copy is a row of texts that each end with a zero, and an empty one ends the row.
    let is_zero = |index: usize| unsafe { (block as *const Letter).add(index).read() }.into() == 0;
    let last =
        if block == 0 { None } else { (0..).find(|&index| is_zero(index) && (index == 0 || is_zero(index - 1))) };
    last.map_or(block, |last| allocating((last + 1) * size_of::<Letter>(), call.caller, || block))
}
