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
//! | [`attach`] | Begins and ends the watching of a program that is running already. |
//!
//! Where a layer needs something from a later one, it declares a trait. This file and the list of APIs implement those.
//!
//! Rules for all code here, since it runs inside somebody else's malloc: take no lock, call nothing that
//! allocates from the program's heap or is a cancellation point, leave `errno` alone, and use little stack.
//! Whatever could panic runs behind the [`record::shield`].

mod apis;
mod arch;
mod attach;
mod hash;
mod host;
mod intercept;
mod limits;
mod os;
mod python;
mod record;
mod stack;
mod thread;

#[global_allocator]
static ALLOCATOR: os::PageAllocator = os::PageAllocator;

impl thread::Composition for thread::Agent {
    type Interpreted = python::Frames;
    type Parts = Parts;

    fn tidy_up(session: &'static record::session::Session) {
        attach::tidy_up(session);
    }
}

impl intercept::late::UnexportedHooks for thread::Agent {
    fn hook_named(name: &std::ffi::CStr) -> Option<[usize; 2]> {
        host::heap::hook_named(name)
    }
}

thread::parts! {
    /// What the later layers keep for each thread.
    pub struct Parts {
        resolved: intercept::resolve::Cache,
        deep_binding: intercept::deep::OpenRequest,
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

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = start;

/// Runs before `main`, though other libraries' constructors may have called hooks already.
extern "C" fn start() {
    os::note_start();
    if os::is_loaded_late() {
        os::forks::keep_out();
    }
    let _no_forks = os::forks::Lock::take_if_needed();
    // This announces the process even if it never allocates, so that the collector knows that the agent loaded.
    drop(thread::Guard::take());
    record::shield::own(|| {
        os::start();
        stack::prepare();
        // These two are worked out once, which must not be left to a moment at which the program may fork or unload.
        thread::process_wide();
        os::Module::find_map(|_| Some(os::allocators::addresses()));
        if !os::is_loaded_late() {
            host::heap::redirect();
            host::children::restore_environment();
        }
    });
}
