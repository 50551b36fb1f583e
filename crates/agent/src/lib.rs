//! The library that is loaded into the watched program. It records and never judges.
//!
//! It is built in layers. Each uses only those above it in this table, which `tests/tables/layers.rs` checks.
//!
//! | Layer | Its job |
//! |---|---|
//! | [`hash`] | Picks places in tables. |
//! | [`arch`] | Knows the processor, and has all the assembly. |
//! | [`os`] | Knows the system, its loader and its C library. |
//! | [`record`] | Gets events to the collector. |
//! | [`stack`] | Says where a thread is. |
//! | [`thread`] | Keeps each thread's state, and keeps hooks from recording inside one another. |
//! | [`limits`] | Counts for `--device-budget` and `--max-in-flight`, the only options that change what a program does. |
//! | [`intercept`] | Brings the calls of device APIs to their handlers. |
//! | [`host`] | Watches the heap, descriptors, threads, children and the program's end. |
//! | [`python`] | Watches CPython. |
//! | [`apis`] | Watches each device API. |
//! | `attach` | Begins and ends the watching of a program that is running already. Only Linux has it. |
//! | [`start`] | Runs as the agent is loaded. |
//!
//! What differs between the systems lies in folders or files that are named after them, and each `mod.rs` picks one.
//!
//! Where a layer needs something from a later one, it declares a trait. This file and the list of APIs implement those.
//!
//! Rules for all code here, since it runs inside somebody else's malloc: take no lock, call nothing that
//! allocates from the program's heap or is a cancellation point, leave `errno` alone, and use little stack.
//! Whatever could panic runs behind the [`record::shield`].

#![cfg_attr(windows, allow(dead_code, unused_imports, reason = "what serves attaching and forks is not used there"))]

mod apis;
mod arch;
#[cfg(unix)]
mod attach;
mod hash;
mod host;
mod intercept;
mod limits;
mod os;
mod python;
mod record;
mod stack;
mod start;
mod thread;

#[global_allocator]
static ALLOCATOR: os::PageAllocator = os::PageAllocator;

impl thread::Composition for thread::Agent {
    type Interpreted = python::Frames;
    type Parts = Parts;

    #[cfg(unix)]
    fn tidy_up(session: &'static record::session::Session) {
        attach::tidy_up(session);
    }
}

#[cfg(unix)]
impl intercept::late::UnexportedHooks for thread::Agent {
    fn hook_named(name: &std::ffi::CStr) -> Option<[usize; 2]> {
        host::hook_named(name)
    }
}

#[cfg(windows)]
impl intercept::SystemHooks for thread::Agent {
    fn hook_for(name: &std::ffi::CStr, real: usize) -> Option<usize> {
        host::hook_for(name, real)
    }
}

thread::parts! {
    /// What the later layers keep for each thread.
    pub struct Parts {
        #[cfg(unix)]
        resolved: intercept::resolve::Cache,
        #[cfg(unix)]
        deep_binding: intercept::deep::OpenRequest,
        #[cfg(unix)]
        child_environment: host::children::LastEnvironment,
        delayed_frees: python::DelayedFrees,
        apis: apis::Parts,
    }
}

impl<P> thread::Holds<P> for Parts
where
    apis::Parts: thread::Holds<P>,
{
    #[inline(always)]
    fn part(&mut self) -> &mut P {
        self.apis.part()
    }
}
