//! Open file descriptors.
//!
//! Many of these calls block, are cancellation points, or may be made in a signal handler or a vfork child. So no guard
//! is held and nothing waits to be dropped while the real function runs. A descriptor is recorded as closed before it
//! is, since another thread may get its number at once. The collector finds out about closes that pass no hook.

use super::{busy_files, children};
use crate::arch::{Caller, enter_with_caller};
use crate::host::heap;
use crate::os::{self, next};
use crate::record::{ONE_ORDER, session, settings};
use crate::thread::Guard;
use leakline_wire::Event;
use libc::c_int;
use std::ffi::CStr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// No function here takes more. Those that take fewer ignore the rest.
type Arguments = [usize; 4];

/// One bit for each descriptor that has been recorded, so that a loop which closes every number costs no more than it
/// does bare. Linux allows no higher numbers unless it is told to.
static RECORDED: [AtomicU64; 1 << 14] = [const { AtomicU64::new(0) }; 1 << 14];

fn bit_of(descriptor: c_int) -> Option<(&'static AtomicU64, u64)> {
    Some((RECORDED.get(descriptor as usize / 64)?, 1 << (descriptor as usize % 64)))
}

/// The thread's guard, if it may record a descriptor. A vfork child has descriptors of its own, and a stack for signals
/// may have no room for a stack walk.
fn guard() -> Option<Guard> {
    if settings::heap_is_off() || session::is_on_parents_memory() || os::is_on_signal_stack() {
        return None;
    }
    heap::guard()
}

/// Records the descriptors that are not negative. It is not inlined, so that the hooks themselves use little stack.
#[inline(never)]
fn record_opened(descriptors: [c_int; 2], caller: Caller) -> Option<()> {
    let descriptors = descriptors.into_iter().filter(|&descriptor| descriptor >= 0);
    // A call that has failed needs no stack.
    descriptors.clone().next()?;
    guard()?.with(|thread| {
        let stack = thread.stack(caller);
        for descriptor in descriptors {
            if let Some((word, bit)) = bit_of(descriptor) {
                word.fetch_or(bit, Relaxed);
            }
            thread.channel.send(ONE_ORDER, stack, Event::Opened { descriptor: descriptor as u64 });
        }
    })
}

/// Records the name of the shared memory behind a descriptor that is not negative.
#[inline(never)]
fn record_segment(descriptor: c_int, name: usize, caller: Caller) -> Option<()> {
    let descriptor = u64::try_from(descriptor).ok()?;
    // SAFETY: `shm_open` has succeeded, and so has read this name to its end.
    let name = unsafe { CStr::from_ptr(name as *const libc::c_char) }.to_bytes();
    guard()?.with(|thread| {
        let stack = thread.stack(caller);
        let text = leakline_wire::pack_text(&[name], thread.scratch);
        thread.channel.send(ONE_ORDER, stack, Event::Segment { descriptor, text });
    })
}

/// Records that the descriptors from `first` to `last` are about to be closed.
#[inline(never)]
fn record_closing(first: c_int, last: u32) -> Option<()> {
    let only_bit = bit_of(first).filter(|_| first as u32 == last);
    if first < 0 || only_bit.is_some_and(|(word, bit)| word.load(Relaxed) & bit == 0) {
        return None;
    }
    guard()?.with(|thread| {
        if let Some((word, bit)) = only_bit {
            word.fetch_and(!bit, Relaxed);
        }
        thread.channel.send(ONE_ORDER, 0, Event::Closing { first: first as u64, last: last.into() });
    })
}

/// How a function gives its new descriptors.
#[derive(Clone, Copy)]
enum Opens {
    Nothing,
    Number,
    /// A number, for shared memory that is made under the name at this address.
    Segment(usize),
    /// Two numbers, at this address, if it returns zero.
    Pair(usize),
    /// A `FILE *`.
    Stream,
    /// A `DIR *`.
    Folder,
}

impl Opens {
    fn descriptors(self, result: usize) -> [c_int; 2] {
        match self {
            Opens::Number | Opens::Segment(_) => [result as c_int, -1],
            // SAFETY: the call has succeeded, and so has written both numbers there.
            Opens::Pair(address) if result as c_int == 0 => unsafe { (address as *const [c_int; 2]).read_unaligned() },
            Opens::Stream => [of_stream(result), -1],
            Opens::Folder => [of_folder(result), -1],
            Opens::Nothing | Opens::Pair(_) => [-1; 2],
        }
    }
}

/// The descriptor of a `FILE *` that is open or null. Negative if it has none.
fn of_stream(stream: usize) -> c_int {
    // SAFETY: libc has just returned the stream, or is about to close it and will follow it without a check too.
    if stream == 0 { -1 } else { os::keeping_errno(|| unsafe { libc::fileno(stream as _) }) }
}

/// The descriptor of a `DIR *` that is open or null.
fn of_folder(folder: usize) -> c_int {
    // SAFETY: libc has just returned the folder, or is about to close it and will follow it without a check too.
    if folder == 0 { -1 } else { unsafe { libc::dirfd(folder as _) } }
}

fn closes(descriptor: c_int) -> Opens {
    closes_range(descriptor, descriptor as u32)
}

fn closes_range(first: c_int, last: u32) -> Opens {
    record_closing(first, last);
    Opens::Nothing
}

/// Makes the real call, and records what it opens. Where there is nothing to record the call is a jump, which leaves no
/// frame for a sanitizer to stumble over.
#[inline(always)]
fn call(real: usize, [a, b, c, d]: Arguments, opens: Opens, caller: Caller) -> usize {
    if real == 0 {
        return os::fail_as_missing();
    }
    // SAFETY: it is the function that the program called, which takes at most four words and returns at most one.
    let call = || unsafe {
        std::mem::transmute::<usize, unsafe extern "C-unwind" fn(usize, usize, usize, usize) -> usize>(real)(a, b, c, d)
    };
    if matches!(opens, Opens::Nothing) || settings::heap_is_off() {
        return call();
    }
    let result = call();
    record_opened(opens.descriptors(result), caller);
    if let Opens::Segment(name) = opens {
        record_segment(result as c_int, name, caller);
    }
    result
}

/// Each row: some functions, and what is done with their arguments before the real call.
macro_rules! hooks {
    ($($($name:ident),*: |$arguments:pat_param| $before:expr;)*) => {$(
        const _: () = {
            #[inline(always)]
            fn before($arguments: Arguments) -> Opens {
                $before
            }
            $(const _: () = {
                extern "C-unwind" fn body(a: usize, b: usize, c: usize, d: usize, caller: Caller) -> usize {
                    call(next!($name), [a, b, c, d], before([a, b, c, d]), caller)
                }
                enter_with_caller!(#[unsafe(no_mangle)] $name, 4, body);
            };)*
        };
    )*};
}

// `fdopen` and `fdopendir` only take a descriptor over, and `freopen` keeps its number, so they need no hooks.
hooks! {
    open, open64, __open_2, __open64_2: |[path, flags, ..]| {
        busy_files::before_open(libc::AT_FDCWD, path, flags as c_int);
        Opens::Number
    };
    openat, openat64, __openat_2, __openat64_2: |[folder, path, flags, _]| {
        busy_files::before_open(folder as c_int, path, flags as c_int);
        Opens::Number
    };
    creat, creat64: |[path, ..]| {
        busy_files::before_open(libc::AT_FDCWD, path, libc::O_WRONLY);
        Opens::Number
    };
    fopen, fopen64: |[path, mode, ..]| {
        busy_files::before_stream(path, mode);
        Opens::Stream
    };
    tmpfile, tmpfile64: |_| Opens::Stream;
    popen: |_| {
        children::leave_if_lost();
        Opens::Stream
    };
    opendir: |_| Opens::Folder;
    socket, accept, accept4, dup, eventfd, epoll_create, epoll_create1, timerfd_create, inotify_init, inotify_init1,
    memfd_create, mkstemp, mkstemp64, mkostemp, mkostemp64, mkstemps, mkstemps64, mkostemps, mkostemps64,
    pidfd_open: |_| Opens::Number;
    shm_open: |[name, flags, ..]| if flags as c_int & libc::O_CREAT != 0 { Opens::Segment(name) } else { Opens::Number };
    signalfd: |[to_change, ..]| if to_change as c_int == -1 { Opens::Number } else { Opens::Nothing };
    pipe, pipe2: |[pair, ..]| Opens::Pair(pair);
    socketpair: |[.., pair]| Opens::Pair(pair);
    dup2, dup3: |[old, new, ..]| if old as c_int == new as c_int { Opens::Nothing } else { Opens::Number };
    fcntl, fcntl64: |[_, command, ..]| match command as c_int {
        libc::F_DUPFD | libc::F_DUPFD_CLOEXEC => Opens::Number,
        _ => Opens::Nothing,
    };
    close: |[descriptor, ..]| closes(descriptor as c_int);
    fclose, pclose: |[stream, ..]| closes(of_stream(stream));
    closedir: |[folder, ..]| closes(of_folder(folder));
    closefrom: |[first, ..]| closes_range((first as c_int).max(0), u32::MAX);
    close_range: |[first, last, flags, _]| match flags as u32 & libc::CLOSE_RANGE_CLOEXEC {
        0 => closes_range(first as c_int, last as u32),
        _ => Opens::Nothing,
    };
}
