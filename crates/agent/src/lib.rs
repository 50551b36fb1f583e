//! The library that is preloaded into the watched program. It records and never judges.
//!
//! Each source of events has a module: [`heap`], [`descriptors`], [`opencl`], [`cuda`], [`python`], [`marks`] and
//! [`children`]. They reach the functions that they stand in for through [`hook`], take a [`thread::Guard`] to record,
//! and have [`stack`] say where they are. Only [`limits`] changes what the program does, and only if the user asks.
//! [`ending`] leaves a copy of a leaking process, and [`busy_files`] keeps that copy from being in a writer's way.
//! Everything that knows about Linux, glibc or ELF is in [`os`].
//!
//! Rules for all code here, since it runs inside somebody else's malloc: take no lock, call nothing that
//! allocates from the program's heap or is a cancellation point, leave `errno` alone, and use little stack.
//! Whatever could panic runs behind the [`shield`].

#[cfg(not(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu")))]
compile_error!("leakline runs on Linux on x86-64 with glibc");

mod busy_files;
mod channel;
mod children;
mod cuda;
mod descriptors;
mod ending;
mod heap;
mod hook;
mod limits;
mod marks;
mod opencl;
mod os;
mod process;
mod python;
mod rings;
mod sanitizer;
mod shield;
mod skipping;
mod stack;
mod thread;
mod unwatched;

#[global_allocator]
static ALLOCATOR: os::PageAllocator = os::PageAllocator;

/// Announces the process even if it never allocates, so that the collector knows that the agent loaded.
#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = {
    extern "C" fn construct() {
        os::note_start();
        drop(thread::Guard::take());
        shield::own(|| {
            os::module::note_loads();
            os::older::withdraw_what_glibc_lacks();
            heap::redirect();
            children::restore_environment();
        });
    }
    construct
};
