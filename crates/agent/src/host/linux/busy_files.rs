//! Holds up a process that is about to write to a program's file, for as long as a copy of that program lives.
//!
//! Linux refuses to open a running program's file for writing ("Text file busy"), and the copy that [`remains`]
//! leaves counts as running. Without this, a script that runs a program and then overwrites it would fail.

use crate::arch::{Jump, before};
use crate::host::remains;
use crate::os::{self, next};
use crate::record::session;
use leakline_wire::ending::Place;
use libc::{AT_FDCWD, O_ACCMODE, O_RDONLY, c_int};

const NAP_NS: u32 = 1_000_000;
/// How long a copy that the collector has finished with may take to end and be reaped.
const LONGEST_END_NS: u64 = 2_000_000_000;

/// Waits for the copies that run the file at `path`, which is relative to `folder`. It makes no system call unless
/// there is a copy.
fn await_copies_of(folder: c_int, path: usize, is_for_writing: impl Fn() -> bool) {
    let Some(session) = session::joined().filter(|session| session.shares_pids()) else { return };
    for place in &session.header.copies {
        let Some(copy) = place.latest().filter(|_| is_for_writing()) else { continue };
        if os::process_has_ended(copy.pid) {
            place.forget(copy);
        } else if os::file_number(folder, path) == Some(copy.file_number) {
            await_end(place, copy.pid);
        }
    }
}

fn await_end(place: &Place, pid: u32) {
    let started = os::now_ns();
    let mut last_wanted = started;
    while !os::process_has_ended(pid) && os::now_ns() - last_wanted < LONGEST_END_NS {
        if place.copy() == Some(pid) && os::now_ns() - started < remains::LONGEST_COPY_NS {
            last_wanted = os::now_ns();
        }
        os::sleep_ns(NAP_NS);
    }
}

/// `path` is the address of a name that is relative to `folder`.
pub fn before_open(folder: c_int, path: usize, flags: c_int) {
    await_copies_of(folder, path, || flags & O_ACCMODE != O_RDONLY);
}

/// Both arguments are those of `fopen`.
pub fn before_stream(path: usize, mode: usize) {
    await_copies_of(AT_FDCWD, path, || {
        // SAFETY: the program must leave the mode as it is until `fopen` returns.
        let Some(mode) = (unsafe { os::checked_string(mode) }) else { return false };
        !mode.to_bytes().starts_with(b"r") || mode.to_bytes().contains(&b'+')
    });
}

fn before_change(path: usize, _: usize) {
    await_copies_of(AT_FDCWD, path, || true);
}

/// Each row: what is done with a function's first two arguments before it is jumped to, and the functions.
macro_rules! hooks {
    ($($prepare:ident: $($name:ident),*;)*) => {$($(
        const _: () = {
            extern "C" fn prepare(first: usize, second: usize) -> Jump {
                $prepare(first, second);
                Jump { to: next!($name), first_argument: first }
            }
            before!($name, prepare);
        };
    )*)*};
}

// The functions that give a new descriptor are hooked in `descriptors`.
hooks! {
    before_change: truncate, truncate64;
    before_stream: freopen, freopen64;
}
