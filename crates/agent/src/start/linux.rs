//! The loader runs a constructor.

use crate::{host, os, record, stack, thread};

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
            host::redirect();
            host::children::restore_environment();
        }
    });
}
