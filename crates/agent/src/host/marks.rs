//! The marks that a program can place: the one function behind `leakline.h` and its kin in other languages.

use crate::arch::{Saved, enter_with_saved};
use crate::record::ONE_ORDER;
use crate::thread;
use leakline_wire::{Event, pack_text};
use std::ffi::CStr;

enter_with_saved!(
    #[unsafe(no_mangle)]
    leakline_mark_v1,
    mark
);

// These are the kinds of mark in `leakline.h`.
const PASS: u32 = 1;
const PHASE: u32 = 2;
const IGNORE_BEGIN: u32 = 3;
const IGNORE_END: u32 = 4;
const POOL_ALLOC: u32 = 5;
const POOL_FREE: u32 = 6;

/// The arguments are the kind of mark, the pool or the phase's name, an address and a size.
extern "C" fn mark(saved: &Saved) {
    let kind = saved.argument(0) as u32;
    let [subject, address, bytes] = [1, 2, 3].map(|index| saved.argument(index) as u64);
    thread::with(|thread| {
        let mut text = [0; 32];
        let event = match kind {
            PASS => Event::Pass {},
            PHASE => {
                // SAFETY: `leakline.h` and its kin require a phase's name to be null or a C string.
                let name = if subject == 0 { c"" } else { unsafe { CStr::from_ptr(subject as _) } };
                Event::Phase { text: pack_text(&[name.to_bytes()], &mut text) }
            }
            IGNORE_BEGIN | IGNORE_END => Event::Ignore { begins: kind == IGNORE_BEGIN },
            POOL_ALLOC => Event::PoolAlloc { pool: subject, address, bytes },
            POOL_FREE => Event::PoolFree { pool: subject, address },
            // The program was built with a newer header.
            _ => return,
        };
        let stack = if matches!(kind, POOL_ALLOC | POOL_FREE) { thread.stack(saved.caller()) } else { 0 };
        thread.channel.send(ONE_ORDER, stack, event);
    });
}
