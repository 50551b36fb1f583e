//! The ways in which a process begins to end. A runtime's `exit` comes before the program's destructors. A program that has
//! its runtime linked in is first seen at `ExitProcess`, which comes after those but before its libraries'.

use crate::arch::{STUB_BYTES, jumping_stubs};
use crate::host::ending;
use crate::os::Module;
use std::ffi::CStr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

/// A process can have several C runtimes, each with its own `exit`.
const STUBS: usize = 16;

/// The function that each stub stands for.
static REAL: [AtomicUsize; STUBS] = [const { AtomicUsize::new(0) }; STUBS];

jumping_stubs!(leakline_exit_stubs, STUBS, before_exit);

extern "C" fn before_exit(index: usize) -> usize {
    ending::pause();
    REAL[index % STUBS].load(Acquire)
}

pub fn hook_for(name: &CStr, real: usize) -> Option<usize> {
    let module = || Module::at(real);
    let is_an_exit =
        name == c"ExitProcess" && module()?.is_base_library() || name == c"exit" && module()?.exports().has(c"_cexit");
    let takes = |place: &AtomicUsize| {
        place.compare_exchange(0, real, AcqRel, Acquire).map_or_else(|other| other == real, |_| true)
    };
    let index = is_an_exit.then(|| REAL.iter().position(takes))??;
    Some(&raw const leakline_exit_stubs as usize + index * STUB_BYTES)
}
