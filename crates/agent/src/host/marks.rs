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

extern "C" fn mark(saved: &Saved) {
    let [pool, address, bytes] = [1, 2, 3].map(|index| saved.argument(index) as u64);
    thread::with(|thread| {
        let mut text = [0; 32];
        let event = match saved.argument(0) as u32 {
            1 => Event::Pass {},
            2 => {
                // SAFETY: a phase's name is null or a C string.
                let name = if pool == 0 { c"" } else { unsafe { CStr::from_ptr(pool as _) } };
                Event::Phase { text: pack_text(&[name.to_bytes()], &mut text) }
            }
            kind @ (3 | 4) => Event::Ignore { begins: kind == 3 },
            5 => Event::PoolAlloc { pool, address, bytes },
            6 => Event::PoolFree { pool, address },
            // From a newer header.
            _ => return,
        };
        let stack = if matches!(event, Event::PoolAlloc { .. } | Event::PoolFree { .. }) {
            thread.stack(saved.caller())
        } else {
            0
        };
        thread.channel.send(ONE_ORDER, stack, event);
    });
}
